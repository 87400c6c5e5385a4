"""Structures and composite values pass through traced control flow as they do eagerly."""

import collections
import dataclasses

import numpy as np
import pytest

import tapeflow as tf

Wide = collections.namedtuple("Wide", "width height")
Tall = collections.namedtuple("Tall", "height width")
Twin = collections.namedtuple("Twin", "width height")


@dataclasses.dataclass
class State:
    total: tf.Tensor
    extras: dict

    def __post_init__(self):
        self.total = 2 * self.total


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    rows: tf.Tensor


def in_cond(flag, one, other):
    return tf.cond(flag, lambda: one, lambda: other)


def in_case(flag, one, other):
    return tf.case([(flag, lambda: one)], lambda: other)


def in_switch_case(flag, one, other):
    return tf.switch_case(tf.cast(~flag, tf.int32), [lambda: one, lambda: other])


def in_while_loop(flag, one, other):
    return tf.while_loop(lambda stop, _: ~stop, lambda *_: (True, other), (flag, one))[1]


CHOOSERS = [in_cond, in_case, in_switch_case, in_while_loop]
UNLIKE = {
    "fields": (Wide(4, 1), Tall(9, 2)),
    "classes": (Wide(4, 1), Twin(2, 9)),
    "keys": ({"a": 1}, {"b": 1}),
    "orders": (collections.OrderedDict(a=1, b=2), collections.OrderedDict(b=1, a=2)),
    "dict and list": ({"a": 1}, [1]),
    "deep": ([{"a": Wide(4, 1)}], [{"a": Tall(9, 2)}]),
    "in a dataclass": (Frozen(Wide(4, 1)), Frozen(Tall(9, 2))),
}
ALIKE = {
    "list and tuple": ([4, 1], (2, 9), 0),
    "named and plain": (Wide(4, 1), (2, 9), 0),
    "one class made twice": (Wide(4, 1), collections.namedtuple("Wide", Wide._fields)(2, 9), 0),
    "keys in another order": ({"a": 4, "b": 1}, {"b": 9, "a": 2}, "a"),
}


@pytest.mark.parametrize("choose", CHOOSERS)
@pytest.mark.parametrize("pair", UNLIKE.values(), ids=UNLIKE)
def test_structures_that_name_their_leaves_differently_are_refused(choose, pair):
    with pytest.raises(TypeError, match="must be nested alike"):
        tf.function(lambda flag: choose(flag, *pair))(tf.constant(False))


@pytest.mark.parametrize("choose", CHOOSERS)
@pytest.mark.parametrize(("one", "other", "key"), ALIKE.values(), ids=ALIKE)
def test_structures_that_agree_on_their_leaves_are_taken(choose, one, other, key):
    traced = tf.function(lambda flag: choose(flag, one, other)[key])
    assert [traced(tf.constant(flag)) for flag in (True, False)] == [4, 2]


def in_if(flag, one, other):
    return one if flag else other


def in_while(flag, one, other):
    while not flag:
        flag, one = tf.constant(True), other
    return one


def reordered(choose, read):
    @tf.function
    def chosen(flag):
        x = tf.constant(1)
        return read(choose(flag, {"a": 4 * x, "b": x}, {"b": 9 * x, "a": 2 * x}))

    return chosen(tf.constant(False))


@pytest.mark.parametrize("choose", [*CHOOSERS, in_if, in_while])
def test_an_order_that_depends_on_a_tensor_cannot_be_read(choose):
    def unpacked(found):
        first, _ = found.values()
        return first

    for read in (
        unpacked,
        lambda found: list(found),
        lambda found: tf.stack(found.values()),
        lambda found: [found[key] for key in found],
        lambda found: [*tf.nest.map_structure(tf.abs, found).values()],
    ):
        with pytest.raises(ValueError, match="order of this dict depends on a tensor"):
            reordered(choose, read)


@pytest.mark.parametrize("choose", [*CHOOSERS, in_if, in_while])
def test_a_dict_in_two_orders_serves_for_all_else(choose):
    def difference(a, b):
        return b - a

    def read(found):
        return [found[key] for key in sorted(found)], sum(found.values()), difference(**found)

    assert reordered(choose, read) == ([2, 9], 11, 7)
    assert type(reordered(choose, lambda found: found)) is dict


@pytest.mark.parametrize("choose", [in_if, in_while])
def test_statements_refuse_ordered_dicts_in_two_orders(choose):
    with pytest.raises(TypeError, match="structure"):
        tf.function(lambda flag: choose(flag, *UNLIKE["orders"]))(tf.constant(False))


def test_a_plain_tuple_between_them_does_not_hide_that_two_branches_differ():
    branches = [lambda: Wide(4, 1), lambda: (0, 0), lambda: Tall(9, 2)]
    with pytest.raises(TypeError, match="must be nested alike"):
        tf.function(lambda index: tf.switch_case(index, branches))(tf.constant(2))


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function])
def test_map_fn_and_scan_do_not_relabel_what_fn_gives(wrap):
    rows = tf.ones(2)
    with pytest.raises(ValueError, match="structures differ"):
        wrap(lambda: tf.map_fn(lambda row: {"b": row["a"]}, {"a": rows}))()
    with pytest.raises(TypeError, match="a Wide against a Tall"):
        wrap(lambda: tf.scan(lambda _, row: Tall(row, row), rows, Wide(0.0, 0.0)))()


@pytest.mark.parametrize("choose", CHOOSERS)
def test_a_dataclass_is_rebuilt_without_running_its_code_again(choose):
    @tf.function
    def chosen(flag, x):
        return choose(flag, State(x, {"n": x}), State(-x, {"n": 3 * x}))

    x = tf.constant(1.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        state = chosen(tf.constant(False), x)
    assert (type(state), state.total, state.extras["n"]) == (State, -2, 3)
    assert tape.gradient(state.total, x) == -2


def test_a_saved_function_gives_a_named_tuple_for_a_dataclass(tmp_path):
    module = tf.Module()
    module.state = tf.function(lambda x: [State(x, {"n": -x})], [tf.TensorSpec([])])
    tf.saved_model.save(module, tmp_path)
    [state] = tf.saved_model.load(tmp_path).state(1.0)
    assert (state.total, state.extras) == (2, {"n": -1})


def test_branches_cannot_give_different_dataclasses():
    traced = tf.function(lambda flag: in_cond(flag, Frozen(1), State(1, {})))
    with pytest.raises(ValueError, match="Frozen against State"):
        traced(tf.constant(True))


def test_a_dataclass_in_a_loop_takes_a_dataclass_of_invariants():
    @tf.function
    def doubled(rows):
        return tf.while_loop(
            lambda state: tf.size(state.rows) < 4,
            lambda state: Frozen(tf.concat([state.rows, state.rows], 0)),
            [Frozen(rows)],
            [Frozen(tf.TensorShape([None]))],
        )[0]

    assert doubled(tf.ones(1)).rows.shape == [4]
    outline = doubled.get_concrete_function(tf.ones(1)).structured_outputs
    assert outline == Frozen(tf.TensorSpec([None]))


def test_a_dataclass_that_holds_itself_is_refused():
    state = State(1, {})
    state.extras["self"] = state
    with pytest.raises(ValueError, match="not in itself"):
        tf.function(lambda: state)()


def test_nest_leaves_dataclasses_and_tensor_arrays_whole():
    leaves = [Frozen(1), tf.TensorArray(tf.float32, 1)]
    assert tf.nest.flatten(leaves, expand_composites=True) == leaves


NO_ROWS = {
    "same shape": (lambda x: tf.map_fn(tf.sin, x), [0, 3]),
    "other shape": (lambda x: tf.map_fn(lambda row: tf.stack([row, row]), x), [0, 2, 3]),
    "other dtype": (lambda x: tf.map_fn(tf.shape, x, fn_output_signature=tf.int32), [0, 1]),
    "open spec": (lambda x: tf.map_fn(tf.sin, x, tf.TensorSpec([None])), [0, 3]),
    "nest": (lambda x: tf.map_fn(lambda pair: pair[::-1], (x, x[:, :1]))[0], [0, 1]),
    "inner": (lambda x: tf.map_fn(lambda y: tf.map_fn(tf.sin, y), tf.stack([x, x])), [2, 0, 3]),
    "scan": (lambda x: tf.scan(tf.add, x, tf.zeros(3)), [0, 3]),
    "fold": (lambda x: tf.foldr(tf.add, x, tf.zeros(3)), [3]),
    "unstack": (lambda x: tf.TensorArray(x.dtype, 0).unstack(x).stack(), [0, 3]),
    "scatter": (lambda x: tf.TensorArray(x.dtype, 0).scatter(tf.range(0), x).stack(), [0, 3]),
}


@pytest.mark.parametrize(("function", "shape"), NO_ROWS.values(), ids=NO_ROWS)
def test_no_rows_give_one_shape_eagerly_and_traced(function, shape):
    empty = tf.zeros([0, 3])
    assert function(empty).shape == shape
    assert tf.function(function, [tf.TensorSpec([None, 3])])(empty).shape == shape


def test_map_fn_of_no_rows_changes_no_variable_and_has_a_gradient_of_zero():
    weight, calls = tf.Variable(2.0), tf.Variable(0)

    def scaled(row):
        calls.assign_add(1)
        return weight * row

    with tf.GradientTape() as tape:
        result = tf.map_fn(scaled, tf.zeros([0, 3]))
    assert (calls, tape.gradient(result, weight)) == (0, 0)


def test_map_fn_of_no_rows_takes_a_function_that_cannot_be_traced():
    assert tf.map_fn(lambda row: row.numpy().sum(), tf.zeros([0, 3])).shape == [0]


def test_one_branch_does_not_fix_the_shape_of_what_the_other_wrote():
    @tf.function(input_signature=[tf.TensorSpec([], tf.bool), tf.TensorSpec([None])])
    def written(flag, x):
        array = tf.TensorArray(tf.float32, 1)
        return tf.cond(flag, lambda: array.write(0, x), lambda: array.write(0, tf.ones(3))).read(0)

    assert written(True, tf.ones(2)).shape == [2]


@pytest.mark.parametrize("wrap", [lambda function: function, tf.function])
def test_gathering_needs_one_shape_only_of_the_chosen_elements(wrap):
    def gathered(x):
        array = tf.TensorArray(tf.float32, 2, infer_shape=False)
        return array.write(0, x[:1]).write(1, x).gather([1, 1])

    np.testing.assert_array_equal(wrap(gathered)(tf.range(2.0)), [[0, 1], [0, 1]])
