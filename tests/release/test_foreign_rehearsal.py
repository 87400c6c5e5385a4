"""A rehearsal on Linux that runs the wheel for Windows too."""

import json
import platform
import re
import shutil

import pytest
from release_kit import HERE

pytestmark = pytest.mark.skipif(
    not shutil.which("wine") or platform.machine() != "x86_64", reason="needs wine"
)

WINDOWS = HERE.replace("manylinux_x86_64", "win_amd64")
# A long has 64 bits on Linux. On Windows it has 32, so this divides by zero.
THROUGH_A_LONG = """
  volatile unsigned long size = (unsigned long)(1ULL << 32);
  return PyLong_FromLong(ANSWER % size);
"""


def test_a_crash_on_windows_alone_refuses_the_release(tiny, monkeypatch):
    monkeypatch.delenv("WHEELGATE_CACHE_DIR")  # or zig and wine would be set up again
    rehearse = ("release", "--builder", "zig", "--targets", f"{HERE},{WINDOWS}")
    tiny.edit("src/native.c", "return PyLong_FromLong(ANSWER);", THROUGH_A_LONG)

    refused = tiny.wheelgate(*rehearse, expect=1).stdout

    assert "crashed with status 0xc0000094" in refused
    assert re.search(rf"\n{HERE} +zig +passed +smoke-command: CPython [\d.]+\n", refused)
    assert re.search(rf"\n{WINDOWS} +zig +passed +failed: .* \(emulated by wine\)\n", refused)
    assert refused.endswith("refused by the smoke stage\n")

    tiny.edit("src/native.c", "unsigned long size = (unsigned long)", "size_t size = ")
    tiny.wheelgate(*rehearse)

    manifest = json.loads((tiny / ".wheelgate/manifest/manifest.json").read_bytes())
    assert [each["run"] for each in manifest["files"]] == ["native", "emulated", None]
