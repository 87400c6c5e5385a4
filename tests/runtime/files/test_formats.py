"""What users have stored must load for ever, so the files in samples/ are never changed.

A new version of a format gets a new sample beside the old.
"""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from files import models

import tapeflow as tf
from tapeflow._src.base import dtypes, primitives
from tapeflow._src.io.fields import Malformed
from tapeflow._src.plain.reader import MOST_NESTED, STORED_PRIMITIVES, Reader
from tapeflow._src.saving import checkpoint, saved_model

SAMPLES = Path(__file__).parent / "samples"
DOCS = Path(__file__).parents[3] / "docs"


def assert_as_recorded(model):
    recorded = json.loads((SAMPLES / "observations-1.json").read_bytes())
    for got, wanted in zip(models.observations(model), recorded, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-4, atol=1e-6)


def test_the_sample_model_loads():
    model = tf.saved_model.load(SAMPLES / "model-1")
    assert sorted(model.signatures["run"](words=models.WORDS)) == ["all", "last"]
    assert_as_recorded(model)


def test_the_sample_checkpoint_restores():
    model = models.Model()
    manager = tf.train.CheckpointManager(models.checkpoint_of(model), SAMPLES / "checkpoint-1", 1)
    assert manager.checkpoints == [manager.restore_or_initialize()]
    drawn = tf.random.uniform([3])
    tf.random.set_seed(5)
    np.testing.assert_array_equal(drawn, tf.random.uniform([3]))
    assert_as_recorded(model)


@pytest.mark.parametrize("version", [1, 2])
def test_an_optimizer_goes_on_from_each_version(version, caplog):
    """Version 1 has float16 slots, no flags, a zero for the schedule, and no plain objects."""
    odds, expected = models.Odds(rate=0.125), models.trained_odds()
    status = tf.train.Checkpoint(odds).restore(SAMPLES / f"odds-{version}" / "ckpt")
    for model in (odds, expected):
        model.train()
        model.optimizer.finalize_variable_values(model.trainable_variables)
    assert odds.half.numpy().tolist() == expected.half.numpy().tolist() == [0.78125, -1.890625]
    assert odds.bounded.numpy() == expected.bounded.numpy()
    if version == 1:
        assert "keep their values: plain/count" in caplog.text
    else:
        status.assert_consumed()
        assert (int(odds.plain.count), odds.tables["ids"].numpy().tolist()) == (3, [4, 5])


@pytest.mark.parametrize("version", [1, 2])
def test_a_saved_training_step_goes_on_from_each_version(version):
    loaded = tf.saved_model.load(SAMPLES / f"odds-{version}")
    loaded.train()
    assert loaded.half.numpy().tolist() == [0.6875, -1.84375]
    if version > 1:
        assert float(loaded.bounded.constraint(0.0)) == 0.75
        assert (int(loaded.plain.count), loaded.tables["ids"].numpy().tolist()) == (3, [4, 5])


def test_the_present_versions_have_samples():
    for path, module in (("ckpt.index", checkpoint), ("saved_model.json", saved_model)):
        sample = SAMPLES / f"odds-{module.FORMAT.version}" / path
        assert json.loads(sample.read_bytes())["version"] == module.FORMAT.version


def test_stored_primitives_keep_their_signatures():
    """Saved models name primitives, and give their operands and attributes by position."""
    lines = (SAMPLES / "primitives.txt").read_text(encoding="utf-8").splitlines()
    present = {
        f"{name}({', '.join(each.operands)}; {', '.join(each.attributes)})".replace("; )", ")")
        for name, each in STORED_PRIMITIVES.items()
    }
    assert not set(lines) - present, "saved models use these; add a new primitive instead"
    assert not present - set(lines), "add these to samples/primitives.txt: they are now for ever"


def test_numbers_in_attributes_keep_their_meanings():
    assert [dtype.name for dtype in dtypes.BY_CODE[:17]] == [
        *("bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
        *("float16", "bfloat16", "float32", "float64", "variant", "string"),
        *("complex64", "complex128"),
    ]
    assert (primitives.FAIL, primitives.SKIP_NEGATIVE, primitives.SKIP) == (0, 1, 2)


def graphs_that_call(count, calls_each):
    def calls(callee):
        node = {"op": "call", "name": "", "inputs": [], "attributes": [], "outputs": []}
        return [node | {"graphs": [callee]}] * calls_each if callee >= 0 else []

    return [{"name": "f", "inputs": [], "nodes": calls(i - 1), "outputs": []} for i in range(count)]


def test_limits_of_graphs():
    assert len(Reader([], []).read(graphs_that_call(MOST_NESTED, 1))) == MOST_NESTED
    with pytest.raises(Malformed, match="nested at most"):
        Reader([], []).read(graphs_that_call(MOST_NESTED + 1, 1))
    with pytest.raises(Malformed, match="at most 10,000,000 nodes"):
        Reader([], []).read(graphs_that_call(100, 2))
    with pytest.raises(Malformed, match="there is no graph 0"):
        Reader([], []).read(graphs_that_call(2, 1)[1:])


@pytest.mark.parametrize("page", ["files.md", "saving.md", "onnx.md"])
def test_the_python_in_the_docs_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = (DOCS / page).read_text(encoding="utf-8")
    script = tmp_path / "page.py"  # Control flow is converted only in a file.
    script.write_text("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), "utf-8")
    assert "tf" in runpy.run_path(str(script))
