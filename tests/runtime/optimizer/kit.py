"""Looking at optimized graphs, and comparing their results with eager ones to the bit."""

import numpy as np

import tapeflow as tf
from tapeflow._src.graph.ir import all_nodes
from tapeflow._src.passes.pipeline import optimize

SPECIALS = [np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0, -1.0, 1e-40]


def floats(*shape, dtype="float32", seed=0, specials=True):
    rng = np.random.default_rng([seed, *shape])
    values = rng.uniform(-2, 2, shape)
    if specials:
        values = np.where(rng.random(shape) < 0.3, rng.choice(SPECIALS, shape), values)
    return tf.constant(np.asarray(values, dtype))


def configure(**options):
    tf.config.optimizer.set_experimental_options(options)


def traced(function, *arguments):
    return tf.function(function, autograph=False).get_concrete_function(*arguments)


def optimized(function, *arguments):
    return optimize(traced(function, *arguments)._graph)


def ops(graph):
    """Those of the nested graphs too, without the constants."""
    return [node.op for node in all_nodes(graph) if node.op != "constant"]


def only(graph, op):
    [node] = [node for node in all_nodes(graph) if node.op == op]
    return node


def assert_same_bits(got, want):
    """Any NaN matches any other."""
    for a, b in zip(tf.nest.flatten(got), tf.nest.flatten(want), strict=True):
        a, b = np.asarray(a), np.asarray(b)
        np.testing.assert_array_equal(a, b, strict=True)
        if a.dtype.kind == "f":
            np.testing.assert_array_equal(np.signbit(a) & (a == a), np.signbit(b) & (b == b))


def checked_ops(function, *arguments, specs=None):
    """The ops of the optimized function, once it has given what the plain one does."""
    concrete = traced(function, *(specs or arguments))
    assert_same_bits(concrete(*arguments), function(*arguments))
    return ops(optimize(concrete._graph))
