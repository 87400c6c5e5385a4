"""Every result recorded from TensorFlow, computed on a device other than CPU:0."""

import pytest
from conformance import run
from test_conformance import CASES, RECORDED

import tapeflow as tf

# Only a tensor on CPU:0 exposes its memory.
NAMES = [name for name in CASES if name != "interop_buffer_protocol"]


def failures_on(device):
    found = {}
    for name in NAMES:
        with tf.device(device):
            outcome, detail = run.evaluate(tf, CASES[name])
        if verdict := run.judge(RECORDED[name], outcome, CASES[name].exact):
            found[name] = verdict, detail
    return found


def test_on_a_second_cpu():
    assert failures_on("CPU:1") == {}


@pytest.mark.cluster
def test_on_a_worker(workers):
    failures = failures_on(workers[0])
    _, why = failures.pop("image_mistakes")  # It reads a file, which no worker may.
    assert "tf.io.read_file cannot be saved or sent to a worker" in why
    assert failures == {}
