import numpy as np
import pytest
from optimizer.kit import assert_same_bits, checked_ops, configure, floats, ops, optimized, traced

import tapeflow as tf
from tapeflow._src.passes.pipeline import optimize

X = floats(6, 40)


@pytest.fixture(autouse=True)
def unfused():
    configure(elementwise_fusion=False, remapping=False)


REWRITES = {
    "times one": (lambda x: 1 * x * tf.ones([40]) / 1, []),
    "minus zero": (lambda x: x - 0.0 + -0.0, []),
    "integer zero": (lambda x: tf.argmax(x) + 0 - 0, ["argmax"]),
    "negated twice": (lambda x: tf.negative(-x), []),
    "plus negated": (lambda x: -x + tf.exp(x), ["exp", "subtract"]),
    "minus negated": (lambda x: tf.exp(x) - (-x), ["exp", "add"]),
    "squares": (lambda x: [x**2, x * x, x**1], ["square"]),
    "relu twice": (lambda x: tf.nn.relu(tf.nn.relu(x)), ["relu"]),
    "constant choice": (lambda x: tf.where(True, x, tf.exp(x)), []),
    "identities": (lambda x: tf.identity(tf.stop_gradient(tf.cast(x, tf.float32))), []),
    "reshapes": (lambda x: tf.reshape(tf.reshape(x, [-1]), [40, 6]), ["reshape"]),
    "reshaped back": (lambda x: tf.reshape(tf.reshape(x, [-1]), [6, 40]), []),
    "transposed back": (lambda x: tf.transpose(tf.transpose(x)), []),
    "transposed ones": (lambda x: tf.transpose(tf.expand_dims(x, 0), [1, 0, 2]), ["reshape"]),
    "sum of one": (lambda x: tf.reduce_sum(tf.expand_dims(x, 1), 1), []),
    "broadcast operand": (lambda x: x * tf.broadcast_to(x[0], [6, 40]), ["slice", "multiply"]),
    "broadcast last": (
        lambda x: tf.exp(tf.broadcast_to(x, [3, 6, 40])) * 2,
        ["exp", "multiply", "broadcast_to"],
    ),
    "constants": (lambda x: x * tf.reduce_sum(tf.exp(tf.range(100.0) / 100)), ["multiply"]),
    "common": (lambda x: (x + 2) / (x + 2), ["add", "divide"]),
    "unused": (lambda x: [tf.exp(x), tf.sin(x)][1], ["sin"]),
    # These would change a NaN, an infinity, the sign of a zero or the shape.
    "plus zero": (lambda x: x + 0.0, ["add"]),
    "minus minus zero": (lambda x: x - -0.0, ["subtract"]),
    "zero minus": (lambda x: 0.0 - x, ["subtract"]),
    "times zero": (lambda x: x * 0, ["multiply"]),
    "minus itself": (lambda x: x - x, ["subtract"]),
    "over itself": (lambda x: x / x, ["divide"]),
    "both zeros": (lambda x: [x * 0.0, x * -0.0], ["multiply", "multiply"]),
    "wider ones": (lambda x: x * tf.ones([1, 1, 1]), ["broadcast_to"]),
    "log of exp": (lambda x: tf.math.log(tf.exp(x)), ["exp", "log"]),
    "cast and back": (lambda x: tf.cast(tf.cast(x, tf.float16), tf.float32), ["cast", "cast"]),
}


@pytest.mark.parametrize(("function", "left"), REWRITES.values(), ids=REWRITES)
def test_rewrites_keep_every_bit(function, left):
    assert checked_ops(function, X) == left


@pytest.mark.parametrize("flags", [(False, False), (True, False), (False, True)])
def test_transposes_fold_into_matmul(flags):
    def product(a, b):
        return tf.matmul(tf.linalg.matrix_transpose(a), tf.transpose(b), *flags)

    a, b = floats(2, 5, 5, specials=False), floats(5, 5, specials=False)
    assert ops(optimized(product, a, b)) == ["matmul"]
    np.testing.assert_allclose(traced(product, a, b)(a, b), product(a, b), atol=1e-5)


def test_a_transpose_of_batch_axes_stays():
    a = floats(3, 3, 3, specials=False)
    assert checked_ops(lambda a: tf.transpose(a, [1, 0, 2]) @ a, a) == ["transpose", "matmul"]


def test_gradients_on_unknown_sizes_need_no_sums_for_operands_of_one_shape():
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.tanh(x) * x + x
        return tape.gradient(y, x, x)

    left = checked_ops(gradient, X, specs=[tf.TensorSpec([None, None])])
    assert not {"shape", "sum_to"} & set(left)


def test_an_index_goes_straight_to_its_slice():
    assert checked_ops(lambda x, i: x[i], X, tf.constant(-2)) == ["slice"]
    assert checked_ops(lambda x, i: x[i : i + 2], X, tf.constant(1)) == ["add", "slice"]


@pytest.mark.parametrize(("size", "stride", "padding"), [(2, 2, "VALID"), (3, 1, "SAME")])
def test_the_gradient_of_relu_is_taken_on_the_pooled_values(size, stride, padding):
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = tf.nn.max_pool2d(tf.nn.relu(x), size, stride, padding)
        return tape.gradient(y, x, floats(*y.shape))

    assert checked_ops(gradient, floats(3, 7, 6, 9))[-2:] == ["relu_gradient", "max_pool_gradient"]


def test_a_large_constant_is_not_computed_ahead():
    assert ops(optimized(lambda: tf.range(10_000_000) * 2)) == ["range", "multiply"]


def test_folding_keeps_a_bounded_amount_of_memory():
    def chain():
        x = tf.range(200_000.0)
        for _ in range(60):
            x = x + 1
        return x

    assert 0 < checked_ops(chain).count("add") < 60


def test_a_constant_op_that_fails_does_so_only_if_it_runs():
    function = tf.function(lambda go: tf.cond(go, lambda: tf.constant(1) // 0, lambda: 7))
    assert function(tf.constant(False)) == 7
    with pytest.raises(tf.errors.InvalidArgumentError, match="division by zero"):
        function(tf.constant(True))


def test_reads_are_shared_only_between_writes():
    v, other = tf.Variable(2.0), tf.Variable(0.0)

    def function():
        first = v + 1
        other.assign(first)
        second = v * 3
        v.assign_add(1.0)
        third = v * 3
        tf.cond(first > 0, lambda: v.assign_add(1.0), lambda: v.assign(0.0))
        fourth = v * 3
        tf.numpy_function(lambda: v.assign(5.0), [], [])
        return second, third, fourth, v * 3

    reads = [node for node in optimized(function).nodes if node.op == "read_variable"]
    assert len(reads) == 4
    assert [float(each) for each in traced(function)()] == [6, 9, 12, 15]


def test_unused_effects_stay_in_order(capsys):
    @tf.function
    def inner(x):
        tf.print("inner")
        return x

    def function(x):
        tf.print("first")
        inner(x)
        tf.cond(x > 0, lambda: tf.print("branch"), lambda: None)
        tf.print("first")

    traced(function, tf.constant(1))(tf.constant(1))
    assert capsys.readouterr().err.split() == ["first", "inner", "branch", "first"]


def test_an_inlined_function_learns_its_shapes_and_constants():
    @tf.function(input_signature=[tf.TensorSpec(None), tf.TensorSpec([])])
    def inner(x, factor):
        return tf.reshape(x * factor, tf.shape(x)) * tf.cast(tf.size(x), tf.float32)

    assert checked_ops(lambda x: inner(x, 1.0), X) == ["multiply"]


def test_an_inlined_op_that_cannot_take_its_operands_still_fails():
    @tf.function(input_signature=[tf.TensorSpec([None, None])])
    def inner(x):
        return tf.reshape(tf.reshape(x, [7]), [-1])

    with pytest.raises(tf.errors.InvalidArgumentError, match="cannot reshape 240"):
        traced(inner.__call__, X)(X)


def test_functions_that_each_call_the_next_twice_do_not_explode(monkeypatch):
    def doubled(inner):
        return tf.function(lambda x: inner(inner(x)), autograph=False)

    monkeypatch.setattr("tapeflow._src.passes.rewriter._MOST_REPEATED_NODES", 100)
    functions, zero = [lambda x: x + 1], tf.constant(0)
    for _ in range(30):
        functions.append(doubled(functions[-1]))
    assert len(ops(optimized(lambda x: functions[30](x), zero))) < 300
    assert functions[12](zero) == 2**12


def test_the_traced_graph_stays_as_it_is():
    configure(elementwise_fusion=None, remapping=None)

    def function(x):
        y = tf.nn.relu(tf.matmul(x, x, transpose_b=True) + 1) * 1
        return tf.while_loop(
            lambda i, *_: i < 3, lambda i, a, b: (i + 1, a * -y + 1, b), (0, y, y)
        )[1]

    def snapshot(graph):
        return (
            graph.inputs,
            graph.outputs,
            [
                (
                    node.op,
                    node.inputs,
                    node.attributes,
                    [(v.node, v.index, v.shape) for v in node.outputs],
                    list(map(snapshot, node.graphs)),
                )
                for node in graph.nodes
            ],
        )

    concrete = traced(function, X)
    before = snapshot(concrete._graph)
    optimize(concrete._graph)
    assert snapshot(concrete._graph) == before
    assert_same_bits(concrete(X), function(X))
