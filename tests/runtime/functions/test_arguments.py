"""A traced function sees its arguments as they are, changes them, and keeps none alive."""

import collections
import dataclasses
import gc
import types
import weakref

import attrs
import numpy as np
import pytest

import tapeflow as tf

AGE, HEIGHT = tf.constant(30), tf.constant(180)


@dataclasses.dataclass
class Batch:
    x: object
    note: str = ""


@dataclasses.dataclass(frozen=True)
class Frozen:
    x: object


@attrs.define
class Record:
    x: object


class Plain:
    def __init__(self, x):
        self.x = x


class Slotted:
    __slots__ = ("x",)

    def __init__(self, x):
        self.x = x


class Model(tf.Module):
    def __init__(self, x):
        self.x = x

    def __call__(self):
        return self.x * 2


def namespace(x):
    return types.SimpleNamespace(x=x)


HOLDERS = [Batch, Record, Plain, Slotted, Model, namespace]


def traces(function):
    return function.experimental_get_tracing_count()


def unconverted_values(mapping):
    yield from mapping.values()


@pytest.mark.parametrize("kind", [dict, collections.OrderedDict, collections.UserDict])
@pytest.mark.parametrize(
    "listed",
    [
        lambda d: list(d.values()),
        lambda d: [d[key] for key in d],
        lambda d: [*unconverted_values(d)],
        lambda d: (lambda **named: [*named.values()])(**d),
        lambda d: [*tf.nest.map_structure(tf.abs, d).values()],
        lambda d: [d.popitem()[1], d.popitem()[1]],
    ],
)
@pytest.mark.parametrize("autograph", [True, False])
def test_the_order_of_a_mapping_is_the_callers(kind, listed, autograph):
    joined = tf.function(lambda features: tf.stack(listed(features)), autograph=autograph)
    for items in [{"age": AGE, "height": HEIGHT}, {"height": HEIGHT, "age": AGE}] * 2:
        np.testing.assert_array_equal(joined(kind(items)), listed(kind(items)))
    assert traces(joined) == 2


def test_the_order_of_keywords_results_and_signatures_is_the_callers():
    spec = tf.TensorSpec([], tf.int32)
    first = tf.function(lambda **named: next(iter(named.values())))
    fixed = tf.function(lambda d: [*d.values()][0], [{"age": spec, "height": spec}])  # noqa: RUF015
    same = tf.function(lambda d: d)
    for items in [{"age": AGE, "height": HEIGHT}, {"height": HEIGHT, "age": AGE}] * 2:
        assert first(**items) == fixed(items) == next(iter(items.values()))
        assert list(same(items)) == list(items)


def test_a_saved_function_keeps_a_trace_for_each_order(tmp_path):
    module, both = tf.Module(), [{"age": AGE, "height": HEIGHT}, {"height": HEIGHT, "age": AGE}]
    module.first = tf.function(lambda d: next(iter(d.values())))
    assert [*map(module.first, both)] == [30, 180]
    tf.saved_model.save(module, tmp_path / "model")
    assert [*map(tf.saved_model.load(tmp_path / "model").first, both)] == [30, 180]


@pytest.mark.parametrize(
    "use",
    [
        lambda d: d["age"] + d.get("height") + len(d) + ("age" in d) if d else 0,
        lambda d: [d[key] for key in sorted(d)],
        lambda d: [x for _, x in sorted(d.items())],
        tf.nest.flatten,
    ],
)
def test_a_reordered_dict_shares_the_trace_if_its_order_is_not_read(use):
    function = tf.function(use)
    function({"age": AGE, "height": HEIGHT}), function({"height": HEIGHT, "age": AGE})
    assert traces(function) == 1


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize("make", [int, tf.constant, np.int32, tf.Variable, np.array])
def test_a_changed_attribute_is_seen(holder, make):
    double, argument = tf.function(lambda each: 2 * each.x), holder(make(1))
    for value in (1, 5, 1):
        argument.x = make(value)
        assert [int(double(argument)) for _ in range(3)] == [2 * value] * 3


@pytest.mark.parametrize(
    ("argument", "change", "use"),
    [
        (Plain([1]), lambda a: a.x.append(2), lambda a: sum(a.x)),
        (Plain({"k": Plain(1)}), lambda a: setattr(a.x["k"], "x", 2), lambda a: a.x["k"].x),
        (Frozen([1]), lambda a: a.x.append(2), lambda a: len(a.x)),
        (Plain(np.ones(2)), lambda a: a.x.fill(2), lambda a: a.x.sum()),
        (Plain(abs), lambda a: setattr(a, "x", int), lambda a: a.x(-1)),
        (Plain(1), lambda a: setattr(a, "y", 2), lambda a: getattr(a, "y", 1)),
        (Plain(1), lambda a: setattr(a, "x", 2), lambda a: sum(vars(a).values())),
        (Model(1), lambda a: setattr(a, "x", 2), lambda a: a()),
        (Model(1).__call__, lambda a: setattr(a.__self__, "x", 2), lambda a: a()),
        ({1}, lambda a: a.add(2), lambda a: sum(a)),
        (bytearray(b"a"), lambda a: a.extend(b"b"), lambda a: sum(a)),
        (
            collections.defaultdict(int),
            lambda a: setattr(a, "default_factory", lambda: 2),
            lambda a: a.copy()[0],
        ),
    ],
)
def test_a_change_deep_in_an_object_is_seen(argument, change, use):
    function = tf.function(use)
    before = [function(argument) for _ in range(3)]
    change(argument)
    assert before[-1] != function(argument) == use(argument)
    assert traces(function) == 2


def test_attributes_that_the_code_does_not_name_may_change_freely():
    function, argument = tf.function(lambda each: each.x), Plain(1)
    for argument.step in range(3):
        function(argument)
    assert traces(function) == 1


def test_dataclasses_of_tensors_share_a_trace():
    function = tf.function(lambda batch: Batch(batch.x * 2, None))
    assert [int(function(Batch(tf.constant(i))).x) for i in range(3)] == [0, 2, 4]
    concrete = function.get_concrete_function(Batch(tf.TensorSpec([], tf.int32)))
    assert (concrete(Batch(AGE)).x, traces(function)) == (60, 1)
    with pytest.raises(TypeError, match=r"must be int32\[\]"):
        concrete(Batch(tf.constant([1, 2])))


@pytest.mark.parametrize(
    "wrap", [Frozen, lambda x: frozenset([x]), lambda x: {x: 0}, lambda x: complex(x, x)]
)
def test_equal_values_that_act_differently_are_told_apart_within_others(wrap):
    function = tf.function(lambda each: len(repr(each)))
    for value in (1, 1.0, True, 0.0, -0.0):
        assert function(wrap(value)) == len(repr(wrap(value)))


@pytest.mark.parametrize("start", [0, tf.constant(0)])
@pytest.mark.parametrize("holder", [Batch, Record])
def test_changes_to_containers_reach_the_caller(holder, start):
    @tf.function
    def advance(state, history):
        state["step"] += 1
        state["inner"].x += 2
        history.append((state["step"] * AGE, "done"))
        return state.pop("spare", 0)

    inner, history = holder(start), []
    state = {"step": start, "spare": 7, "inner": inner, "array": (array := np.ones(2))}

    assert [advance(state, history), advance(state, history)] == [7, 0]
    assert (state["step"], inner.x, history) == (2, 4, [(30, "done"), (60, "done")])
    assert state["inner"] is inner
    assert state["array"] is array


def test_a_change_is_made_on_each_call_of_one_trace_and_has_a_gradient():
    def square(state):
        state["x"] = state["x"] ** 2

    function, x = tf.function(square, [{"x": tf.TensorSpec([])}]), tf.constant(2.0)
    state = {"x": x}
    with tf.GradientTape() as tape:
        tape.watch(x)
        function(state)
        function.get_concrete_function()(state)
        tf.function(lambda each: function(each))(state)
    assert (state["x"], tape.gradient(state["x"], x), traces(function)) == (256, 1024, 1)


def test_a_function_that_changes_a_plain_object_runs_for_each_call():
    @tf.function
    def count(counter):
        counter.x += 1
        return counter.x

    counter = Plain(0)
    assert [count(counter) for _ in range(3)] == [1, 2, 3]


def test_variables_may_be_made_in_an_argument():
    @tf.function
    def bump(held):
        if not held:
            held.append(tf.Variable(0))
        return held[0].assign_add(1)

    held = []
    assert [bump(held), bump(held), len(held)] == [1, 2, 1]


def total(*arguments):
    return sum(getattr(each, "x", each) * 2 for each in tf.nest.flatten(arguments))


@pytest.mark.parametrize("holder", [lambda x: x, lambda x: [x], *HOLDERS])
@pytest.mark.parametrize("has_tape", [False, True])
def test_a_variable_in_an_argument_can_be_freed(holder, has_tape):
    first, second = tf.function(total), tf.function(lambda *each: first(*each))
    weight, other = tf.Variable(1.0), tf.Variable(1.0)
    for function in (first, second, second):
        with tf.GradientTape(watch_accessed_variables=has_tape) as tape:
            y = function(holder(weight), other)
        tape.gradient(y, weight)
    first(other)
    count, watch = traces(first), weakref.ref(weight)

    del weight, tape, y
    for _ in range(1 + has_tape):  # A tape's records keep a graph until the tape has gone.
        gc.collect()

    assert watch() is None
    assert (first(other), traces(first)) == (2, count)


def test_variables_are_freed_without_a_full_collection():
    function, watches = tf.function(total), []
    gc.disable()
    try:
        for _ in range(20):
            weight = tf.Variable(1.0)
            function(weight)
            watches.append(weakref.ref(weight))
        gc.collect(1)
    finally:
        gc.enable()
    assert sum(each() is not None for each in watches) <= 2


def test_a_method_as_an_argument_does_not_keep_its_object():
    function, model = tf.function(lambda method: method()), Model(tf.Variable(1))
    assert function(model.__call__) == function(model.__call__) == 2
    watch = weakref.ref(model.x)
    del model
    gc.collect()
    assert (watch(), traces(function)) == (None, 1)


def test_a_concrete_function_needs_no_python_argument():
    function = tf.function(lambda k, x, mode, y: k * x + y)
    concrete = function.get_concrete_function(2, tf.TensorSpec([]), "a", tf.TensorSpec([]))
    x = tf.constant(3.0)
    assert (
        concrete(x, x) == concrete(3.0, y=x) == concrete(2, x, y=x) == concrete(2, x, "a", x) == 9
    )
    with pytest.raises(TypeError, match="traced for `k`=2"):
        concrete(3, x, "a", x)
    with pytest.raises(TypeError, match="lacks the argument `y`"):
        concrete(x)


def test_an_iterator_gives_each_call_its_next_item():
    take, batches = tf.function(lambda batches: 2 * next(batches)), iter([AGE, HEIGHT])
    assert [take(batches), take(batches)] == [60, 360]


def test_ranges_with_the_same_items_are_told_apart():
    stop = tf.function(lambda steps: tf.constant(steps.stop))
    assert [stop(range(0, 3, 2)), stop(range(0, 4, 2))] == [3, 4]


def test_sorting_by_a_key_that_ties_reads_the_order():
    shortest = tf.function(lambda features: features[sorted(features, key=len)[0]])
    assert [shortest({"a": AGE, "b": HEIGHT}), shortest({"b": HEIGHT, "a": AGE})] == [30, 180]


@pytest.mark.parametrize(
    "make",
    [
        lambda: [0] * 2000,
        lambda: dict.fromkeys(range(2000), 0),
        lambda: [tf.constant(0)] * 2000,
        lambda: collections.deque([0] * 2000),
        lambda: np.zeros(100_000, np.int32),
    ],
)
def test_a_change_in_a_large_collection_is_seen(make):
    function, argument = tf.function(lambda each: each.x[1500] + 1), Plain(make())
    assert [function(argument) for _ in range(3)] == [1] * 3
    argument.x[1500] = 4
    assert (function(argument), traces(function)) == (5, 2)


def test_an_array_argument_is_a_tensor_so_the_callers_data_stays():
    @tf.function
    def scaled(images):
        images /= 255
        return images

    data = np.full(2, 255, np.float32)
    assert [scaled(data[:1]).numpy().item() for _ in range(2)] == [1, 1]
