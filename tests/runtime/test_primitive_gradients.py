"""Walks the primitive table, so that no primitive can go without a checked gradient."""

import numpy as np
import pytest
from primitive_samples import SAMPLES

import tapeflow as tf
from tapeflow._native import primitives
from tapeflow._src.autodiff.registry import load_rules

load_rules()

# Floats in and floats out, yet no gradient: steps, and what only variables use.
FLAT = {"stop_gradient", "floor", "ceil", "round", "floor_divide", "range", "scatter_multiply"}
DIFFERENTIABLE = [name for name, primitive in primitives.items() if primitive.differentiable]


def is_float_array(value):
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


def as_function(name, arguments):
    """The primitive as a function of its float arrays, and those arrays."""
    leaves = tf.nest.flatten(arguments)
    places = [i for i, leaf in enumerate(leaves) if is_float_array(leaf)]

    def function(*inputs):
        replaced = dict(zip(places, inputs, strict=True))
        first, *rest = tf.nest.pack_sequence_as(
            arguments, [replaced.get(i, leaf) for i, leaf in enumerate(leaves)]
        )
        if name == "cholesky":  # Its gradient is for changes that keep the matrix symmetric.
            first += tf.linalg.matrix_transpose(first)
        return primitives[name].many(first, *rest)

    return function, [leaves[i] for i in places]


def backward_pass(function):
    """The gradient as a function of both the inputs and the upstream gradients."""

    def differentiated(inputs, upstream):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            results = function(*inputs)
        return tape.gradient(results, inputs, upstream, unconnected_gradients="zero")

    return differentiated


def test_every_primitive_has_samples():
    assert sorted(SAMPLES) == sorted(primitives)


@pytest.mark.parametrize("name", primitives)
def test_floats_to_floats_have_a_gradient_by_every_float_operand(name):
    primitive, arguments = primitives[name], SAMPLES[name][0]
    operands = zip(primitive.operands, arguments, strict=False)
    floats = [
        operand for operand, value in operands if any(map(is_float_array, tf.nest.flatten(value)))
    ]
    gives_floats = primitive(*arguments).dtype.is_floating
    assert primitive.differentiable == (floats if gives_floats and name not in FLAT else [])


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_first_derivative(name):
    for arguments in SAMPLES[name]:
        tf.test.assert_gradients_close(*as_function(name, arguments))


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_second_derivative(name):
    for arguments in SAMPLES[name]:
        function, inputs = as_function(name, arguments)
        rng, count = np.random.default_rng(0), len(inputs)
        upstream = [rng.uniform(0.5, 1.5, tuple(y.shape)) for y in function(*inputs)]
        backward = backward_pass(function)
        tf.test.assert_gradients_close(
            lambda *xs, f=backward, n=count: f(xs[:n], xs[n:]), inputs + upstream
        )


@pytest.mark.parametrize("name", DIFFERENTIABLE)
def test_forward_mode(name):
    for arguments in SAMPLES[name]:
        function, arrays = as_function(name, arguments)
        rng, step = np.random.default_rng(0), 1e-6
        inputs, directions = (
            [*map(tf.constant, arrays)],
            [rng.uniform(-1, 1, x.shape) for x in arrays],
        )
        with tf.autodiff.ForwardAccumulator(inputs, directions) as accumulator:
            results = function(*inputs)
        ends = [
            function(*(x + sign * step * d for x, d in zip(inputs, directions, strict=True)))
            for sign in (1, -1)
        ]
        for tangent, above, below in zip(accumulator.jvp(results, "zero"), *ends, strict=True):
            np.testing.assert_allclose(tangent, (above - below) / (2 * step), rtol=1e-5, atol=1e-7)
