"""What libraries of layers need of the core. `conformance/cases/backend.py` has more."""

import abc
import weakref

import numpy as np
import pytest
from modes import MODES, in_mode
from numpy.testing import assert_allclose

import tapeflow as tf
from tapeflow._src.tracing.scratch import ScratchGraph, placeholder


@pytest.mark.parametrize("mode", ["eager", "traced"])
def test_a_tensors_attribute_is_its_own(mode):
    def marked(x):
        y = x + 1
        y.mask = x
        assert vars(y).keys() == {"mask"}
        assert not any(hasattr(each, "mask") for each in (x, tf.identity(y), y + 0))
        return y.mask

    assert in_mode(mode, marked)(tf.constant(1)) == 1


def test_an_attribute_goes_with_its_tensor_however_long_the_chain():
    x = tf.constant(0)
    first = weakref.ref(x)
    for _ in range(100_000):
        y = x + 1
        y.before, x = x, y
    del x, y
    assert first() is None


def test_nothing_runs_in_a_scratch_graph():
    count = tf.Variable(0)
    with ScratchGraph("shapes").as_default():
        count.assign_add(1)
        y = tf.matmul(placeholder(tf.float32, [None, 3]), tf.ones([3, 2]))
    assert (y.shape, int(count)) == ([None, 2], 0)


def test_a_creator_may_make_a_subclass_and_leaves_our_own_variables_alone():
    class Tagged(tf.Variable, abc.ABC):
        def __init__(self, tag, **options):
            super().__init__(**options)
            self.tag = tag

    with tf.variable_creator_scope(lambda _, **options: Tagged("mine", **options)):
        made, optimizer = tf.Variable(1.0), tf.optimizers.SGD()
    assert (made.tag, type(optimizer.learning_rate)) == ("mine", tf.Variable)


def test_symbolic_gradients_see_the_draw_that_the_result_saw():
    @tf.function
    def slopes(x):
        y = x * tf.random.uniform([3])
        for _ in tf.range(2):
            y *= x
        return y, *tf.gradients(y, x)

    x = tf.Variable(tf.ones([3]))
    with tf.GradientTape() as tape:
        y, slope = slopes(x)
    assert_allclose([slope, tape.gradient(slope, x)], [3 * y, 6 * y], rtol=1e-6)


def test_symbolic_gradients_refuse_what_they_would_get_wrong():
    def taped(x):
        with tf.GradientTape():
            return tf.gradients(x * x, x)

    with pytest.raises(RuntimeError, match="nest another tape"):
        tf.function(taped)(tf.ones([]))
    with pytest.raises(ValueError, match="cannot reach out"):
        tf.function(lambda x: tf.cond(x > 0, lambda: tf.gradients(x * x, x)[0], lambda: x))(
            tf.ones([])
        )


@pytest.mark.parametrize("mode", MODES[:3])
@pytest.mark.parametrize("rows", [0, 1, 3])
def test_a_vectorized_map_takes_any_number_of_rows(mode, rows):
    x = tf.ones([rows, 2])
    found = in_mode(mode, lambda x: tf.vectorized_map(lambda row: tf.reduce_sum(row) > 1, x))(x)
    assert found.numpy().tolist() == [True] * rows


@pytest.mark.parametrize("run", [lambda f: f, tf.function], ids=["eager", "traced"])
def test_map_fn_goes_over_ragged_rows(run):
    x = tf.ragged.constant([[1, 1, 2], [], [3]])
    assert run(lambda x: tf.map_fn(lambda r: tf.unique(r).y, x))(x).to_list() == [[1, 2], [], [3]]
    sums = run(lambda x: tf.map_fn(tf.reduce_sum, x, fn_output_signature=tf.int32))(x)
    assert sums.numpy().tolist() == [4, 0, 3]


def test_labels_that_cannot_fit_have_an_infinite_loss_and_spoil_no_gradient():
    logits = tf.Variable(tf.zeros([2, 2, 3]))
    with tf.GradientTape() as tape:
        loss = tf.nn.ctc_loss([[1, 1], [1, 2]], logits, [2, 2], [2, 2])
    assert_allclose(loss, [np.inf, np.log(9)], rtol=1e-6)
    assert np.isfinite(tape.gradient(loss, logits)).all()


def test_binomial_draws_and_shuffles_depend_on_the_seed_alone():
    draws = tf.random.stateless_binomial([4000, 2], [1, 2], 10, [0.1, 0.5])
    assert_allclose(np.mean(draws, 0), [1, 5], rtol=0.05)
    assert (tf.random.stateless_binomial([4000, 2], [1, 2], 10, [0.1, 0.5]) == draws).numpy().all()
    a, b, c = (tf.random.experimental.stateless_shuffle(range(9), [0, n]) for n in (0, 0, 1))
    assert list(a) == list(b) != list(c)
    assert sorted(c) == list(range(9))


@pytest.mark.parametrize("dtype", [tf.int8, tf.int16, tf.uint8, tf.uint32])
def test_a_range_may_be_of_narrow_integers(dtype):
    found = tf.range(1, 127, 100, dtype)
    assert (found.dtype, found.numpy().tolist()) == (dtype, [1, 101])


def test_a_float_among_the_sizes_of_a_reshape_must_be_whole():
    assert tf.reshape(tf.ones([4]), (tf.constant(2.0), 2)).shape == [2, 2]
    with pytest.raises(tf.errors.InvalidArgumentError, match="whole number"):
        tf.reshape(tf.ones([4]), (tf.constant(2.5), 2))
