"""A model that TensorFlow saved is an ordinary one."""

import gc
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnxruntime
import pytest
from tensorflow_samples import SAMPLES, answers_of
from tensorflow_samples import writing as w
from tensorflow_samples.data import floats

import tapeflow as tf

IMAGES = floats(3, 8, 8, 2)


def test_a_function_is_traced_only_when_it_is_first_called(samples):
    signature = tf.saved_model.load(samples / "Keras3").signatures["serving_default"]
    assert signature.structured_input_signature[1]["images"].shape == [None, 8, 8, 2]
    assert "_graph" not in vars(signature)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda n: signature(images=IMAGES[:n])["output_0"], range(4)))
    assert [each.shape for each in results] == [(n, 3) for n in range(4)]


@pytest.mark.parametrize("set_collector", [gc.disable, gc.enable])
def test_the_garbage_collector_is_left_as_it_was(samples, set_collector):
    set_collector()
    try:
        tf.saved_model.load(samples / "Keras3").signatures["serving_default"](images=IMAGES)
        assert gc.isenabled() == (set_collector is gc.enable)
    finally:
        gc.enable()


def test_it_needs_its_files_only_while_it_loads(samples, tmp_path):
    model = tf.saved_model.load(shutil.copytree(samples / "Keras2", tmp_path / "model"))
    shutil.rmtree(tmp_path / "model")
    assert model(IMAGES).shape == (3, 3)


def test_a_function_keeps_its_input_signature(samples):
    serve = tf.saved_model.load(samples / "Keras3").serve
    assert serve.input_signature == (tf.TensorSpec([None, 8, 8, 2], name="images"),)
    assert serve.get_concrete_function().structured_outputs.shape == [None, 3]


def test_our_model_in_the_same_directory_comes_first(samples, tmp_path, caplog):
    directory = shutil.copytree(samples / "Objects", tmp_path / "model")
    tf.saved_model.save(tf.Module(), directory)
    assert not tf.saved_model.load(directory).signatures
    assert not caplog.text
    os.utime(directory / "saved_model.json", (0, 0))
    tf.saved_model.load(directory)
    assert "newer model of TensorFlow's" in caplog.text
    assert tf.saved_model.load(directory / "saved_model.pb").signatures


def test_an_asset_has_its_path(samples):
    path = tf.saved_model.load(samples / "Tables").file.asset_path.numpy()
    assert (samples / "Tables/assets/words.txt").samefile(path.decode())


def test_wrong_inputs_are_named(samples):
    model = tf.saved_model.load(samples / "Objects")
    odd = model.signatures["odd"]
    assert odd(**{"b/c": [3.0], "A-1": [1.0]})["x:y"] == odd(b_c=[3.0], A_1=[1.0])["x:y"] == 2
    with pytest.raises(TypeError, match="are 'A-1', 'b/c'; it got 'x'"):
        odd(x=[1.0])
    with pytest.raises(TypeError, match=r"`x` must be float32\[\?\]"):
        model.signatures["one"](x=[[1.0]])
    with pytest.raises(ValueError, match="was not saved for"):
        model.nested({"list": []})


def test_its_assertions_hold(samples):
    with pytest.raises(tf.errors.InvalidArgumentError, match="no such branch"):
        tf.saved_model.load(samples / "ControlFlow").others(floats(1, 2), -1)


def test_our_gradient_of_its_loops_is_the_one_that_tensorflow_saved(samples):
    model, rows = tf.saved_model.load(samples / "ControlFlow"), tf.constant(floats(4, 2))

    def gradient():
        with tf.GradientTape() as tape:
            loss = model.recurrent(rows)
        return tape.gradient(loss, model.weight)

    for found in (gradient(), tf.function(gradient)()):
        np.testing.assert_allclose(found, model.gradients(rows)[1], rtol=1e-4)


def test_a_custom_gradient_is_traced_only_when_a_gradient_may_be_wanted(samples):
    model, rows = tf.saved_model.load(samples / "ControlFlow"), tf.constant(floats(4, 2))
    function = model.rounded.get_concrete_function(rows)
    plain = [function(rows) for _ in range(2)]
    assert "_graph" not in vars(function)

    def gradient():
        with tf.GradientTape() as tape:
            value = function(rows)
        return value, tape.gradient(value, model.weight)

    x = rows @ model.weight
    for value, found in (gradient(), tf.function(gradient)()):
        np.testing.assert_array_equal(value, plain[1])
        np.testing.assert_allclose(found, tf.matmul(rows, 2 * tf.cos(x) * x, True), rtol=1e-5)


def test_the_variables_of_tensorflow_1_can_be_trained(samples):
    model = tf.saved_model.load(samples / "OldVariables")
    names = [each.name for each in model.trainable_variables]
    assert sorted(names) == ["dense/bias:0", *(f"embedding/part_{i}:0" for i in range(3))]
    with tf.GradientTape() as tape:
        rows = model.signatures["rows"](np.int32([1, 2]))["rows"]
    bias = model.trainable_variables[names.index("dense/bias:0")]
    assert tape.gradient(rows, bias).numpy().tolist() == [14, 14]


def test_tags_choose_a_graph(samples):
    path = samples / "OldVariables"
    assert list(tf.saved_model.load(path, ["cpu", "train"]).signatures) == ["other"]
    with pytest.raises(ValueError, match=r"pass tags=\['serve'\] or \['cpu', 'train'\]"):
        tf.saved_model.load(path, "train")


def test_a_frozen_graph_goes_from_its_placeholders_to_its_last_nodes(samples):
    graph = tf.saved_model.load(samples / "Frozen/frozen.pb")
    results = graph.signatures["serving_default"](**{"net/input": floats(2, 3)})
    np.testing.assert_array_equal(
        results["scores"], graph.prune("net/input", "scores")(floats(2, 3))
    )
    with pytest.raises(ValueError, match="no tensor named 'score'"):
        graph.prune("net/input", "score")
    with pytest.raises(ValueError, match="'net/input' is needed"):
        graph.prune([], "scores")


def test_an_op_that_needs_a_rank_gets_it_from_the_inputs(tmp_path):
    nodes = w.node("x", "Placeholder", dtype=(6, w.FLOAT)), w.node("y", "MatrixDiag", "x")
    (tmp_path / "g.pb").write_bytes(w.graph(*nodes))
    function = tf.saved_model.load(tmp_path / "g.pb").prune("x", "y")
    for x in map(tf.constant, (floats(2), floats(3), floats(3), floats(2, 3))):
        np.testing.assert_array_equal(function(x), tf.linalg.diag(x))


def test_a_graph_that_was_not_frozen_gives_no_zeros_for_its_weights(tmp_path):
    weights = w.node("w", "VariableV2", dtype=(6, w.FLOAT), shape=(7, w.shape(2)))
    (tmp_path / "g.pb").write_bytes(w.graph(weights, w.node("y", "Neg", "w")))
    for fetched in ("w", "y"):
        with pytest.raises(tf.errors.FailedPreconditionError, match="'w' has no value"):
            tf.saved_model.load(tmp_path / "g.pb").prune([], fetched)()


@pytest.mark.parametrize("name", ["Keras2", "Keras3", "ControlFlow", "OldControlFlow", "Tables"])
def test_it_can_be_saved_in_our_format(name, samples, tmp_path):
    tf.saved_model.save(tf.saved_model.load(samples / name), tmp_path)
    ours, theirs = (answers_of(tf, SAMPLES[name], path) for path in (tmp_path, samples / name))
    for got, want in zip(ours, theirs, strict=True):
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("name", ["Keras2", "Keras3"])
def test_it_can_be_exported_to_onnx(name, samples, tmp_path):
    signature = tf.saved_model.load(samples / name).signatures["serving_default"]
    tf.onnx.export(signature, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (got,) = session.run(None, {session.get_inputs()[0].name: IMAGES})
    np.testing.assert_allclose(got, *signature(IMAGES).values(), atol=1e-5)


_PEAK = """
import re, sys, pathlib, tapeflow as tf
def peak():
    status = pathlib.Path("/proc/self/status").read_text()
    return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", status)[1])
tf.saved_model.load(sys.argv[1]).signatures
before = peak()
model = tf.saved_model.load(sys.argv[2])
total = model.signatures["serving_default"]()["last"]
print(peak() - before, float(total))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
@pytest.mark.parametrize("is_frozen", [False, True])
def test_weights_are_in_memory_once(is_frozen, samples, tmp_path):
    weights, last = np.ones(12_000_000, np.float32), w.node("last", "Size", "weights")
    if is_frozen:
        (path := tmp_path / "frozen.pb").write_bytes(w.graph(w.constant("weights", weights), last))
    else:
        (tmp_path / "variables").mkdir()
        weights.tofile(tmp_path / "variables/variables.data-00000-of-00001")
        entries = w.HEADER | {b"weights": w.entry(weights)}
        (tmp_path / "variables/variables.index").write_bytes(w.index(entries))
        nodes = [
            w.node("weights", "VariableV2", dtype=(6, w.FLOAT), shape=(7, w.shape(len(weights)))),
            *(w.strings("names", "weights"), w.strings("slices", "")),
            w.node("read", "RestoreV2", "names", "names", "slices"),
            w.node("restore", "Assign", "weights", "read"),
        ]
        w.session_model(path := tmp_path, *nodes, last, outputs=["last"], restore="restore")
    command = [sys.executable, "-c", _PEAK, samples / "OldVariables", path]
    growth, size = map(float, subprocess.check_output(command).split())
    assert size == len(weights)
    assert 0.7 * weights.nbytes < growth < 1.3 * weights.nbytes


def test_a_large_constant_is_right_wherever_it_lies_in_the_file(tmp_path):
    values = floats(20_000)
    for name in ("a", "ab", "abc", "abcd"):
        (tmp_path / "g.pb").write_bytes(w.graph(w.constant(name, values), w.node("y", "Neg", name)))
        graph = tf.saved_model.load(tmp_path / "g.pb")
        for fetched, sign in ((name, 1), ("y", -1)):
            np.testing.assert_array_equal(graph.prune([], fetched)(), sign * values)


@pytest.mark.parametrize(
    ("name", "advice"), [("saved_model.pbtxt", "as_text=False"), ("model.keras", r"model\.export")]
)
def test_other_formats_say_what_to_do(name, advice, tmp_path):
    (tmp_path / name).touch()
    with pytest.raises(tf.errors.UnimplementedError, match=advice):
        tf.saved_model.load(tmp_path / name)
