"""Tests that need TensorFlow, PyTorch and JAX."""

import json
from pathlib import Path

import numpy as np
import pytest
from training_programs import SETTINGS, train

import tapeflow as tf
from tapeflow.experimental.dlpack import from_dlpack

pytestmark = pytest.mark.peer

DTYPES = ["bool", "uint8", "int8", "int16", "int32", "float16", "bfloat16", "float32"]
SHAPES = [(), (0, 3), (2, 3)]


def sample(shape, dtype):
    return tf.cast(np.arange(np.prod(shape)).reshape(shape), dtype)


def assert_same(a, b):
    assert (a.dtype, a.shape) == (b.dtype, b.shape)
    assert tf.reduce_all(a == b)


@pytest.mark.parametrize("dtype", [*DTYPES, "int64", "float64"])
@pytest.mark.parametrize("shape", SHAPES)
def test_round_trip_through_pytorch(shape, dtype):
    import torch

    x = sample(shape, dtype)
    theirs = torch.from_dlpack(x)
    assert (theirs.dtype, theirs.shape) == (getattr(torch, dtype), shape)
    assert_same(from_dlpack(theirs), x)
    assert_same(from_dlpack(theirs.t()), tf.transpose(x))
    assert (
        not x.numpy().size or torch.from_dlpack(from_dlpack(theirs)).data_ptr() == theirs.data_ptr()
    )


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES)
def test_round_trip_through_jax(shape, dtype):
    import jax

    x = sample(shape, dtype)
    theirs = jax.dlpack.from_dlpack(x)
    assert (theirs.dtype.name, theirs.shape) == (dtype, shape)
    assert_same(from_dlpack(theirs), x)


def test_the_recorded_weights_are_those_of_keras():
    import tensorflow

    recorded = json.loads((Path(__file__).parent / "samples" / "keras_weights.json").read_text())
    np.testing.assert_allclose(
        [train(tensorflow, *run) for run in SETTINGS], recorded, rtol=1e-4, atol=1e-5
    )
