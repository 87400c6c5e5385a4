"""check on a wheel's Python source, and on the wheels against the sdist and the checkout."""

import tracemalloc

import pytest
from binaries import LINUX, WINDOWS
from factory import INIT, Project, Release, Sdist, Wheel, packed, rules, write

from wheelgate import ToolError


def found(report):
    return {(each.rule, each.severity, each.member) for each in report.findings}


def pure(changed, **fields):
    project = Project(changed={"_core.py": "add = 1\n", **changed}, **fields)
    sdist = Sdist(project)
    sdist.members["pyproject.toml"] = project.pyproject().partition(b"ext-modules")[0]
    return sdist, Wheel(project, None)


@pytest.mark.parametrize(
    "line",
    [
        "from .gone.deeper import name",
        "from . import cli, gone",
        "from . import (  # a comment, with ) in it\n    cli,\n    gone as other,\n)",
        "from pebble_math.gone import *",
        "import os, \\\r\n    pebble_math.gone.deeper",
        'text = \'"""\'\nfrom.gone import name',
    ],
)
def test_an_import_of_an_own_module_that_no_file_has(judge, line):
    report = judge(packed(*pure({"__init__.py": f"{INIT}{line}\n"})))
    assert found(report) == {("module-missing", "error", "pebble_math/gone")}


@pytest.mark.parametrize(
    "changed",
    [
        {"__init__.py": INIT + '"""\nfrom .gone import name\n"""'},
        {"__init__.py": INIT + "try:\n    from .gone import name\nexcept ImportError:\n    pass"},
        {"__init__.py": INIT + "value = 1\nfrom . import value, total"},
        {"__init__.py": INIT + "from ._series.moves import name"},
        {
            "__init__.py": INIT
            + "import sys\nsys.modules[__name__ + '.a'] = sys\nimport pebble_math.a"
        },
        {"__init__.py": INIT + "from .data import table", "data/table.py": ""},
        {"__init__.py": INIT + "from os import *", "lazy.py": "from . import getcwd"},
        {"tests/test_a.py": "from ..gone import name"},
        {"on_windows.py": "from ._winapi import name"},
    ],
)
def test_imports_that_work_or_harm_nobody(judge, changed):
    assert judge(packed(*pure(changed))).findings == ()


def test_a_lazy_import_is_refused_if_the_source_has_the_module(judge):
    sdist, wheel = pure({"lazy.py": "from ._gone import name"})
    assert found(judge(packed(sdist, wheel))) == {
        ("module-missing", "warning", "pebble_math/_gone")
    }
    sdist.members["src/pebble_math/_gone.py"] = b""
    assert found(judge(packed(sdist, wheel))) == {
        ("module-missing", "error", "pebble_math/_gone.py")
    }


def test_what_only_the_checkout_has(judge, tmp_path):
    sdist, wheel = pure({"lazy.py": "NAME = 'data/table.json'"})
    extra = ["shapes/__init__.py", "shapes/square.py", "data/table.json", "notes.txt"]
    write(tmp_path, sdist.members | {f"src/pebble_math/{each}": b"1" for each in extra})
    assert found(judge(packed(sdist, wheel))) == {
        ("module-missing", "warning", "pebble_math/shapes/__init__.py"),
        ("data-missing", "warning", "pebble_math/data/table.json"),
    }


def test_a_subpackage_that_a_build_file_names_may_be_left_out(judge):
    sdist, wheel = pure({})
    sdist.members["src/pebble_math/draft/__init__.py"] = b"1"
    assert rules(judge(packed(sdist, wheel))) == {"module-missing"}
    sdist.members["setup.py"] = b"setup(packages=find_packages(exclude=['pebble_math.draft']))"
    assert judge(packed(sdist, wheel)).ok


@pytest.mark.parametrize(
    ("name", "severity"),
    [
        ("table.json", "warning"),
        ("py.typed", "warning"),
        ("_core.pyi", "warning"),
        ("other.json", "note"),
        ("README.md", None),
        ("meson.build", None),
        ("tests/table.json", None),
    ],
)
def test_data_that_no_wheel_has(judge, name, severity):
    sdist, wheel = pure({"lazy.py": "NAME = 'table.json'"})
    sdist.members[f"src/pebble_math/{name}"] = b"1"
    expected = {("data-missing", severity, f"pebble_math/{name}")} if severity else set()
    assert found(judge(packed(sdist, wheel))) == expected


@pytest.mark.parametrize(
    ("name", "rule", "severity"),
    [
        ("pebble_math/table.json", "sdist-incomplete", "warning"),
        ("pebble_math/removed.py", "stale-module", "warning"),
        ("pebble_math.py", "stale-module", "error"),
        ("pebble_math/_version.py", None, None),
    ],
)
def test_what_only_the_wheel_has(judge, name, rule, severity):
    sdist, wheel = pure({"lazy.py": "NAME = 'table.json'"})
    wheel.members[name] = b"2"
    assert found(judge(packed(sdist, wheel))) == ({(rule, severity, name)} if rule else set())


@pytest.mark.parametrize(
    ("code", "oldest"),
    [
        ("match total:\n    # none\n    case 1:\n        pass", 10),
        ("try:\n\tpass\nexcept* OSError:\n\tpass", 11),
        ("import tomllib", 11),
        ("from typing import Any, Self", 11),
        ("type Pair = tuple", 12),
        ("def first[T](items):\n    pass", 12),
        ('match = type = 1\n"""\nclass A[T]: pass\n"""  # def f[T]', 9),
    ],
)
def test_code_that_is_newer_than_requires_python(judge, code, oldest):
    def verdict(minor):
        files = pure({"__init__.py": f"{INIT}{code}\n"}, requires_python=f">=3.{minor}")
        return rules(judge(packed(*files)))

    assert verdict(oldest) == set()
    assert verdict(9) == ({"requires-python"} if oldest > 9 else set())


def test_a_huge_module_is_judged_in_little_memory(judge):
    table = "TABLE = [" + "1,'a'," * 100_000 + "]\nfrom .gone import name\n"
    files = packed(*pure({"cli.py": table}))
    tracemalloc.start()
    try:
        report = judge(files)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert rules(report) == {"module-missing", "entry-point"}
    assert peak < 15 * len(table)


def test_a_lack_of_memory_is_no_verdict(judge, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr("symtable.symtable", exhausted)
    with pytest.raises(ToolError, match="memory ran out"):
        judge(Release(Project(script="cli:run"), [LINUX, WINDOWS]))
