"""A partial rule may know less than the native one, but must never say something else."""

import zlib

import numpy as np
import pytest
from generated import GENERATORS, draw_case
from primitive_samples import SAMPLES, apply

import tapeflow as tf
from tapeflow._native import primitives
from tapeflow._src.base.executors import executing_on
from tapeflow._src.base.primitives import p
from tapeflow._src.graph.ir import is_within, kind_of, new_input
from tapeflow._src.graph.shapes import partial
from tapeflow._src.graph.shapes.algebra import RULES
from tapeflow._src.graph.shapes.elements import elements_of

# The data decides a size of their results.
INEXACT = {"unique", "where", "range", "list_get", "list_stack", "list_concat"}


class Recorder:
    """An executor that runs each primitive, and keeps its arguments and results."""

    def __init__(self):
        self.calls = []

    def convert(self, tensor):
        return tensor

    def execute(self, primitive, operands, attributes):
        results = primitive.apply(operands, attributes)
        self.calls.append((primitive.name, operands, attributes, results))
        return results


def calls_of(function, *arguments):
    with executing_on(recorder := Recorder()):
        function(*arguments)
    return recorder.calls


def blurred(tensor, rng, chance):
    """A value that has forgotten each fact about the tensor with this chance."""

    def some_of(facts):
        return tuple(None if rng.random() < chance else fact for fact in facts)

    value = new_input(tensor.dtype, None if rng.random() < chance / 3 else some_of(tensor.shape))
    is_index = tensor.dtype in (tf.int32, tf.int64) and tensor.ndim <= 1
    if is_index and value.shape == tuple(tensor.shape):
        value.elements = some_of(tensor.numpy().reshape(-1).tolist())
    return value


def check(calls, seed):
    """Returns the number of elements that the rules knew."""
    rng, known = np.random.default_rng(seed), 0
    for name, operands, attributes, results in calls:
        for chance in (0, 0.2, 0.5, 1):
            inputs = [blurred(each, rng, chance) for each in operands]
            if name == "split" and inputs[1].elements is None:
                continue  # The number of results is unknown.
            kinds, true_kinds = partial.infer(name, inputs, attributes), [*map(kind_of, results)]
            story = name, [(each.shape, each.elements) for each in inputs], attributes
            for (dtype, shape), (true_dtype, true_shape) in zip(kinds, true_kinds, strict=True):
                assert dtype is true_dtype, story
                assert is_within(true_shape, shape), story
            if not chance and name not in INEXACT and 0 not in operands[0].shape:
                assert kinds == true_kinds, story
            if elements := elements_of(name, inputs, attributes, kinds[0]):
                for element, truth in zip(elements, results[0].numpy().flat, strict=True):
                    assert element in (None, truth), story
                    known += element is not None
    return known


def test_every_primitive_that_is_traced_has_a_rule():
    assert set(primitives) - set(RULES) == {"fused_elementwise", "fused_matmul", "fused_convolve"}
    assert set(RULES) <= set(primitives)


@pytest.mark.parametrize("name", RULES)
def test_rule_agrees_on_the_samples(name):
    calls = [call for each in SAMPLES[name] for call in calls_of(apply, name, *each)]
    assert name in {call[0] for call in calls}
    check(calls * 10, zlib.crc32(name.encode()))


@pytest.mark.parametrize("name", [name for name in GENERATORS if name != "seeded_draws"])
def test_rules_agree_on_all_that_an_op_and_its_gradient_call(name):
    def run(case):
        inputs = [tf.constant(x) for x in case.arrays]
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            result = case.run(tf, *inputs)
        tape.gradient(result, inputs)

    check([call for i in range(12) for call in calls_of(run, draw_case(name, i))], 0)


def test_known_elements_are_the_true_ones():
    rng = np.random.default_rng(0)

    def run():
        dtype = rng.choice(["int32", "int64"])
        x, y = (tf.constant(rng.choice([-7, -1, 1, 2, 5, 2**31 - 1], 4), dtype) for _ in "xy")
        start, stop = rng.integers(-4, 4, 2).tolist()
        for other in (y, y[0], y[:1]):
            for op in (p.add, p.subtract, p.multiply, p.floor_divide, p.floor_mod, p.maximum):
                op(x, other)
        tf.concat([x[start:stop], x[::-1], [x[start]], x[start][None]], 0)
        tf.gather(x, [abs(stop) % 4, 0])
        tf.cast(tf.reduce_prod(x[:2]) + tf.reduce_sum(x), tf.int32)
        tf.fill([3], x[0])
        tf.range(start, 9, 2)
        p.shape(tf.zeros([2, abs(stop)]))

    assert check([call for _ in range(25) for call in calls_of(run)], 0) > 1000
