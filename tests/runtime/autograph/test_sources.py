"""Finding a function's source: in files as users save them, in notebooks, or not at all."""

import os
import subprocess
import sys

import pytest
from autograph.programs import load

import tapeflow as tf

SIGN = "def sign(x):\n    if x < 0:\n        return -1\n    return 1\n"


def signs(function):
    return [int(tf.function(function)(tf.constant(x))) for x in (-5, 5)]


@pytest.mark.parametrize(
    "source",
    [
        SIGN.replace("\n", "\r\n"),
        "\ufeff" + SIGN.replace("    ", "\t"),
        "if True:\n  def sign(x):\n    '''é\n'''\n# comment\n    return (-1 if x < 0\nelse 1)\n",
        "names = 'é', 0; sign = (lambda x: 0, lambda x: lambda x: -1 if x < 0 else 1)[1](0)\n",
        "from __future__ import annotations\n"
        "def sign(x: Missing):\n    def inner(y: Missing): return -1 if y < 0 else 1\n"
        "    return inner(x)\n",
    ],
)
def test_files_as_users_write_them(source, tmp_path):
    assert signs(load(source, tmp_path / "módulo con espacios.py").sign) == [-1, 1]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")
def test_annotations_may_name_what_only_a_type_checker_has(tmp_path):
    source = (
        "import tapeflow as tf\n"
        "@tf.custom_gradient\n"
        "def same(x: Missing):\n"
        "    def gradient(upstream: Missing): return upstream\n"
        "    return x + 0, gradient\n"
        "def rate(step: Missing): return 1.0\n"
        "def sign(x: Missing) -> Missing: return -1 if same(x) < 0 else 1\n"
    )
    module, weight = load(source, tmp_path / "typed.py"), tf.Variable(0.0)
    with tf.GradientTape() as tape:
        y = module.same(weight)
    tf.optimizers.SGD(module.rate).apply_gradients([(tape.gradient(y, weight), weight)])
    assert (signs(module.sign), weight) == ([-1, 1], -1)


def test_without_source_only_control_flow_fails():
    namespace = {}
    exec(f"{SIGN}def double(x): return x * 2", namespace)
    assert signs(namespace["double"]) == [-10, 10]
    with pytest.raises(tf.errors.OperatorNotAllowedInGraphError, match="source is not available"):
        signs(namespace["sign"])


@pytest.mark.parametrize(
    "edited",
    [
        SIGN.replace("x < 0", "x >= 0"),
        SIGN.replace("x < 0", "x < 9"),
        SIGN.replace("x < 0", "0 < x"),
        SIGN.replace("x < 0", "not x < 0"),
        SIGN.replace("-1", "+1").replace("n 1", "n -1"),
        SIGN.replace("    return 1", "        return 1"),
    ],
)
def test_a_file_that_was_edited_after_loading_is_not_believed(edited, tmp_path):
    module = load(SIGN, tmp_path / "edited.py")
    (tmp_path / "edited.py").write_text(edited)
    with pytest.raises(tf.errors.OperatorNotAllowedInGraphError, match="source has changed"):
        signs(module.sign)


def test_a_long_chain_is_converted_and_an_endless_one_says_why_not(tmp_path):
    def chain(length):
        arms = "".join(f"    elif x == {i}:\n        y = {i}\n" for i in range(length))
        source = f"def f(x):\n    y = 0\n    if x < 0:\n        y = -1\n{arms}    return y"
        return load(source, tmp_path / f"chain{length}.py").f

    assert signs(chain(50)) == [-1, 5]
    assert tf.function(chain(600))(7) == 7
    with pytest.raises(tf.errors.OperatorNotAllowedInGraphError, match="nested too deeply"):
        signs(chain(600))


def test_notebook_cells(tmp_path):
    cells = [
        "import tapeflow as tf",
        f"%xmode Plain\nimport math\nscale = 2\n{SIGN}def f(x): return sign(x) * math.floor(scale)",
        "print(int(tf.function(f)(tf.constant(-3))))",
        SIGN.replace("-1", "-7"),
        "@tf.function\ndef g(n):\n    while n < 9:\n        n -= f(-n)\n    return n",
        "print(int(g(tf.constant(1))))",
    ]
    script = (
        "from IPython.core.interactiveshell import InteractiveShell\n"
        f"for cell in {cells!r}:\n"
        "    InteractiveShell.instance().run_cell(cell, store_history=True).raise_error()"
    )
    environment = {**os.environ, "IPYTHONDIR": str(tmp_path)}
    run = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, env=environment
    )
    assert [line for line in run.stdout.splitlines() if line.lstrip("-").isdigit()] == [
        "-2",
        "15",
    ], run
