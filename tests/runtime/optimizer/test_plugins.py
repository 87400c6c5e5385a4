import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from optimizer.kit import assert_same_bits

import tapeflow as tf

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="passes GCC's flags")

optimizer, errors = tf.config.optimizer, tf.errors


def compile_probe(target, *flags):
    compiler = ["cc"] if shutil.which("cc") else [sys.executable, "-m", "ziglang", "cc"]
    strict = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-fvisibility=hidden"]
    flags = [*strict, "-shared", "-fPIC", *tf.sysconfig.get_compile_flags(), *flags]
    source = Path(__file__).with_name("probe_plugin.c")
    subprocess.run([*compiler, *flags, source, "-o", target], check=True)
    return target


@pytest.fixture(scope="module")
def probe(tmp_path_factory):
    return compile_probe(tmp_path_factory.mktemp("my café") / "probe.so")


@pytest.fixture
def log(tmp_path, monkeypatch):
    """Reads the probe's calls. It is unregistered while it still has its variables."""
    monkeypatch.setenv("PROBE_FAULT", "")
    monkeypatch.setenv("PROBE_LOG", str(tmp_path / "log"))
    yield lambda: (tmp_path / "log").read_text().split()
    for name in optimizer.registered_passes():
        optimizer.unregister_pass(name)


def run(dtype=tf.float32):
    factors = tf.constant([2, 3], dtype)
    function = tf.function(lambda x: x * factors, input_signature=[tf.TensorSpec([None, 2], dtype)])
    return tf.cast(function(tf.constant([[10, 20]], dtype)), tf.int32).numpy().tolist()


@pytest.mark.parametrize("dtype", [tf.float32, tf.int32, tf.bfloat16])
def test_a_plugin_is_created_run_and_destroyed(probe, log, dtype):
    assert optimizer.load_plugin(probe) == optimizer.load_plugin(str(probe)) == "probe"
    assert run(dtype) == [[13, 22]]
    optimizer.unregister_pass("probe")
    assert run(dtype) == [[20, 60]]
    assert log() == ["create:null", "optimize:mine", "destroy:mine"]


def test_a_plugin_is_destroyed_at_exit(probe, log):
    code = "import sys, tapeflow as tf; tf.config.optimizer.load_plugin(sys.argv[1])"
    subprocess.run([sys.executable, "-c", code, probe], check=True)
    assert log() == ["create:null", "destroy:mine"]


@pytest.mark.parametrize(
    ("fault", "calls"),
    [
        ("short struct", ["optimize:null"]),
        ("long struct", ["create:null", "optimize:mine", "destroy:mine"]),
    ],
)
def test_only_the_members_that_both_sides_know_are_used(probe, log, fault, calls):
    os.environ["PROBE_FAULT"] = fault
    optimizer.load_plugin(probe)
    assert run() == [[13, 22]]
    optimizer.unregister_pass("probe")
    assert log() == calls


@pytest.mark.parametrize(
    ("fault", "kind", "message"),
    [
        ("newer", errors.FailedPreconditionError, "ABI version 2, but tapeflow has 1; build it"),
        ("no size", errors.FailedPreconditionError, "struct_size of 0; set it"),
        ("no name", errors.FailedPreconditionError, "no name"),
        ("no optimize", errors.FailedPreconditionError, "no optimize function"),
        ("no struct", errors.FailedPreconditionError, "gave NULL"),
        ("create fails", errors.UnknownError, "'probe' failed to start: out of luck"),
    ],
)
def test_a_broken_plugin_is_not_registered(probe, log, fault, kind, message):
    os.environ["PROBE_FAULT"] = fault
    with pytest.raises(kind, match=message):
        optimizer.load_plugin(probe)
    assert optimizer.registered_passes() == []


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("optimize fails", "'probe' failed on .*: café closed"),
        ("unknown op", "'plus' is not a primitive"),
        ("wrong dtype", r"its replacement is bool\[\?, 2\]"),
        ("stray pointer", "not to a value of this graph"),
        ("no inputs", "inputs is NULL"),
        ("unknown dtype", "no dtype 'float8'"),
        ("negative size", r"shape \[-2\]"),
        ("no elements", "elements is NULL"),
    ],
)
def test_the_first_fault_of_a_run_is_reported(probe, log, fault, message):
    optimizer.load_plugin(probe)
    os.environ["PROBE_FAULT"] = fault
    with pytest.raises(errors.OpError, match=message):
        run()


def test_what_is_no_plugin_is_named(tmp_path):
    misspelt = compile_probe(tmp_path / "other.so", "-Dtapeflow_optimizer=tapeflow_optimiser")
    for source, message in [
        (misspelt, r"does not export tapeflow_optimizer\(\)"),
        (__file__, "cannot be loaded as a library"),
        (tmp_path / "absent.so", "there is no file"),
        ("absent", "neither a file nor an installed plugin"),
    ]:
        with pytest.raises(errors.NotFoundError, match=message):
            optimizer.load_plugin(source)


def test_a_relative_path_is_not_searched_for(probe, log, monkeypatch):
    monkeypatch.chdir(probe.parent)
    assert optimizer.load_plugin("probe.so") == "probe"


def test_two_passes_cannot_have_one_name(probe, log, tmp_path):
    optimizer.load_plugin(probe)
    with pytest.raises(errors.AlreadyExistsError, match="'probe'"):
        optimizer.load_plugin(shutil.copy(probe, tmp_path))
    with pytest.raises(errors.AlreadyExistsError, match="'probe'"):
        optimizer.register_pass(print, "probe")
    assert log() == ["create:null"]


def test_entry_points_refer_to_libraries_or_python_passes(probe, log, tmp_path, monkeypatch):
    (tmp_path / "some_plugins.py").write_text(
        f"LIBRARY = {str(probe)!r}\nSEEN = []\nlook = SEEN.append\n", encoding="utf-8"
    )
    (info := tmp_path / "some_plugins-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: some-plugins\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[tapeflow.optimizers]\n"
        "in_c = some_plugins:LIBRARY\nin_python = some_plugins:look\nneither = some_plugins:SEEN\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert list(map(optimizer.load_plugin, ["in_c", "in_python"])) == ["probe", "in_python"]
    assert run() == [[13, 22]]
    [graph] = sys.modules.pop("some_plugins").SEEN
    assert_same_bits(graph.outputs[0].node.inputs[1].constant, tf.constant([3.0, 2.0]))
    with pytest.raises(TypeError, match="must refer to a path or a pass"):
        optimizer.load_plugin("neither")
    with pytest.raises(errors.NotFoundError, match=r"installed: .*in_c, in_python"):
        optimizer.load_plugin("in_rust")
