"""Each path of convolution and max pooling. Small integers make every sum exact."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest

import tapeflow as tf
from tapeflow._src.base.primitives import p
from tapeflow._src.passes.products import Action

ADD, MULTIPLY, AT_LEAST, AT_MOST = map(int, Action)


class Axis(NamedTuple):
    pixels: int
    size: int
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    def outputs(self):
        span = (self.size - 1) * self.dilation + 1
        return (self.pixels + self.before + self.after - span) // self.stride + 1

    def pairs(self, tap):
        """The outputs whose tap falls on the image, and those pixels."""
        pixels = np.arange(self.outputs()) * self.stride + tap * self.dilation - self.before
        inside = (pixels >= 0) & (pixels < self.pixels)
        return np.flatnonzero(inside), pixels[inside]


def padded(pixels, size=3, stride=1):
    return Axis(pixels, size, stride, 1, size // 2, size // 2)


# The batch, the axes, and then the channels, groups and features.
CONVOLUTIONS = {
    "padded": (3, [padded(9), padded(11)], 9, 1, 21),
    "in place": (2, [Axis(9, 2), Axis(8, 3)], 11, 1, 5),
    "one channel": (9, [padded(23), padded(25)], 1, 1, 13),
    "strided": (2, [padded(17, 7, 2), padded(20, 7, 2)], 3, 1, 17),
    "pointwise": (2, [Axis(7, 1), Axis(5, 1)], 19, 1, 67),
    "pointwise and strided": (1, [Axis(7, 1, 2), Axis(6, 1, 2)], 10, 1, 9),
    "deep": (1, [padded(5), padded(4)], 131, 1, 70),
    "blocks of rows": (2, [padded(19), padded(21)], 8, 1, 35),
    "dilated": (2, [Axis(9, 3, 1, 2, 2, 1), Axis(10, 2, 1, 3, 0, 3)], 8, 1, 9),
    "more padding than window": (1, [Axis(5, 2, 1, 1, 3, 2), Axis(6, 1, 1, 1, 1, 0)], 9, 1, 4),
    "vast dilation": (2, [Axis(4, 3, 1, 2**29, 2**29, 2**29), padded(5)], 8, 1, 3),
    "vast stride": (2, [padded(5), Axis(4, 3, 2**30, 1, 2**30, 1)], 2, 1, 3),
    "groups": (2, [padded(6), padded(7)], 27, 3, 15),
    "strided groups": (2, [padded(6, 3, 2), padded(7)], 4, 2, 6),
    "depthwise": (3, [padded(9), padded(10)], 21, 21, 21),
    "strided depthwise": (2, [padded(9, 3, 2), padded(6, 5, 2)], 5, 5, 5),
    "depthwise with copies": (2, [padded(5), padded(6)], 7, 7, 21),
    "depthwise 5 x 5": (1, [padded(6, 5), padded(19, 5)], 35, 35, 35),
    "depthwise 7 x 7": (2, [padded(3, 7), padded(8, 7)], 16, 16, 16),
    "depthwise that halves": (1, [Axis(9, 3, 2, 1, 0, 1), Axis(34, 3, 2, 1, 0, 1)], 18, 18, 18),
    "dilated depthwise": (2, [Axis(6, 2, 1, 2, 1, 1), Axis(21, 3, 2, 3, 4, 2)], 3, 3, 3),
    "vast depthwise": (
        1,
        [Axis(4, 3, 1, 2**29, 2**29, 2**29), Axis(4, 3, 2**30, 1, 2**30)],
        2,
        2,
        2,
    ),
    "long depthwise": (2, [padded(601)], 5, 5, 5),
    "depthwise in three axes": (2, [padded(3), Axis(4, 2), padded(9)], 6, 6, 6),
    "winograd": (1, [padded(8), padded(8)], 32, 1, 32),
    "ragged winograd": (3, [padded(7), padded(13)], 37, 1, 83),
    "deep winograd": (1, [padded(7), padded(7)], 530, 1, 33),
    "winograd without padding": (2, [Axis(11, 3), Axis(16, 3)], 33, 1, 130),
    "winograd with wide padding": (
        1,
        [Axis(5, 3, 1, 1, 4, 0), Axis(130, 3, 1, 1, 0, 3)],
        32,
        1,
        40,
    ),
    "one axis": (3, [padded(31, 5)], 9, 1, 10),
    "three axes": (2, [padded(4), Axis(5, 2), padded(6)], 8, 1, 11),
}
POOLS = {
    "halving": [Axis(8, 2, 2), Axis(9, 2, 2)],
    "overlapping": [padded(9, 3, 2), padded(12, 3, 2)],
    "dilated": [Axis(7, 2, 1, 2), Axis(9, 3, 1, 2, 1, 1)],
    "wider than the image": [padded(3, 9), padded(2, 9)],
    "three axes": [Axis(4, 2), padded(3), padded(5, 3, 2)],
}


def window_of(axes):
    return (False, *(number for axis in axes for number in axis[1:]))


def taps_of(axes):
    """Each tap, with indices of the outputs and of the pixels that it joins."""
    for tap in itertools.product(*(range(axis.size) for axis in axes)):
        outputs, pixels = zip(*map(Axis.pairs, axes, tap), strict=True)
        yield tap, (slice(None), *np.ix_(*outputs)), (slice(None), *np.ix_(*pixels))


def operands(name, dtype):
    batch, axes, channels, groups, width = CONVOLUTIONS[name]
    shapes = (
        (batch, *(axis.pixels for axis in axes), channels),
        (*(axis.size for axis in axes), channels // groups, width),
        (batch, *(axis.outputs() for axis in axes), width),
    )
    rng = np.random.default_rng(0)
    return [rng.integers(-3, 4, shape).astype(dtype) for shape in shapes]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_convolution_and_its_transposes(name, dtype, isa):
    _, axes, channels, groups, width = CONVOLUTIONS[name]
    images, filters, features = operands(name, dtype)
    to_images, to_filters, to_features = map(np.zeros_like, (images, filters, features))
    in_group = np.kron(np.eye(groups), np.ones((channels // groups, width // groups)))
    for tap, outputs, pixels in taps_of(axes):
        weights = np.tile(filters[tap], (groups, 1)) * in_group
        to_features[outputs] += images[pixels] @ weights
        to_images[pixels] += features[outputs] @ weights.T
        pairs = images[pixels].reshape(-1, channels).T @ features[outputs].reshape(-1, width)
        to_filters[tap] = (pairs * in_group).reshape(groups, -1, width).sum(0)
    window = window_of(axes)
    assert np.array_equal(p.convolve(images, filters, window), to_features)
    assert np.array_equal(p.convolve_to_images(features, filters, images.shape, window), to_images)
    assert np.array_equal(
        p.convolve_to_filters(features, images, filters.shape, window), to_filters
    )


@pytest.mark.parametrize("name", CONVOLUTIONS)
def test_a_fused_convolution_has_the_bits_of_separate_ops(name, isa):
    images, filters, residual = (x / 7 for x in operands(name, "float32"))
    window = window_of(CONVOLUTIONS[name][1])
    plain = p.convolve(images, filters, window)
    filters, limits = tf.constant(filters), [np.float32(0), np.float32(0.5)]
    for other in (residual, residual.reshape(-1, residual.shape[-1])[0], residual[:1, ..., :1]):
        added = p.fused_convolve([images, filters, other], (ADD, *window))
        assert np.array_equal(added, plain + other)
        steps = (MULTIPLY, ADD, AT_LEAST, AT_MOST)
        limited = p.fused_convolve([images, filters, other, residual, *limits], (*steps, *window))
        assert np.array_equal(limited, tf.minimum(p.relu(plain * other + residual), 0.5))


@pytest.mark.parametrize("name", ["ragged winograd", "depthwise", "dilated depthwise"])
@pytest.mark.parametrize("special", [np.inf, -np.inf, np.nan])
@pytest.mark.parametrize("spoiled", [0, 1])
def test_what_is_not_finite_comes_out_as_from_the_plain_sums(name, special, spoiled, isa):
    given = operands(name, "float32")[:2]
    given[spoiled].flat[given[spoiled].size // 3] = special
    window = window_of(CONVOLUTIONS[name][1])
    images, filters = (x.astype("float64") for x in given)
    if filters.shape[-2] == 1:
        pairs = [(images[..., [c]], filters[..., [c]]) for c in range(filters.shape[-1])]
    else:
        pairs = [(images, filters)]
    expected = np.concatenate([p.convolve(*pair, window) for pair in pairs], -1)
    assert not np.isfinite(expected).all()
    np.testing.assert_array_equal(p.convolve(*given, window), expected)


def test_winograd_is_as_exact_as_the_plain_sums_and_a_pixel_reaches_only_its_windows(isa):
    rng, window = np.random.default_rng(0), window_of([padded(14), padded(14)])
    images = rng.standard_normal((1, 14, 14, 256), np.float32)
    filters = rng.standard_normal((3, 3, 256, 64), np.float32)
    exact = p.convolve(images.astype(float), filters.astype(float), window).numpy()
    before = p.convolve(images, filters, window).numpy()
    assert np.abs(before - exact).max() < 1e-6 * np.abs(exact).max()
    images[0, 5, 6] = 1e30
    changed = (p.convolve(images, filters, window).numpy() != before).any(-1)
    assert changed[0, 4:7, 5:8].all()
    assert changed.sum() == 9


@pytest.mark.parametrize(
    "name",
    ["one channel", "blocks of rows", "strided", "depthwise", "ragged winograd", "deep winograd"],
)
def test_convolutions_do_not_depend_on_the_threads(name, set_threads):
    images, filters, features = (tf.constant(x / 7) for x in operands(name, "float32"))
    window, outcomes = window_of(CONVOLUTIONS[name][1]), set()
    for threads in (1, 2, 1, 2, 3, 7):  # From the third on, the filters are packed.
        set_threads(threads)
        results = (
            p.convolve(images, filters, window),
            p.convolve_to_images(features, filters, images.shape, window),
            p.convolve_to_filters(features, images, filters.shape, window),
        )
        outcomes.add(b"".join(each.numpy().tobytes() for each in results))
    assert len(outcomes) == 1


@pytest.mark.parametrize(("channels", "dtype"), [(1, "float32"), (35, "float32"), (11, "float64")])
@pytest.mark.parametrize("name", POOLS)
def test_max_pool_gives_its_gradient_to_the_first_maximum(name, channels, dtype, isa):
    axes, rng = POOLS[name], np.random.default_rng(0)
    values = np.array([-np.inf, -1, 0, 1, 2, np.nan], dtype)
    shape = (3, *(axis.pixels for axis in axes), channels)
    images = rng.choice(values, shape, p=[0.3, 0.2, 0.2, 0.2, 0.08, 0.02])
    pooled = np.full((3, *(axis.outputs() for axis in axes), channels), -np.inf, dtype)
    for _, outputs, pixels in taps_of(axes):
        pooled[outputs] = np.maximum(pooled[outputs], images[pixels])
    upstream = rng.integers(1, 9, pooled.shape).astype(dtype)
    unspent, gradient = upstream.copy(), np.zeros_like(images)
    for _, outputs, pixels in taps_of(axes):
        share = unspent[outputs] * ((images[pixels] == pooled[outputs]) | np.isnan(images[pixels]))
        gradient[pixels] += share
        unspent[outputs] -= share
    np.testing.assert_array_equal(p.max_pool(images, window_of(axes)), pooled)
    np.testing.assert_array_equal(p.max_pool_gradient(upstream, images, window_of(axes)), gradient)


@pytest.mark.parametrize("addend_shape", [(1,), (3, 150, 1)])
def test_one_long_filter_is_summed_in_parts(addend_shape, isa):
    """Term by term, the error is twice the bound. Chains of audio filters magnify it."""
    random = np.random.default_rng(0)
    shapes = (3, 300, 1), (255, 1, 1), addend_shape
    sound, taps, addend = (random.uniform(0, 1, shape).astype("f4") for shape in shapes)
    padded = np.pad(sound[..., 0].astype("f8"), [(0, 0), (126, 127)])
    exact = np.lib.stride_tricks.sliding_window_view(padded, 255, 1)[:, ::2] @ taps[:, 0]

    def layer(sound):
        return tf.nn.relu(tf.nn.conv1d(sound, taps, 2, "SAME") + (addend - 50))

    np.testing.assert_allclose(tf.nn.conv1d(sound, taps, 2, "SAME"), exact, 3e-7)
    np.testing.assert_array_equal(tf.function(layer)(sound), layer(sound))
