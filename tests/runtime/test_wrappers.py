"""An object with `__tf_tensor__` acts as the tensor or variable that it wraps, never as a copy."""

import numpy as np
import pytest
from comparing import as_arrays, difference
from generated import GENERATORS, draw_case
from modes import MODES, in_mode
from numpy.testing import assert_array_equal

import tapeflow as tf


class Wrapped:
    """Like Keras's variables, it also offers its value to NumPy, and to Python as a number."""

    def __init__(self, inner):
        self.inner = inner

    def __tf_tensor__(self, dtype=None, name=None):
        return tf.convert_to_tensor(self.inner, dtype)

    def __array__(self, *arguments, **keywords):
        raise AssertionError("it was copied")

    __index__ = __int__ = __float__ = __array__


class WrappedTuple(tuple):
    __slots__ = ()

    def __tf_tensor__(self, dtype=None, name=None):
        return self[0] * 2


class WrappedArray(np.ndarray):
    def __tf_tensor__(self, dtype=None, name=None):
        return self.inner


def slope(function, source):
    with tf.GradientTape() as tape:
        tape.watch(source)
        y = function(source)
    return tape.gradient(y, source)


def is_own_code(error):
    """Whether the case itself used an operator or a member of its input, which a wrapper lacks."""
    return "generated" in error.traceback[-1].path.parts


@pytest.mark.parametrize("mode", ["eager", "traced"])
@pytest.mark.parametrize(
    "name", sorted(GENERATORS.keys() - {"seeded_draws", "operator_with_python_number"})
)
def test_every_op_takes_wrappers(name, mode):
    for case in (draw_case(name, i) for i in range(15)):

        def run(wrap, *inputs, case=case):
            sources = [x for x in inputs if x.dtype.is_floating]
            with tf.GradientTape() as tape:
                tape.watch(sources)
                results = tf.nest.flatten(case.run(tf, *map(wrap, inputs)))
            gradients = tape.gradient(results, sources, None, "zero")
            return [tf.convert_to_tensor(each) for each in (*results, *gradients)]

        inputs = [tf.constant(x) for x in case.arrays]
        expected = run(lambda x: x, *inputs)
        try:
            found = in_mode(mode, lambda *xs, run=run: run(Wrapped, *xs))(*inputs)
        except (TypeError, AttributeError):
            if is_own_code(pytest.ExceptionInfo.from_current()):
                continue
            raise
        assert difference(as_arrays(found), as_arrays(expected)) is None, case


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.ones_like(x) * 2 * Wrapped(x),
        lambda x: Wrapped(x) + x,
        lambda x: tf.multiply(2, Wrapped(x)),
        lambda x: tf.divide(Wrapped(x), 0.5),
        lambda x: tf.reduce_sum([[1, Wrapped(x)], (Wrapped(x), 2.5)]),
        lambda x: tf.stack([1, Wrapped(x), Wrapped(x)]),
        lambda x: tf.identity(WrappedTuple([x])),
        lambda x: tf.reduce_sum([WrappedTuple([x]), 1]),
        lambda x: tf.cond(x > 0, lambda: Wrapped(2 * x), lambda: Wrapped(x)),
        lambda x: tf.custom_gradient(lambda w: (tf.identity(w), lambda g: 2 * g))(Wrapped(x)),
        lambda x: tf.recompute_grad(lambda w: tf.multiply(w, 2))(Wrapped(x)),
        lambda x: tf.function(lambda w: tf.multiply(w, 2))(Wrapped(x)),
    ],
)
def test_the_gradient_passes_through(function, mode):
    def run(x):
        return slope(function, tf.ensure_shape(x, []))

    assert in_mode(mode, run)(tf.constant(3, tf.float64)) == 2


def test_a_subclass_of_an_array_is_not_read_as_one():
    wrapper = np.zeros(1).view(WrappedArray)
    wrapper.inner = tf.constant([2.0])
    assert tf.square(wrapper) == 4


@pytest.mark.parametrize(
    "function",
    [
        lambda n: tf.zeros([n, 1]),
        lambda n: tf.reshape(tf.range(6), [-1, n]),
        lambda n: tf.range(5)[n],
        lambda n: tf.range(5)[:n],
        lambda n: tf.reduce_sum(tf.ones([1, 2, 3]), n),
        lambda n: tf.range(n),
        lambda n: tf.TensorArray(tf.int32, n).size(),
        lambda n: tf.gather([4, 5, 6], n),
    ],
)
def test_a_traced_function_follows_a_wrapped_size(function):
    size = tf.Variable(1)
    traced = tf.function(lambda: function(Wrapped(size)))
    for value in (1, 2):
        size.assign(value)
        assert_array_equal(traced(), function(value))
        assert_array_equal(function(Wrapped(size)), function(value))


@pytest.mark.parametrize("is_traced", [False, True])
@pytest.mark.parametrize("make", [tf.constant, tf.Variable, lambda x: tf.Variable(x, False)])
def test_tapes_and_accumulators_follow_what_is_wrapped(make, is_traced):
    wrapper = Wrapped(Wrapped(make(3.0)))

    def derivatives():
        with tf.autodiff.ForwardAccumulator(wrapper, 1.0) as accumulator:
            y = tf.square(wrapper)
        return slope(tf.square, wrapper), accumulator.jvp(y), accumulator.jvp(wrapper)

    assert_array_equal((tf.function(derivatives) if is_traced else derivatives)(), [6, 6, 1])


def test_a_traced_print_shows_the_present_value(capsys):
    count = tf.Variable(1)
    show = tf.function(lambda: tf.print(Wrapped(count)))
    show()
    count.assign(2)
    show()
    assert capsys.readouterr().err.split() == ["1", "2"]


def test_a_wrapper_that_computes_is_no_source():
    class Doubled(Wrapped):
        def __tf_tensor__(self, dtype=None, name=None):
            return self.inner * 2

    with pytest.raises(TypeError, match="a Doubled gives a new tensor at each use"):
        tf.GradientTape().watch(Doubled(tf.Variable(1.0)))


def test_a_wrapper_must_give_a_tensor():
    wrapper = np.zeros(1).view(WrappedArray)
    wrapper.inner = [1]
    with pytest.raises(TypeError, match=r"WrappedArray\.__tf_tensor__ must return a tensor"):
        tf.square(wrapper)
