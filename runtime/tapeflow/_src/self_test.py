"""A quick check of the kernels that this machine selects, against NumPy."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import tapeflow as tf
from tapeflow._native import selected_isa, thread_count


def _comparisons() -> Iterator[tuple[str, Any, Any]]:
    generator = np.random.default_rng(0)
    # Large enough for threads, and odd enough for every kind of edge.
    a, b = generator.uniform(-1, 1, (131, 301)), generator.uniform(-1, 1, (301, 67))
    for dtype in (tf.float32, tf.float64):
        x, w = tf.constant(a, dtype), tf.Variable(b, dtype=dtype)
        with tf.GradientTape() as tape:
            hidden = tf.tanh(x @ w)
        yield f"{dtype.name} matmul and tanh", hidden, np.tanh(a @ b)
        slope = a.T @ (1 - np.tanh(a @ b) ** 2)
        yield f"{dtype.name} gradient", tape.gradient(hidden, w), slope
        yield f"{dtype.name} sums", tf.reduce_sum(tf.exp(x), 0), np.exp(a).sum(0)
        yield f"{dtype.name} softmax", tf.nn.softmax(x) * np.exp(a).sum(1, keepdims=True), np.exp(a)


def main() -> int:
    print(f"tapeflow {tf.__version__}")
    print(f"instruction set: {selected_isa()}")
    print(f"threads: {thread_count()}")
    failed = [name for name, got, want in _comparisons() if not np.allclose(got, want, atol=1e-3)]
    if failed:
        print(f"self-test: FAILED ({', '.join(failed)}); try TAPEFLOW_ISA=baseline")
        return 1
    print("self-test: passed")
    return 0
