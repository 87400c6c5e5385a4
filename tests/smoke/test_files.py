"""Files, checkpoints and saved models, with nothing but the wheel's own dependencies."""

import importlib.metadata
import importlib.util

import pytest

import tapeflow as tf


class Scale(tf.Module):
    def __init__(self):
        super().__init__()
        self.factor = tf.Variable(2.0)

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def __call__(self, x):
        return x * self.factor


@pytest.fixture(params=["disk", "memory"])
def directory(request, tmp_path):
    if request.param == "disk":
        return str(tmp_path)
    pytest.importorskip("_ctypes", reason="fsspec needs a Python that was built with ctypes")
    return f"ram://{tmp_path.name}"


def test_files_and_safetensors(directory):
    tf.io.save_safetensors({"x": tf.constant([1.5], tf.bfloat16)}, f"{directory}/x")
    tf.io.gfile.copy(f"{directory}/x", f"{directory}/y")
    assert tf.io.gfile.listdir(directory) == ["x", "y"]
    assert tf.io.load_safetensors(f"{directory}/y")["x"].numpy() == [1.5]


def test_checkpoints(directory):
    model = Scale()
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(model), directory, max_to_keep=1)
    manager.save()
    model.factor.assign(0.0)
    manager.restore_or_initialize()
    assert model.factor == 2


def test_saved_models(directory):
    tf.saved_model.save(Scale(), directory)
    assert tf.saved_model.load(directory)([1.0, 2.0]).numpy().tolist() == [2, 4]


def test_the_onnx_extra_exports_or_is_named():
    assert "onnx" in importlib.metadata.metadata("tapeflow").get_all("Provides-Extra")
    if importlib.util.find_spec("onnx"):
        assert "Mul" in [node.op_type for node in tf.onnx.export(Scale()).graph.node]
    else:
        with pytest.raises(ImportError, match=r"tapeflow\[onnx\]"):
            tf.onnx.export(Scale())
