"""Generated mistakes must raise an exception, never crash. Run these under the sanitizers too."""

import contextlib
import zlib

import numpy as np
import pytest
from generated import GENERATORS, draw_case
from generated.drawing import ANY
from primitive_samples import SAMPLES, apply

import tapeflow as tf
from tapeflow._native import primitives

EXPECTED = (tf.errors.OpError, ValueError, TypeError, NotImplementedError)
# Sizes are either small, or too large for any memory.
INTEGERS = [
    0,
    0,
    1,
    1,
    2,
    3,
    5,
    64,
    65,
    -1,
    -1,
    -2,
    -5,
    2**45,
    2**56,
    2**62,
    2**63 - 1,
    -(2**63),
    2**64,
]
STRANGERS = [
    None,
    "text",
    0.5,
    [],
    [[]],
    {},
    object(),
    tf.float16,
    tf.bool,
    [1, [2]],
    np.array(["a"]),
]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def mutate(rng, value):
    if rng.random() < 0.05:
        return pick(rng, STRANGERS)
    if isinstance(value, (list, tuple)):
        items = [mutate(rng, item) if rng.random() < 0.4 else item for item in value]
        return pick(rng, [items, items, items, items[:-1], items + items[:1]])
    if not isinstance(value, np.ndarray):
        return pick(rng, INTEGERS)
    shape = [pick(rng, [size, size, size, 0, 1, size + 1]) for size in value.shape]
    shape = pick(rng, [shape, shape, shape, shape[1:], [2, *shape], [0, 2**40, *shape]])
    if rng.random() < 0.3:
        return tf.cast(
            tf.fill(shape, pick(rng, [np.nan, np.inf, -1e300, 0.0, -1.0]) * np.float64(1)),
            value.dtype,
        )
    return tf.cast(np.resize(value, shape), value.dtype if rng.random() < 0.7 else pick(rng, ANY))


def with_dtype(arguments, dtype):
    def convert(leaf):
        return tf.cast(leaf, dtype) if getattr(leaf, "dtype", None) == np.float64 else leaf

    return tf.nest.map_structure(convert, arguments)


@pytest.mark.parametrize("name", primitives)
def test_primitive_survives_mutated_arguments(name):
    rng, outcomes = np.random.default_rng(zlib.crc32(name.encode())), set()
    for _ in range(400):
        arguments = [
            mutate(rng, each) if rng.random() < 0.4 else each for each in pick(rng, SAMPLES[name])
        ]
        if rng.random() < 0.5:
            arguments = with_dtype(arguments, pick(rng, [*ANY, "bfloat16"]))
        try:
            for result in apply(name, *arguments):
                result.numpy()
            outcomes.add("ran")
        except EXPECTED:
            outcomes.add("refused")
    assert outcomes == {"ran", "refused"}


@pytest.mark.parametrize("name", GENERATORS)
def test_op_and_its_gradient_survive_mistakes(name):
    finished = 0
    for index in range(150):
        case = draw_case(name, index, faulty=True)
        inputs = [tf.constant(x) for x in case.arrays]
        with contextlib.suppress(*EXPECTED):
            with tf.GradientTape() as tape:
                tape.watch(inputs)
                result = case.run(tf, *inputs)
            tape.gradient(result, inputs)
            finished += 1
    assert finished > 30


@pytest.mark.parametrize(
    ("action", "kind", "words"),
    [
        (lambda: tf.zeros([2**45]), tf.errors.ResourceExhaustedError, "cannot allocate"),
        (lambda: tf.zeros([2**40, 2**40]), tf.errors.InvalidArgumentError, "too many elements"),
        (lambda: tf.zeros([1] * 65), tf.errors.InvalidArgumentError, "at most 64 dimensions"),
        (lambda: tf.range(-(2**63), 2**63 - 1), tf.errors.InvalidArgumentError, "too many"),
        (lambda: tf.constant([1]) // 0, tf.errors.InvalidArgumentError, "division by zero"),
        (
            lambda: tf.ones([10**6], tf.int32) % 0,
            tf.errors.InvalidArgumentError,
            "division by zero",
        ),
        (lambda: tf.constant(2**70), ValueError, "too large for int64"),
        (lambda: tf.constant("1", tf.int32), TypeError, "to_number"),
        (lambda: tf.constant(np.ones(2, "M8[s]")), TypeError, "not a dtype"),
        (lambda: tf.Variable(1.0, caching_device="cpu"), NotImplementedError, "caching_device"),
        (tf.Tensor, TypeError, "cannot create"),
        (tf.types.Operand, TypeError, "use tf.constant"),
    ],
)
def test_limits_have_clear_errors(action, kind, words):
    with pytest.raises(kind, match=words):
        action()


def test_the_lowest_integer_divided_by_minus_one_wraps():
    lowest = tf.constant(-(2**31))
    assert (int(lowest // -1), int(lowest % -1)) == (-(2**31), 0)


@pytest.mark.parametrize("leaf", [1.0, np.float32(1)])
def test_deep_and_endless_nesting_is_refused(leaf):
    deep, endless, wide = leaf, [leaf], 1.0
    for _ in range(5000):
        deep = [deep]
    endless.append(endless)
    for _ in range(50):
        wide = [wide, wide]
    for value in (deep, endless):
        with pytest.raises(ValueError, match=r"at most 64 deep|ragged"):
            tf.constant(value)
        with pytest.raises(ValueError, match="at most 200 deep"):
            tf.nest.flatten(value)
    with pytest.raises(tf.errors.ResourceExhaustedError):
        tf.constant(wide)


def test_an_error_names_the_op_the_operands_and_the_line():
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        tf.nn.conv2d(tf.ones([1, 4, 4, 3]), tf.ones([2, 2, 2, 1]), 1, "VALID")
    message = caught.value.message
    assert message.startswith("conv2d: the input's 3 channels")
    assert "float32[1, 4, 4, 3], float32[2, 2, 2, 1]" in message
    assert message.endswith(f"at {__file__}, line {caught.tb.tb_lineno}")
