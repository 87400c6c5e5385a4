"""When tf.function traces, what it keeps alive, and what it says about mistakes."""

import collections
import copy
import dataclasses
import functools
import gc
import pickle
import weakref

import numpy as np
import pytest

import tapeflow as tf


def traces_after_each(arguments, **options):
    function = tf.function(lambda _: 0, **options)
    return [(function(each), function.experimental_get_tracing_count())[1] for each in arguments]


@dataclasses.dataclass(frozen=True)
class Frozen:
    value: object


@dataclasses.dataclass
class Mutable:
    value: int


class Scaler(tf.Module):
    def __init__(self, factor):
        super().__init__()
        self.factor = tf.Variable(factor)

    @tf.function
    def __call__(self, x):
        return x * self.factor

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def total(self, x):
        return tf.reduce_sum(self(x))


def test_python_values_that_are_equal_but_act_differently_get_their_own_traces():
    values = [1, 1.0, True, 1, 0.0, -0.0, float("nan"), float("nan")]
    assert traces_after_each(values) == [1, 2, 3, 3, 4, 5, 6, 6]


def test_objects_are_keys_by_value_if_hashable_and_else_by_identity():
    one, other, holder = Mutable(1), Mutable(1), Frozen(np.ones(2))
    arguments = [Frozen(1), Frozen(1), one, other, one, holder, holder]
    assert traces_after_each(arguments) == [1, 1, 2, 3, 3, 4, 4]


def test_a_call_takes_the_most_specific_trace_that_fits():
    function = tf.function(lambda x: -1 if x.shape.rank is None else x.shape[1] or 0)
    for shape in (None, [None, None], [None, 2]):
        function.get_concrete_function(tf.TensorSpec(shape))

    assert [int(function(tf.ones(each))) for each in ([5, 2], [5, 3], [5])] == [2, 0, -1]
    assert function.experimental_get_tracing_count() == 3


def test_a_trace_keeps_no_argument_alive():
    function, argument = tf.function(lambda x, settings: x * settings.value), Mutable(2)
    assert function(tf.constant(1), argument) == 2
    watch = weakref.ref(argument)

    del argument

    assert watch() is None
    assert function(tf.constant(1), Mutable(3)) == 3


def test_an_instance_takes_its_traces_and_variables_with_it():
    model = Scaler(2.0)
    assert model.total([1.0, 2.0]) == 6
    watches = [weakref.ref(model), weakref.ref(model.factor)]

    del model
    gc.collect(), gc.collect()  # The first frees the instance, and the second its graphs.

    assert [each() for each in watches] == [None, None]


def test_a_bound_method_keeps_its_instance():
    total = Scaler(3.0).total
    gc.collect()
    assert total([1.0]) == 3
    assert isinstance(total, tf.types.Function)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_traced_module_uses_its_own_variables(duplicate):
    model = Scaler(2.0)
    model(tf.constant(1.0))
    twin = duplicate(model)
    twin.factor.assign(5.0)
    assert (model(tf.constant(1.0)), twin(tf.constant(1.0))) == (2, 5)


def test_a_function_held_by_the_object_that_it_uses_follows_a_deep_copy():
    class Holder:
        def __init__(self):
            self.value = tf.Variable(1)
            self.read = tf.function(self._read)

        def _read(self):
            return self.value + 0

    original = Holder()
    original.read()
    twin = copy.deepcopy(original)
    twin.value.assign(7)
    assert (original.read(), twin.read()) == (1, 7)


@pytest.mark.parametrize(
    "callable_",
    [functools.partial(lambda a, x: a * x, 2.0), Scaler(2.0), tf.function(lambda x: x + x)],
)
def test_any_callable_can_be_traced(callable_):
    assert tf.function(callable_)(tf.constant(3.0)) == 6


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (range(6), "`step` has another Python value"),
        ([np.ones(n) for n in range(6)], "`step` was float64[3] and is now float64[4]"),
    ],
)
def test_repeated_tracing_warns_once_and_names_the_argument(caplog, arguments, words):
    function = tf.function(lambda x, step: x)
    for each in arguments:
        function(tf.constant(1), each)
    assert [words in each.getMessage() for each in caplog.records] == [True]


def test_initial_values_may_use_arguments_and_draw_random_numbers():
    made = []

    @tf.function
    def build(x):
        if not made:
            made.extend(tf.Variable(tf.random.normal([4]) + x) for _ in range(2))
        return made[0] - made[1]

    difference = build(tf.constant(100.0))

    assert np.all(difference.numpy() != 0)
    assert np.array_equal(build(tf.constant(0.0)), difference)
    assert np.all(made[0].numpy() > 90)


def test_an_initial_value_that_only_a_run_could_give_is_refused():
    function = tf.function(lambda x: tf.Variable(x))
    with pytest.raises(ValueError, match="depends on 'x'"):
        function.get_concrete_function(tf.TensorSpec([]))


def test_init_scope_runs_once_and_now():
    counter, seen = tf.Variable(0), []

    @tf.function
    def function():
        with tf.init_scope():
            seen.append((tf.executing_eagerly(), int(counter.assign_add(1))))

    function(), function()

    assert seen == [(True, 1)]
    assert counter == 1


def test_a_failed_trace_leaves_the_thread_eager_and_is_not_kept():
    function = tf.function(lambda x, fails: 1 / 0 if fails.pop() else x)
    with pytest.raises(ZeroDivisionError):
        function(tf.constant(1), {True})
    assert tf.executing_eagerly()
    assert function.experimental_get_tracing_count() == 0


def test_an_escaped_tensor_names_the_line_that_made_it():
    leaked = []
    tf.function(lambda x: leaked.append(x + 1))(tf.constant(1))
    (x,) = leaked
    for use in (lambda: x + 1, lambda: x.numpy(), tf.function(lambda: x + 1)):
        with pytest.raises(TypeError, match=r"'add:0' was made at .*test_trace_cache.py, line"):
            use()


def test_recursion_on_tensors_is_refused_with_advice():
    @tf.function
    def countdown(n):
        return tf.cond(n > 0, lambda: countdown(n - 1), lambda: n)

    with pytest.raises(RecursionError, match="as a loop"):
        countdown(tf.constant(3))
    assert tf.executing_eagerly()


def test_an_inner_function_may_use_tensors_of_the_outer_one():
    @tf.function
    def outer(x):
        y = x * 2
        return tf.function(lambda z: y + z)(x)

    assert (outer(tf.constant(1)), outer(tf.constant([2]))) == (3, 6)


def test_sparse_gradients_and_arrays_pass_in_and_out():
    slices = tf.IndexedSlices([[1.0]], [2], [4, 1])
    array = tf.TensorArray(tf.float32, 2).write(0, 1.0)

    negated, longer = tf.function(lambda s, a: (-s, a.write(1, 2.0)))(slices, array)

    assert tf.convert_to_tensor(negated).numpy().ravel().tolist() == [0, 0, -1, 0]
    assert longer.stack().numpy().tolist() == [1, 2]


def test_a_concrete_function_checks_its_arguments():
    function = tf.function(lambda x, power=2: x**power)
    cube = function.get_concrete_function(tf.TensorSpec([None], name="base"), 3)

    assert cube.structured_input_signature == ((tf.TensorSpec([None], name="base"), 3), {})
    assert cube([2.0]) == cube([2.0], power=3) == 8
    with pytest.raises(TypeError, match="traced for `power`=3"):
        cube([2.0], 2)
    with pytest.raises(TypeError, match=r"`x` must be float32\[\?\], not float32\[\]"):
        cube(2.0)
    with pytest.raises(TypeError, match="lacks the argument `x`"):
        cube()


def test_a_method_of_a_temporary_instance_can_be_traced():
    assert Scaler(3.0).total.get_concrete_function()([1.0]) == 3


def test_repeated_calls_tell_apart_all_that_first_calls_do():
    point = collections.namedtuple("point", "a b")
    function = tf.function(lambda x, y=0.0, *, z="": tf.nest.flatten(x)[0] * 10.0 + y + len(z))
    one, two, queue = tf.constant(1.0), np.array(2, np.float32), collections.deque([1])
    calls = [
        (lambda: function(one, one), 11),
        (lambda: function(one, two), 12),
        (lambda: function(y=one, x=two), 21),
        (lambda: function({"b": one, "a": two}), 20),
        (lambda: function({"a": one, "b": two}), 10),
        (lambda: function(point(two, one), 3), 23),
        (lambda: function([one], 0.5, z="é"), 11.5),
        (lambda: function([one], 0.5, z="ab"), 12.5),
        (lambda: function(collections.OrderedDict(a=two)), 20),
        (lambda: function(queue) - 10 * queue[0], 0),
    ]
    for _ in range(3):
        queue[0] += 1
        assert [float(call()) for call, _ in calls] == [wanted for _, wanted in calls]


def test_an_object_is_not_taken_for_a_dead_one_at_the_same_address():
    function = tf.function(lambda settings: settings.value)
    assert [int(function(Mutable(i))) for i in range(4)] == [0, 1, 2, 3]


def test_a_function_may_read_an_array_that_was_filled_outside():
    x = tf.constant([1.0, 2.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        array = tf.TensorArray(tf.float32, 2).unstack(x)
        y = tf.function(lambda i: array.read(i) * 3)(tf.constant(1))
    assert (y, tape.gradient(y, x).numpy().tolist()) == (6, [0, 3])


def test_a_failed_trace_keeps_nothing_alive():
    held = [tf.Variable(1.0)]
    watch = weakref.ref(held[0])
    loop = tf.function(lambda x: tf.while_loop(lambda y: y > held[0], lambda y: [y + x], [1.0]))
    with pytest.raises(TypeError):
        loop(tf.constant(1))

    held.clear()
    gc.collect(), gc.collect()

    assert watch() is None


def test_functions_that_were_traced_before_count_towards_the_depth():
    def one_deeper(inner):
        return tf.function(lambda x: inner(x) + 1, autograph=False).get_concrete_function(one)

    one, function = tf.constant(1), tf.identity
    for _ in range(101):
        function = one_deeper(function)
    assert function(one) == 102
    with pytest.raises(RecursionError, match="at most 100 deep"):
        one_deeper(function)
