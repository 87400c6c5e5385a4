"""Standing in lasts for a process, so each test starts its own."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

HERE = Path(__file__).parent
STAND_IN = ("-m", "tapeflow.as_tensorflow")


def python(*arguments, cwd=None):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, check=False)


def passes(*arguments, cwd=None):
    done = python(*arguments, cwd=cwd)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def with_real_one(tmp_path):
    """A folder from which `import tensorflow` would give another package."""
    (tmp_path / "tensorflow").mkdir()
    for module in ("__init__", "nn", "secret"):
        (tmp_path / f"tensorflow/{module}.py").touch()
    return tmp_path


def test_every_form_of_import_gives_tapeflows_own_objects(with_real_one):
    code = """
        import importlib.util, operator, pytest
        import tapeflow, tapeflow.as_tensorflow
        import tensorflow as tf, tensorflow.config.experimental, tensorflow.nn as nn
        from tensorflow import *
        from tensorflow.distribute import MirroredStrategy
        from tapeflow._src.as_tensorflow import names

        assert nn is tf.nn is tapeflow.nn and nn.__spec__.name == "tapeflow.nn"
        assert (Variable, MirroredStrategy) == (tf.Variable, tapeflow.distribute.MirroredStrategy)
        assert tf.__version__ == tf.version.VERSION == "2.22.1" != tapeflow.__version__
        assert importlib.util.find_spec("tensorflow") and "__internal__" in dir(tf)
        operator.attrgetter(*(each.removeprefix("tensorflow.") for each in names.GIVEN))(tf)
        with pytest.raises(ModuleNotFoundError, match="tensorflow.secret"):
            import tensorflow.secret
        with pytest.raises(ModuleNotFoundError, match="private or older names"):
            import tensorflow.python.framework.dtypes
        with pytest.raises(AttributeError, match="use tf.onnx.export"):
            tf.lite.TFLiteConverter
        with pytest.raises(NotImplementedError, match="MirroredStrategy"):
            tf.distribute.TPUStrategy()
        with pytest.raises(RuntimeError, match="tf.function"):
            tf.compat.v1.placeholder(tf.float32)
        assert "keras" not in importlib.sys.modules
    """
    passes("-c", textwrap.dedent(code), cwd=with_real_one)


@pytest.mark.parametrize("late", ["import tapeflow.as_tensorflow", "from tapeflow import keras"])
def test_it_refuses_once_the_real_one_is_imported(with_real_one, late):
    done = python("-c", f"import tensorflow; {late}", cwd=with_real_one)
    assert "ImportError: tapeflow cannot stand in" in done.stderr


def test_a_script_runs_as_under_python_itself(tmp_path):
    (tmp_path / "beside.py").write_text("import tensorflow as tf")
    script = tmp_path / "a script.py"
    script.write_text(
        "import sys, beside; print(__name__, sys.argv[1:], beside.tf.Tensor); exit(3)"
    )
    done = python(*STAND_IN, script, "-m", "--", "--help")
    assert done.stdout == "__main__ ['-m', '--', '--help'] <class 'tapeflow.Tensor'>\n"
    assert done.returncode == 3
    assert python(*STAND_IN, "-m", "a script", "x", cwd=tmp_path).stdout.startswith(
        "__main__ ['x']"
    )
    assert "there is no file absent.py" in python(*STAND_IN, "absent.py").stderr


def test_the_first_use_of_keras_stands_in():
    code = """
        import sys, tapeflow as tf
        from tapeflow import *
        assert "tensorflow" not in sys.modules
        from tapeflow.keras.layers import Dense
        import keras, tensorflow.keras.layers
        assert Dense is tf.keras.layers.Dense is keras.layers.Dense
        assert tensorflow.keras is tf.keras and type(Dense(1)(tf.ones((1, 1)))) is tf.Tensor
    """
    passes("-c", textwrap.dedent(code))


def test_without_keras_the_extra_is_named():
    done = python("-c", "import sys, tapeflow; sys.modules['keras'] = None; tapeflow.keras")
    assert 'pip install "tapeflow[keras]"' in done.stderr.splitlines()[-1]


def test_kerass_daily_use():
    passes("-m", "pytest", "-q", "-p", "tapeflow.as_tensorflow", HERE / "with_keras")


@pytest.mark.peer
@pytest.mark.parametrize(("writer", "reader"), [((), STAND_IN), (STAND_IN, ())])
def test_training_goes_on_from_the_other_librarys_files(writer, reader, tmp_path):
    passes(*writer, HERE / "keras_exchange.py", "write", tmp_path)
    passes(*reader, HERE / "keras_exchange.py", "read", tmp_path)
