"""Programs that use TensorFlow's files give what they gave under TensorFlow."""

import numpy as np
import pytest
from comparing import difference
from tensorflow_samples import SAMPLES, answers_of

import tapeflow as tf


@pytest.mark.parametrize("name", [name for name, each in SAMPLES.items() if hasattr(each, "use")])
def test_the_answers_are_tensorflows(name, samples):
    with np.load(samples / f"{name}.npz") as recorded:
        want = list(recorded.values())
    assert difference(answers_of(tf, SAMPLES[name], samples / name), want) is None
