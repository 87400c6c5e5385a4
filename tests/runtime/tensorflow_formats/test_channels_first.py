"""On a CPU, TensorFlow runs few ops with the channels first, so they are checked by transposing."""

import numpy as np
import pytest
from comparing import difference

import tapeflow as tf

X = np.random.default_rng(0).standard_normal((2, 7, 6, 4), np.float32)
POOLED, KERNEL = X[:, :4, :3], X[:, :2, :4]
WINDOW = {"strides": [1, 2, 2, 1], "padding": "SAME"}
POOL = {"ksize": [1, 3, 2, 1], **WINDOW}
BY_INPUT = {"input_sizes": X.shape, "filter": KERNEL, "out_backprop": POOLED, **WINDOW}
CALLS = {
    "Conv2D": {"input": X, "filter": KERNEL, "dilations": [1, 2, 1, 1], **WINDOW},
    "Conv2DBackpropInput": BY_INPUT,
    "DepthwiseConv2dNative": {"input": X, "filter": KERNEL, **WINDOW},
    "DepthwiseConv2dNativeBackpropInput": BY_INPUT | {"filter": KERNEL[..., :1]},
    "MaxPool": {"input": X, **POOL},
    "MaxPoolGrad": {"orig_input": X, "orig_output": POOLED, "grad": POOLED, **POOL},
    "MaxPoolGradGrad": {"orig_input": X, "orig_output": POOLED, "grad": X, **POOL},
    "AvgPool": {"value": X, **POOL},
    "AvgPoolGrad": {"orig_input_shape": X.shape, "grad": POOLED, **POOL},
    "SpaceToDepth": {"input": X[:, 1:], "block_size": 2},
    "DepthToSpace": {"input": X, "block_size": 2},
}


def channels_first(name, value):
    if isinstance(value, (list, tuple)):
        return [value[axis] for axis in (0, 3, 1, 2)]
    is_batch = isinstance(value, np.ndarray) and name != "filter"
    return value.transpose(0, 3, 1, 2) if is_batch else value


@pytest.mark.parametrize("name", CALLS)
def test_the_result_is_that_of_channels_last(name):
    op, arguments = getattr(tf.raw_ops, name), CALLS[name]
    moved = {key: channels_first(key, value) for key, value in arguments.items()}
    got, want = op(**moved, data_format="NCHW").numpy(), op(**arguments).numpy()
    assert difference([got], [channels_first("result", want)]) is None
