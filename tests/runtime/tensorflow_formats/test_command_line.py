"""`python -m tapeflow`."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tensorflow_samples import writing as w
from tensorflow_samples.data import floats

import tapeflow as tf
from tapeflow._src.command_line import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main(list(map(str, words))), "".join(capsys.readouterr()))


def test_show_prints_sizes_and_signatures(samples):
    words = [sys.executable, "-m", "tapeflow", "show", samples / "OldVariables"]
    assert subprocess.check_output(words, text=True).splitlines()[1:] == [
        "variables: 3, with 203 elements in 812 bytes",
        "signature rows",
        "  input  the ids: int32[?]",
        "  output count: int32[]",
        "  output rows: float32[?, 2]",
    ]


def test_the_page_of_ops_is_current(command):
    page = Path(__file__).parents[3] / "docs/tensorflow-ops.md"
    assert command("ops") == (0, page.read_text("utf-8")), f"python -m tapeflow ops > {page}"


def test_with_no_command_it_tests_the_installation(command):
    status, text = command()
    assert (status, text.splitlines()[-1]) == (0, "self-test: passed")


def test_show_lists_missing_ops(command, samples):
    status, text = command("show", samples / "Unwelcome/used")
    assert (status, text.splitlines()[-1]) == (1, "  missing ops: Fact, PyFunc, WriteFile")


def test_run_takes_and_writes_arrays_for_either_format(command, samples):
    model, images = tf.saved_model.load(samples / "Keras3"), floats(2, 8, 8, 2)
    tf.saved_model.save(model, "ours")
    np.save("a=b.npy", images.astype(np.float64))
    for path, given in ((samples / "Keras3", "a=b.npy"), ("ours", "images=a=b.npy")):
        assert "input  images: float32[?, 8, 8, 2]" in command("show", path)[1]
        assert command("run", path, given)[0] == 0
        np.testing.assert_array_equal(np.load("outputs/output_0.npy"), model.serve(images))


def test_run_takes_and_writes_text(command, samples):
    np.save("x.npy", np.array("café"))
    assert command("run", samples / "Unwelcome/unused", "x.npy", "-o", "a/b")[0] == 0
    assert np.load("a/b/output_0.npy") == "cafécafé".encode()


def test_a_strangers_names_reach_neither_other_files_nor_the_terminal(command, tmp_path):
    ends = [w.node(name, "Neg", "c") for name in ("../up", "__/UP", "\x1b[2J")]
    (tmp_path / "graph.pb").write_bytes(w.graph(w.constant("c", [1]), *ends))
    assert "\x1b" not in command("show", "graph.pb")[1] + command("run", "graph.pb")[1]
    written = sorted(str(x.relative_to(tmp_path / "outputs")) for x in tmp_path.rglob("*.npy"))
    assert written == ["__2J.npy", "___UP_1.npy", "___up.npy"]


@pytest.mark.parametrize(
    ("words", "reason"),
    [
        ([], "are 'images'; it got none"),
        (["other=output_0.npy"], "are 'images'; it got 'other'"),
        (["gone.npy"], "No such file"),
        (["pickled.npy"], "no .npy file of numbers or text"),
        (["small.npy"], "must be float32[?, 8, 8, 2]"),
        (["-s", "predict"], "the model has serve, train, serving_default"),
        (["output_0.npy", "-o", "."], "is an input"),
    ],
)
def test_a_mistake_gets_one_line(words, reason, command, samples):
    np.save("output_0.npy", floats(1, 8, 8, 2))
    np.save("small.npy", floats(1))
    np.save("pickled.npy", np.array([None]))
    status, text = command("run", samples / "Keras3", *words)
    assert (status, len(text.splitlines())) == (1, 1)
    assert reason in text
