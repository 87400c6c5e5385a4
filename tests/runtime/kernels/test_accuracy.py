"""The vector kernels against wider arithmetic, under each instruction set."""

import functools
import math

import ml_dtypes
import numpy as np
import pytest

import tapeflow as tf

MOST_ULPS = 4
FUNCTIONS = {
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "sigmoid": lambda x: np.where(x > 0, 1, np.exp(x)) / (1 + np.exp(-abs(x))),
    "elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "softsign": lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + abs(x))),
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "reciprocal": np.reciprocal,
    **{name: getattr(np, name) for name in ("sin", "cos", "tan")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan")},
}
# In float64, these are the C library's.
OF_FLOAT32 = {"erf": np.vectorize(math.erf), "erfc": np.vectorize(math.erfc)}


def inputs(dtype):
    """Bit patterns from the whole range, the stretch where the functions change, and edges."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    patterns = np.frombuffer(rng.bytes(200_000 * info.bits // 8), dtype)
    reach = 1.1 * np.log(info.max) + 10
    spread = [rng.uniform(-limit, limit, 100_000) for limit in (1, 2, 20, reach)]
    edges = [0, -0.0, 1, -1, np.inf, -np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal]
    return np.concatenate([patterns, np.concatenate([*spread, edges]).astype(dtype)])


@functools.cache
def reference(name, dtype):
    x = inputs(dtype)
    with np.errstate(all="ignore"):
        wide = x.astype(np.longdouble if dtype == "float64" else "float64")
        return x, (FUNCTIONS | OF_FLOAT32)[name](wide)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, "float32") for name in FUNCTIONS | OF_FLOAT32]
    + [(name, "float64") for name in FUNCTIONS],
)
def test_error_in_ulps(name, dtype, isa):
    x, exact = reference(name, dtype)
    assert_within_bound(getattr(tf.nn if name == "elu" else tf.math, name)(x).numpy(), exact)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_error_near_quarter_turns(name, dtype, isa):
    turns = np.concatenate([np.arange(40_000), np.random.default_rng(0).integers(2**28, size=9000)])
    nearest = (turns * np.arccos(np.longdouble(0))).astype(dtype)
    x = np.concatenate([nearest, np.nextafter(nearest, 0), -np.nextafter(nearest, np.inf)])
    assert_within_bound(getattr(tf.math, name)(x).numpy(), FUNCTIONS[name](x.astype(np.longdouble)))


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_error_of_atan2(dtype, isa):
    values = inputs(dtype)
    across, up = np.meshgrid(values[-10:], values[-10:])
    y = np.concatenate([values, up.ravel(), up.ravel()])
    x = np.concatenate([np.roll(values, 1), across.ravel(), -across.ravel()])
    with np.errstate(all="ignore"):
        exact = np.arctan2(y.astype(np.longdouble), x.astype(np.longdouble))
    assert_within_bound(tf.atan2(y, x).numpy(), exact)


def assert_within_bound(got, exact):
    with np.errstate(all="ignore"):
        rounded = exact.astype(got.dtype)
        is_finite = np.isfinite(rounded)
        errors = abs(got - exact)[is_finite] / np.spacing(abs(rounded[is_finite]))
    np.testing.assert_array_equal(got[~is_finite], rounded[~is_finite])
    np.testing.assert_array_equal(np.signbit(got[is_finite]), np.signbit(rounded[is_finite]))
    assert errors.max() <= MOST_ULPS


@pytest.mark.parametrize("half", [np.float16, ml_dtypes.bfloat16])
def test_halves_convert_exactly(half, isa):
    every = np.arange(2**16, dtype="uint16").view(half)
    with np.errstate(all="ignore"):
        wide = every.astype("float32")
        np.testing.assert_array_equal(tf.cast(every, tf.float32), wide)
        midpoints = wide[:-1] / 2 + wide[1:] / 2
        near = np.concatenate(
            [
                wide,
                midpoints,
                np.nextafter(midpoints, np.inf),
                np.nextafter(midpoints, -np.inf),
                inputs("float32"),
            ]
        )
        np.testing.assert_array_equal(
            tf.cast(tf.cast(near, half), tf.float32), near.astype(half).astype("float32")
        )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_result_does_not_depend_on_its_position(dtype, isa):
    x = np.random.default_rng(0).uniform(0.1, 3, 150).astype(dtype)
    for op in (
        tf.exp,
        tf.math.log,
        tf.tanh,
        tf.sigmoid,
        lambda x: tf.nn.elu(-x),
        tf.math.erfc,
        lambda x: tf.sin(x**30),
        lambda x: tf.atan2(x**60, x),
        lambda x: tf.nn.gelu(x, approximate=True),
        lambda x: 3 / tf.constant(x),
        lambda x: tf.less(x, 1),
    ):
        whole = op(x).numpy()
        for length in range(1, 90):
            np.testing.assert_array_equal(op(x[-length:]), whole[-length:])


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((3_000_001,), 0), ((700_001, 3), 0), ((3, 700_001), 1), ((300, 5, 2100), (0, 2))],
)
def test_long_sums_keep_their_precision(shape, axis, isa):
    x = np.random.default_rng(0).uniform(1, 2, shape).astype("float32")
    np.testing.assert_allclose(tf.reduce_sum(x, axis), x.sum(axis, "float64"), rtol=3e-7)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_extremes_find_a_nan_anywhere(dtype, isa):
    for length in (1, 7, 16, 67, 131):
        x = np.where(np.eye(length), np.nan, 1).astype(dtype)
        for reduce in (tf.reduce_max, tf.reduce_min):
            assert np.isnan([reduce(x, 0), reduce(x, 1)]).all()
        assert np.isnan(tf.nn.softmax(x)).all()
