"""Every public op, to second order and in forward mode, against differences along one direction."""

import ast
from pathlib import Path

import numpy as np
import pytest
from modes import in_mode
from op_samples import SAMPLES, WITHOUT_GRADIENT

import tapeflow as tf

STEP = 1e-6


def exported_ops():
    """The first name of each function that ops/ and nn/ export."""
    source = Path(tf.__file__).parent / "_src"
    for path in (*source.glob("ops/**/*.py"), *source.glob("nn/**/*.py")):
        for statement in ast.parse(path.read_text(encoding="utf-8")).body:
            for mark in statement.decorator_list if isinstance(statement, ast.FunctionDef) else ():
                if isinstance(mark, ast.Call) and ast.unparse(mark.func) == "export":
                    yield mark.args[0].value


def test_every_op_has_a_sample_or_no_gradient():
    sampled = {key.split()[0] for key in SAMPLES}
    assert sorted([*sampled, *WITHOUT_GRADIENT]) == sorted(exported_ops())


def curved_total(function):
    """A scalar in which each element of each result counts in its own way, and not linearly."""

    def total(*xs):
        flat = tf.concat([tf.reshape(y, [-1]) for y in function(*xs)], 0)
        return tf.reduce_sum(tf.sin(tf.asinh(flat) + tf.cast(tf.range(tf.size(flat)), flat.dtype)))

    return total


def backward_along(function, directions):
    def slope(*xs):
        with tf.GradientTape() as tape:
            tape.watch(xs)
            y = function(*xs)
        pairs = zip(tape.gradient(y, xs, unconnected_gradients="zero"), directions, strict=True)
        return tf.add_n([tf.reduce_sum(tf.convert_to_tensor(g) * d) for g, d in pairs])

    return slope


def forward_along(function, directions):
    def slope(*xs):
        with tf.autodiff.ForwardAccumulator(list(xs), directions) as accumulator:
            y = function(*xs)
        return accumulator.jvp(y, "zero")

    return slope


def differences_along(function, directions):
    def slope(*xs):
        above, below = (
            function(*(x + step * d for x, d in zip(xs, directions, strict=True)))
            for step in (STEP, -STEP)
        )
        return (above - below) / (2 * STEP)

    return slope


@pytest.mark.parametrize("mode", ["eager", "traced", "unknown sizes"])
@pytest.mark.parametrize("key", SAMPLES)
def test_two_orders_in_both_directions(key, mode):
    function, arrays = SAMPLES[key]
    if mode == "unknown sizes" and key.startswith("unstack"):
        function = lambda x: tf.unstack(x, len(arrays[0]))  # noqa: E731
    rng, xs, total = (
        np.random.default_rng(0),
        list(map(tf.constant, arrays)),
        curved_total(function),
    )
    one, other = ([rng.uniform(-1, 1, x.shape) for x in arrays] for _ in range(2))
    first = differences_along(total, one)(*xs)
    second = differences_along(backward_along(total, one), other)(*xs)
    # The inner derivative is taken inside the graph, and the outer one through it.
    backward, forward = (in_mode(mode, way(total, one)) for way in (backward_along, forward_along))
    for slope, expected in [
        (backward, first),
        (forward, first),
        (backward_along(in_mode(mode, total), one), first),
        (backward_along(backward, other), second),
        (forward_along(backward, other), second),
        (backward_along(forward, other), second),
    ]:
        assert float(slope(*xs)) == pytest.approx(float(expected), rel=1e-5, abs=1e-6)
