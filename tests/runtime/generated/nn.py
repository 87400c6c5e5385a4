"""Activations, losses, convolutions, pooling and random draws."""

import numpy as np
from scipy import special

from generated.drawing import FLOATS, WIDE, Case, call, generator

# TensorFlow holds the constants of leaky_relu and gelu in float32.
ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "relu6": lambda x: np.clip(x, 0, 6),
    "leaky_relu": lambda x: np.where(x > 0, x, float(np.float32(0.2)) * x),
    "elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "selu": lambda x: 1.0507009873554805 * np.where(x < 0, 1.6732632423543772 * np.expm1(x), x),
    "gelu": lambda x: x * special.erfc(x * -float(np.float32(0.5**0.5))) / 2,
    "silu": lambda x: x * special.expit(x),
    "softsign": lambda x: x / (1 + abs(x)),
    "l2_loss": lambda x: np.sum(x * x) / 2,
}


@generator
def activation(draw):
    name = draw.pick(list(ACTIVATIONS))
    return call(
        f"nn.{name}", [draw.array(draw.shape(), draw.dtype(WIDE), -8, 8)], ACTIVATIONS[name]
    )


@generator
def softmax(draw):
    name, x = (
        draw.pick(["softmax", "log_softmax"]),
        draw.array(draw.shape(1, least=1), draw.dtype(FLOATS)),
    )
    axis = draw.axis(x.shape)
    return call(
        f"nn.{name}",
        [x],
        lambda x: getattr(special, name)(x.astype(float), axis).astype(x.dtype),
        axis,
    )


@generator
def cross_entropy(draw):
    logits = draw.array(draw.shape(1, 3, least=1), draw.pick(WIDE))
    kind = draw.pick(["sparse_softmax", "softmax", "sigmoid"])
    labels = draw.array(logits.shape, logits.dtype.name, 0, 1)
    if kind == "sparse_softmax":
        labels = draw.indices(logits.shape[:-1], logits.shape[-1])
    elif kind == "softmax":
        labels = special.softmax(labels, -1)

    def expected(labels, x):
        if kind == "sigmoid":
            return np.logaddexp(x, 0) - x * labels
        weights = labels if kind == "softmax" else np.eye(x.shape[-1], dtype=x.dtype)[labels]
        return -np.sum(weights * special.log_softmax(x, -1), -1)

    return call(f"nn.{kind}_cross_entropy_with_logits", [labels, logits], expected)


@generator
def moments(draw):
    x, keepdims = draw.array(draw.shape(1, least=1), draw.dtype(WIDE)), draw.chance()
    axes = tuple(draw.axes(x.shape))
    return call(
        "nn.moments",
        [x],
        lambda x: (x.mean(axes, keepdims=keepdims), x.var(axes, keepdims=keepdims)),
        list(axes),
        keepdims=keepdims,
    )


def patches(x, sizes, strides, dilations, padding, fill):
    """[batch, outputs..., channels, window...]"""
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(sizes, dilations, strict=True)]
    pads = [(0, 0)] * x.ndim
    for i, (span, stride) in enumerate(
        zip(spans, strides, strict=True) if padding == "SAME" else (), 1
    ):
        total = max(0, (-(-x.shape[i] // stride) - 1) * stride + span - x.shape[i])
        pads[i] = (total // 2, total - total // 2)
    view = np.lib.stride_tricks.sliding_window_view(
        np.pad(x, pads, constant_values=fill), spans, range(1, x.ndim - 1)
    )
    return view[tuple(slice(None, None, step) for step in (1, *strides, 1, *dilations))]


def window(draw, spatial, channels):
    sizes, steps = ([draw.integer(1, 3) for _ in range(spatial)] for _ in range(2))
    strides, dilations = (steps, [1] * spatial)[:: draw.pick([1, -1])]
    lengths = [
        (size - 1) * dilation + draw.pick([1, 2, 3, 6])
        for size, dilation in zip(sizes, dilations, strict=True)
    ]
    x = draw.array((draw.pick([1, 2, 3]), *lengths, channels), draw.pick(WIDE), -1, 1)
    return x, sizes, strides, dilations, draw.pick(["SAME", "VALID"])


@generator
def convolution(draw):
    spatial, channels = draw.pick([1, 2, 2, 3]), draw.size(1)
    x, sizes, strides, dilations, padding = window(draw, spatial, channels)
    filters = draw.array((*sizes, channels, draw.size(1)), x.dtype.name, -1, 1)
    dilations = [1] * 3 if spatial == 3 else dilations

    def expected(x, filters):
        return np.tensordot(
            patches(x, sizes, strides, dilations, padding, 0),
            np.moveaxis(filters, -2, 0),
            spatial + 1,
        )

    return call(
        f"nn.conv{spatial}d",
        [x, filters],
        expected,
        [1, *strides, 1],
        padding,
        dilations=[1, *dilations, 1],
    )


@generator
def depthwise_convolution(draw):
    channels = draw.size(1)
    x, sizes, strides, _, padding = window(draw, 2, channels)
    strides = [strides[0]] * 2
    filters = draw.array((*sizes, channels, draw.integer(1, 3)), x.dtype.name, -1, 1)

    def expected(x, filters):
        each = np.einsum(
            "nyxchw,hwcm->nyxcm", patches(x, sizes, strides, [1, 1], padding, 0), filters
        )
        return each.reshape(*each.shape[:3], -1)

    return call("nn.depthwise_conv2d", [x, filters], expected, [1, *strides, 1], padding)


@generator
def transposed_convolution(draw):
    image, sizes, strides, _, padding = window(draw, 2, 2)
    filters = draw.array((*sizes, 2, 3), image.dtype.name, -1, 1)
    reach = [1, 1] if padding == "SAME" else sizes
    lengths = [(image.shape[i + 1] - reach[i]) // max(1, strides[i]) + 1 for i in range(2)]
    features = draw.array((len(image), *lengths, 3), image.dtype.name, -1, 1)

    def expected(features, filters):
        places = patches(
            np.arange(image.size).reshape(image.shape), sizes, strides, [1, 1], padding, -1
        )
        result = np.zeros(image.size + 1, image.dtype)
        np.add.at(result, places, np.einsum("nyxf,hwcf->nyxchw", features, filters))
        return result[:-1].reshape(image.shape)

    return call("nn.conv2d_transpose", [features, filters], expected, image.shape, strides, padding)


@generator
def pooling(draw):
    name, spatial = draw.pick(["max", "avg"]), draw.pick([1, 2, 2])
    x, sizes, strides, _, padding = window(draw, spatial, draw.size(1))

    def expected(x):
        reduce = np.nanmax if name == "max" else np.nanmean
        return reduce(
            patches(x, sizes, strides, [1] * spatial, padding, np.nan), tuple(range(-spatial, 0))
        )

    return call(f"nn.{name}_pool", [x], expected, sizes, strides, padding)


@generator
def seeded_draws(draw):
    """NumPy has no answer, but TensorFlow's numbers must come out."""
    name, shape, dtype = (
        draw.pick(["uniform", "normal", "truncated_normal"]),
        draw.shape(1, 2),
        draw.pick(FLOATS),
    )
    seed, op_seed, source = (
        draw.integer(0, 99),
        draw.pick([None, 5]),
        draw.pick(["global", "stateless", "generator"]),
    )

    def run(tf):
        tf.random.set_seed(seed)
        if source == "stateless":
            key = tf.random.fold_in(tf.random.split([seed, -3], 2)[1], 4)
            return getattr(tf.random, f"stateless_{name}")(
                shape, key, dtype=dtype
            ), tf.random.stateless_uniform(shape, key, -5, 9, tf.int64)
        owner = tf.random if source == "global" else tf.random.Generator.from_seed(seed).split(2)[1]
        extra = {"seed": op_seed} if source == "global" else {}
        draws = [getattr(owner, name)(shape, dtype=dtype, **extra) for _ in range(2)]
        return (
            *draws,
            owner.uniform(shape, -3, 100, tf.int32, **extra),
            tf.nn.dropout(tf.ones([9]), 0.3),
        )

    return Case(f"{source} {name} {shape} {dtype} {seed} {op_seed}", run, [], None)
