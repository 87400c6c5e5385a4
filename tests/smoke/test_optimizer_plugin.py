"""The header in the wheel is all that a plugin needs."""

import platform
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

import tapeflow as tf

EXAMPLE = Path(__file__).parents[2] / "examples/fast_division/src/fast_division.c"


def compiler():
    """One that builds for this interpreter, which under an emulator the machine's does not."""
    if sys.platform == "linux" and shutil.which("cc"):
        target = subprocess.check_output(["cc", "-dumpmachine"], text=True)
        is_musl = platform.libc_ver()[0] != "glibc"
        if target.startswith(platform.machine()) and ("musl" in target) == is_musl:
            return ["cc"]
    elif sys.platform == "darwin":
        return ["cc", "-arch", platform.machine()]
    if find_spec("ziglang"):
        return [sys.executable, "-m", "ziglang", "cc"]
    return pytest.skip("needs a C compiler")


def ops_that_run(function, x):
    return [node.type for node in function.get_concrete_function(x).profile(x).nodes]


def test_the_header_is_shipped():
    assert Path(tf.sysconfig.get_include(), "tapeflow", "optimizer.h").is_file()


def test_a_chain_is_fused():
    function, x = tf.function(lambda x: tf.tanh(x) * x + 1), tf.linspace(-2.0, 2.0, 10_001)
    assert ops_that_run(function, x) == ["fused_elementwise"]
    assert function(x).numpy().tolist() == function.python_function(x).numpy().tolist()


def test_the_example_plugin_changes_a_graph(tmp_path):
    pytest.importorskip("_ctypes")
    library, flags = tmp_path / "plugin.so", tf.sysconfig.get_compile_flags()
    subprocess.run([*compiler(), "-shared", "-fPIC", *flags, EXAMPLE, "-o", library], check=True)
    function, x = tf.function(lambda x: x / 4), tf.range(3.0)
    assert ops_that_run(function, x) == ["divide"]
    name = tf.config.optimizer.load_plugin(library)
    try:
        assert ops_that_run(function, x) == ["multiply"]
        assert function(x).numpy().tolist() == [0, 0.25, 0.5]
    finally:
        tf.config.optimizer.unregister_pass(name)
