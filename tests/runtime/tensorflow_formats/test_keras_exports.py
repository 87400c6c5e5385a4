"""What the real Keras exports, of each layer and each family of applications.

Exporting takes minutes. TAPEFLOW_KERAS_EXPORTS may name a folder in which to keep the models.
"""

import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path

import keras_exports
import numpy as np
import pytest

import tapeflow as tf

pytestmark = pytest.mark.peer

TOLERANCE = 1e-3  # Of the largest value, as deep networks add up the rounding of float32.


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = Path(os.environ.get("TAPEFLOW_KERAS_EXPORTS") or tmp_path_factory.mktemp("keras"))
    if keras_exports.missing(root):
        if not importlib.util.find_spec("tensorflow"):
            pytest.skip("exporting needs TensorFlow")
        environment = os.environ | {"KERAS_BACKEND": "tensorflow"}
        subprocess.run([sys.executable, keras_exports.__file__, root], env=environment, check=True)
    return root


def test_each_layer_and_application_is_exported_or_has_a_reason(folder):
    known = {key.rpartition("-")[0] for key in keras_exports.EXPORTS} | {
        *keras_exports.NOT_EXPORTED
    }
    built_ins = json.loads((folder / "built_ins.json").read_text())
    assert [names for names in built_ins if known.isdisjoint(names)] == []


@pytest.mark.parametrize("key", keras_exports.EXPORTS)
def test_the_loaded_model_gives_tensorflows_answers(key, folder):
    failure = folder / key / "failure.txt"
    assert not failure.exists(), failure.read_text("utf-8")
    with np.load(folder / key / "call.npz") as arrays:
        inputs, answers = ({k: arrays[k] for k in arrays if k[0] == side} for side in "xy")
    serve = tf.saved_model.load(folder / key / "model").signatures["serving_default"]
    results = serve(**{name: tf.constant(x) for name, x in inputs.items()})
    assert results.keys() == answers.keys()
    for name, want in answers.items():
        most = TOLERANCE * np.abs(want).max() if want.dtype.kind == "f" else 0
        np.testing.assert_allclose(results[name].numpy(), want, 0, most, False, strict=True)
