"""wheelgate releases the example plugin, which is built and run against a wheel of tapeflow."""

import sys
import zipfile
from pathlib import Path

import pytest
from release_kit import BUILDER, HERE, ROOT, Project

import tapeflow as tf
from tapeflow import _native

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="builds Linux wheels")

_VERSION = "999"  # Preferred to any that an index has.


def pack_tapeflow(folder):
    """A wheel of the tapeflow under test, which would take minutes to compile again."""
    package, include = Path(tf.__file__).parent, Path(tf.sysconfig.get_include())
    files = {path.relative_to(package): path for path in package.rglob("*.py")}
    files |= {path.relative_to(include.parent): path for path in include.rglob("*.h")}
    files[Path(_native.__file__).name] = _native.__file__
    info = {
        "METADATA": "Metadata-Version: 2.1\nName: tapeflow\n"
        f"Version: {_VERSION}\nRequires-Dist: numpy\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(folder / f"tapeflow-{_VERSION}-py3-none-any.whl", "w") as wheel:
        for name, path in files.items():
            wheel.write(path, f"tapeflow/{name}")
        for name, text in info.items():
            wheel.writestr(f"tapeflow-{_VERSION}.dist-info/{name}", text)


def test_the_example_plugin_is_released_as_its_own_wheel(tmp_path):
    pack_tapeflow(tmp_path)
    plugin = Project.copied(ROOT / "examples/fast_division", tmp_path)
    plugin.edit("pyproject.toml", "cp311-manylinux_x86_64", HERE)

    result = plugin.wheelgate(
        *("release", "--builder", BUILDER, "--python", sys.executable),
        env={"UV_FIND_LINKS": tmp_path.as_uri()},
    )

    [wheel] = plugin.folder.glob("dist/tapeflow_fast_division-*-py3-none-*linux*.whl")
    [row] = [line for line in result.stdout.splitlines() if line.startswith(wheel.name)]
    assert "uploaded" in row
    [target] = [line.split() for line in result.stdout.splitlines() if line.startswith(HERE)]
    assert target[1:3] == [BUILDER, "passed"]
    assert "smoke-command:" in target
