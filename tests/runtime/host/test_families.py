"""Stored graphs name host primitives, so each must be found by its name, and never change."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tapeflow._src
from tapeflow._src.base.families import HOST_FAMILIES
from tapeflow._src.tracing import host

SOURCE = Path(tapeflow._src.__file__).parent
STORED = Path(__file__).parents[1] / "files" / "samples" / "host_primitives.txt"


def declared():
    for path in SOURCE.rglob("*.py"):
        if re.search(r"\b(host_primitive|twin)\(", path.read_text("utf-8")):
            module = ".".join(path.relative_to(SOURCE).with_suffix("").parts)
            importlib.import_module(f"tapeflow._src.{module}")
    return {name: each for name, each in host._DECLARED.items() if not name.startswith("test.")}


def signature(primitive):
    parameters = primitive.signature.parameters.values()
    names = [f"{x.name}=" if x.kind is x.KEYWORD_ONLY else x.name for x in parameters]
    return " ".join([primitive.name, *names])


def test_each_is_in_a_family():
    assert {name.partition(".")[0] for name in declared()} <= set(HOST_FAMILIES)


@pytest.mark.parametrize("family", HOST_FAMILIES)
def test_a_new_process_finds_each_by_its_name(family):
    names = [name for name in declared() if name.startswith(f"{family}.")]
    code = (
        "import sys; from tapeflow._src.tracing.host import find_host_primitive as find;"
        "print(*(name for name in sys.argv[1:] if not find(name)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, *names], text=True).strip() == ""


def test_those_that_files_may_hold_are_unchanged():
    stored = STORED.read_text("utf-8").splitlines()
    assert set(stored) - set(map(signature, declared().values())) == set()
