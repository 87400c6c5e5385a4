"""What is kept of unchanged weights never outlives them, and programs made for sizes that recur."""

import ctypes
import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from optimizer.kit import assert_same_bits, floats

import tapeflow as tf
from tapeflow._native import buffer_address
from tapeflow._src.passes import lowering

X = floats(20, 48, specials=False)
ENOUGH_CALLS = 5  # For the weights to be packed.


class Layer(tf.Module):
    def __init__(self):
        super().__init__()
        self.kernel = tf.Variable(floats(48, 80, specials=False))
        self.variance = tf.Variable(abs(floats(80, specials=False)))
        self.mean = tf.Variable(floats(80, specials=False, seed=1))
        self.traced = tf.function(self.eager, input_signature=[tf.TensorSpec([None, 48])])

    def eager(self, x):
        return tf.nn.batch_normalization(x @ self.kernel, self.mean, self.variance, None, None, 0.1)

    def expected(self, x):
        """From fresh copies, of which nothing can be remembered."""
        kernel, mean, variance = (x.numpy() for x in (self.kernel, self.mean, self.variance))
        return tf.nn.batch_normalization(x @ kernel, mean, variance, None, None, 0.1)


def steps_of(function, *arguments):
    nodes = function.get_concrete_function().profile(*arguments).nodes
    return sorted(each.type for each in nodes if each.type != "read_variable")


def restore(variable, folder):
    path = tf.train.Checkpoint(x=tf.Variable(variable + 1)).write(str(folder / "weights"))
    tf.train.Checkpoint(x=variable).read(path)


def assign_in_another_thread(variable, _):
    with ThreadPoolExecutor() as pool:
        pool.submit(variable.assign, variable + 1).result()


def write_through_dlpack(variable, _):
    capsule = variable.__dlpack__()
    ctypes.c_float.from_address(buffer_address(variable.value())).value += 1
    del capsule


WRITES = {
    "assign": lambda v, _: v.assign(v.numpy() + 1),
    "assign_add": lambda v, _: v.assign_add(tf.ones(v.shape)),
    "slice": lambda v, _: v[3].assign(v[3] + 1),
    "scatter": lambda v, _: v.scatter_nd_add([[3]], tf.ones([1, *v.shape[1:]])),
    "traced": lambda v, _: tf.function(lambda: v.assign(v + 1))(),
    "optimizer": lambda v, _: tf.optimizers.SGD(1.0).apply_gradients([(-tf.ones(v.shape), v)]),
    "restore": restore,
    "thread": assign_in_another_thread,
    "dlpack": write_through_dlpack,
}


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("name", ["kernel", "variance"])
@pytest.mark.parametrize("mode", ["eager", "traced"])
def test_a_write_takes_effect_at_the_next_call(write, name, mode, tmp_path):
    layer = Layer()
    call = getattr(layer, mode)
    for _ in range(2):
        for _ in range(ENOUGH_CALLS):
            before = call(X)
            assert_same_bits(before, layer.expected(X))
        WRITES[write](getattr(layer, name), tmp_path)
        assert not np.array_equal(call(X), before)
    assert_same_bits(call(X), layer.expected(X))


def test_what_depends_on_weights_alone_is_computed_once():
    layer = Layer()
    assert "rsqrt" in steps_of(layer.traced, X)
    assert steps_of(layer.traced, X) == ["fused_matmul", "remembered"]


def test_a_read_after_a_callback_sees_what_it_wrote():
    layer = Layer()

    @tf.function
    def changing(x):
        tf.py_function(lambda: layer.variance.assign_add(tf.ones(80)), [], [])
        return layer.eager(x)

    for _ in range(ENOUGH_CALLS):
        assert_same_bits(changing(X), layer.expected(X))


def test_gradients_reach_weights_that_were_steady():
    layer = Layer()
    for _ in range(ENOUGH_CALLS):
        with tf.GradientTape() as tape:
            y = layer.traced(X)
        with tf.GradientTape() as eager_tape:
            expected = layer.eager(X)
        pairs = tape.gradient(y, layer.variables), eager_tape.gradient(expected, layer.variables)
        for got, want in zip(*pairs, strict=True):
            np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)


def test_calls_beside_assignments_see_one_value_or_the_other():
    layer, outcomes = Layer(), set()
    values = [layer.variance.numpy(), layer.variance.numpy() + 1]
    for value in values:
        layer.variance.assign(value)
        outcomes.add(layer.expected(X).numpy().tobytes())

    def work(number):
        if number % 7 == 0:
            layer.variance.assign(values[number % 2])
            layer.kernel.assign_add(tf.zeros([48, 80]))
        return layer.traced(X).numpy().tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(400))) == outcomes


def test_weights_that_were_steady_are_updated_in_place_and_die_with_their_model():
    layer = Layer()
    for _ in range(ENOUGH_CALLS):
        layer.traced(X)
    for variable in layer.variables:
        address = buffer_address(variable.value())
        variable.assign_add(tf.ones(variable.shape))
        assert buffer_address(variable.value()) == address
    kernel = weakref.ref(layer.kernel)
    del layer, variable
    gc.collect()
    assert kernel() is None


def test_only_a_few_sizes_get_programs_of_their_own(monkeypatch):
    optimized, optimize = [], lowering.optimize
    monkeypatch.setattr(
        lowering,
        "optimize",
        lambda graph, shapes: optimized.append(shapes) or optimize(graph, shapes),
    )

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def flipped(x):
        return {"b": tf.reshape(x, [tf.shape(x)[0], 1]), "a": -x}

    for length in [*range(1, 9)] * 20:
        result = flipped(tf.ones(length))
        assert (result["a"].shape, result["b"].shape) == ([length], [length, 1])
    assert optimized == [((1,),), (), ((2,),), ((3,),), ((4,),)]
    assert steps_of(flipped, tf.ones(1)) == ["negative", "reshape"]
    assert "shape" in steps_of(flipped, tf.ones(8))
