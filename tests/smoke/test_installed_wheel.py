"""What must work in every wheel. These need only NumPy and pytest, and suit an emulator's pace."""

import importlib.metadata
import importlib.resources
import os
import pickle
import platform
import subprocess
import sys

import numpy as np
import pytest

import tapeflow as tf
from tapeflow import _native


def test_version_agrees_with_the_metadata():
    assert tf.__version__ == importlib.metadata.version("tapeflow")


def test_type_information_is_shipped():
    package = importlib.resources.files("tapeflow")
    assert (package / "py.typed").is_file()
    assert "class Tensor" in (package / "_native.pyi").read_text(encoding="utf-8")


def test_self_test_passes_on_the_widest_instruction_set():
    environment = {name: value for name, value in os.environ.items() if name != "TAPEFLOW_ISA"}
    done = subprocess.run(
        [sys.executable, "-m", "tapeflow"], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stdout + done.stderr
    widest = [name for name in _native.supported_isas() if "_on_" not in name][-1]
    assert f"instruction set: {widest}\n" in done.stdout
    assert "self-test: passed" in done.stdout
    if platform.machine().lower() in ("aarch64", "arm64"):
        assert widest == "neon"


def test_a_classifier_learns():
    tf.random.set_seed(0)
    points = tf.random.normal([200, 2])
    labels = tf.cast(points[:, 0] * points[:, 1] > 0, tf.int64)
    hidden, output = tf.Variable(tf.random.normal([2, 16])), tf.Variable(tf.zeros([16, 2]))
    optimizer = tf.optimizers.Adam(0.05)
    for _ in range(100):
        with tf.GradientTape() as tape:
            logits = tf.nn.relu(points @ hidden) @ output
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        optimizer.apply(tape.gradient(loss, [hidden, output]), [hidden, output])
    assert np.mean(tf.argmax(logits, 1) == labels) > 0.95


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_vector_kernels_match_numpy(dtype):
    x = np.linspace(0.01, 20, 37 * 53, dtype=dtype).reshape(37, 53)
    close = {"rtol": 20 * np.finfo(dtype).eps}
    for op, reference in [
        (tf.exp, np.exp),
        (tf.math.log, np.log),
        (tf.tanh, np.tanh),
        (tf.sqrt, np.sqrt),
    ]:
        np.testing.assert_allclose(op(x), reference(x), **close)
    wide = x.astype("float64")
    np.testing.assert_allclose(
        tf.matmul(x, x, transpose_b=True), np.einsum("ik,jk", wide, wide), **close
    )
    np.testing.assert_allclose(tf.reduce_sum(x, 0), wide.sum(0), **close)
    np.testing.assert_array_equal(tf.reduce_max(x, 1), x.max(1))
    np.testing.assert_array_equal(tf.transpose(x), x.T)
    np.testing.assert_array_equal(
        tf.cast(x.astype("float32"), tf.float16), x.astype("float32").astype("float16")
    )


def test_convolution_and_pooling_have_gradients():
    def layer(image, filters):
        return tf.nn.avg_pool2d(tf.nn.conv2d(image, filters, 1, "SAME"), 2, 2, "VALID")

    generator = np.random.default_rng(0)
    tf.test.assert_gradients_close(
        layer, [generator.random((1, 4, 4, 2)), generator.random((2, 2, 2, 1))]
    )


def test_solvers():
    a = tf.constant([[4.0, 1.0], [1.0, 3.0]])
    np.testing.assert_allclose(a @ tf.linalg.inv(a), np.eye(2), atol=1e-6)
    np.testing.assert_allclose(tf.linalg.svd(a)[0], tf.linalg.eigvalsh(a)[::-1], rtol=1e-6)


def test_forward_mode():
    x = tf.constant(3.0)
    with tf.autodiff.ForwardAccumulator(x, tf.constant(1.0)) as accumulator:
        y = x * x
    assert accumulator.jvp(y) == 6


def test_native_errors_become_exceptions():
    with pytest.raises(tf.errors.InvalidArgumentError, match="inner sizes 3 and 2 differ"):
        tf.ones([2, 3]) @ tf.ones([2, 3])


def test_exchange_with_numpy_and_pickle():
    array = np.arange(6.0).reshape(2, 3)
    tensor = tf.experimental.dlpack.from_dlpack(array)
    assert np.shares_memory(np.from_dlpack(tensor), array)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(tf.Variable(tensor))), array)
