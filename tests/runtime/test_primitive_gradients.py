"""Walks the primitive table, so that no primitive can go without a checked gradient."""

import numpy as np
import pytest
from modes import MODES, in_mode
from primitive_samples import SAMPLES, apply

import tapeflow as tf
from tapeflow._native import primitives
from tapeflow._src.autodiff.tape import load_rules

load_rules()

# Floats in and floats out, yet no gradient: steps, and what only variables use.
FLAT = {"stop_gradient", "floor", "ceil", "round", "floor_divide", "range"}
# The optimizer makes these, after all gradients have been taken.
FLAT |= {"fused_elementwise", "fused_matmul", "fused_convolve", "fused_swish"}
# Their gradients ask for the rank.
NEED_RANK = {"solve", "triangular_solve", "det", "slogdet", "cholesky", "qr", "svd", "eigh"}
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
        return [y for y in apply(name, first, *rest) if y.dtype.is_floating]

    return function, [leaves[i] for i in places]


def backward_pass(function):
    """The gradient as a function of both the inputs and the upstream gradients."""

    def differentiated(inputs, upstream):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            results = function(*inputs)
        gradients = tape.gradient(results, inputs, upstream, unconnected_gradients="zero")
        return [tf.convert_to_tensor(each) for each in gradients]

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
    gives_floats = apply(name, *arguments)[0].dtype.is_floating
    assert primitive.differentiable == (floats if gives_floats and name not in FLAT else [])


each_primitive_and_mode = pytest.mark.parametrize(
    ("name", "mode"),
    [
        (name, mode)
        for name in DIFFERENTIABLE
        for mode in MODES
        if mode != "unknown rank" or name not in NEED_RANK
    ],
)


@each_primitive_and_mode
def test_first_derivative(name, mode):
    for arguments in SAMPLES[name]:
        function, inputs = as_function(name, arguments)
        tf.test.assert_gradients_close(in_mode(mode, function), inputs)


@each_primitive_and_mode
def test_second_derivative(name, mode):
    """Traced, the first is taken inside the function and the second through it."""
    for arguments in SAMPLES[name]:
        function, inputs = as_function(name, arguments)
        rng, count = np.random.default_rng(0), len(inputs)
        upstream = [rng.uniform(0.5, 1.5, tuple(y.shape)) for y in function(*inputs)]
        backward = backward_pass(function)
        tf.test.assert_gradients_close(
            in_mode(mode, lambda *xs, f=backward, n=count: f(xs[:n], xs[n:])),
            inputs + upstream,
        )


@each_primitive_and_mode
def test_forward_mode(name, mode):
    for arguments in SAMPLES[name]:
        function, arrays = as_function(name, arguments)
        rng, step = np.random.default_rng(0), 1e-6
        inputs = [tf.constant(x) for x in arrays]
        directions = [tf.constant(rng.uniform(-1, 1, x.shape)) for x in arrays]

        def tangents(*values, function=function):
            count = len(values) // 2
            with tf.autodiff.ForwardAccumulator(values[:count], values[count:]) as accumulator:
                results = function(*values[:count])
            return accumulator.jvp(results, "zero")

        ends = [
            function(*(x + sign * step * d for x, d in zip(inputs, directions, strict=True)))
            for sign in (1, -1)
        ]
        found = in_mode(mode, tangents)(*inputs, *directions)
        for tangent, above, below in zip(found, *ends, strict=True):
            np.testing.assert_allclose(tangent, (above - below) / (2 * step), rtol=1e-5, atol=1e-7)
