import sys

import pytest
from api_kit import contents, marked_project, messages, project, run_python, write, zipped

from wheelgate import Settings, Severity, accept_api, check_api, generate_api
from wheelgate._src.api.hooks import check_installed, check_source
from wheelgate._src.base.process import run

SIBLINGS = {
    "demo/_listed.py": "import re\n__all__ = ['a']\na = b = 1",
    "demo/_open.py": "import re\nc = 1",
    "demo/sub.py": "",
}
LEAKS = [
    ("import os, json as j, xml.dom", "imported modules: j, os, xml"),
    ("import demo._open", "imported modules: demo"),
    ("from __future__ import annotations", "__future__ features: annotations"),
    ("from functools import partial", "imported helpers: partial"),
    ("__all__ = ['f']\ndef f(): ...\ndef g(): ...", "helpers not in __all__: g"),
    ("from ._listed import b\n__all__ = []", "imported helpers: b"),
    ("from ._open import *", "imported modules: re"),
    ("for i, (j, _k) in [(1, (2, 3))]: pass", "loop variables: i, j"),
    ("import typing as _t\nT = _t.TypeVar('T')", "type variables and loggers: T"),
    ("try: import absent as m\nexcept ImportError: import json as m", "imported modules: m"),
    ("try: import os\nexcept ImportError: raise", "imported modules: os"),
    ("import os, sys\ndel sys", "imported modules: os"),
]
CLEAN = [
    "import os as _os\nfrom functools import partial as _partial",
    "from __future__ import annotations\nimport os\ndel annotations, os",
    "import os\n__all__ = ['os']",
    "from functools import partial as partial",
    "from . import sub\nfrom .sub import *\n__all__ = []",
    "from ._listed import b\ndef f(): ...",
    "from ._listed import *\nfrom ._listed import __all__",
    "from ._listed import *\nx = y = 1\n__all__ = ['x'] + _listed.__all__\n__all__.append('y')",
    "x = y = 1\n__all__ = 'x z'.split()\n__all__ += ('y',)\n__all__.remove('z')",
    "__all__ = []\ndef _add(f):\n  __all__.append(f.__name__)\n  return f\n@_add\ndef f(): ...",
    "import typing as _t\nif _t.TYPE_CHECKING:\n  import os",
    "if __name__ == '__main__':\n  import os",
    "try: import absent\nexcept ImportError: pass",
    "import sys as _sys\nif _sys.platform == 'plan9':\n  import os",
    "import os\ndef __dir__(): return []",
    "import os\ndel globals()['os']",
    "__all__ = ['sub']",
    "__all__ = ['x']\ndef __getattr__(name):\n  if name == 'x': return 1\n  raise AttributeError",
    "__all__ = ['x']\nglobals().update(x=1)",
    "__all__ = ['x']\ndef _set():\n  global x\n  x = 1\n_set()",
    "from keyword import *\n__all__ = ['kwlist', 'softkwlist', 'iskeyword', 'issoftkeyword']",
]


def package(folder, code, settings=""):
    return project(folder, {"demo/__init__.py": code, **SIBLINGS}, settings)


def installed(folder, settings=None):
    """The findings of smoke's hook, with the folder standing in for site-packages."""

    def python(arguments):
        command = [sys.executable, "-S", "-B", "-P", *arguments]
        return run(command, env={"PYTHONPATH": str(folder)}, check=False, split_stderr=True)

    wheel = zipped(folder / "dist/demo-1-py3-none-any.whl", contents(folder))
    return list(
        check_installed(
            wheel, python, settings or Settings(project=folder, api={"packages": ["demo"]})
        )
    )


@pytest.mark.parametrize(("code", "expected"), LEAKS)
def test_a_leak_is_found_and_dir_agrees(tmp_path, code, expected):
    report = check_api(package(tmp_path, code))
    assert [each.message for each in report.findings] == [f"demo shows {expected}"]
    assert [each.message for each in installed(tmp_path)] == [f"demo shows {expected}"]
    assert report.ok


@pytest.mark.parametrize("code", CLEAN)
def test_a_clean_module_passes_and_dir_agrees(tmp_path, code):
    assert check_api(package(tmp_path, code)).findings == ()
    assert run_python(tmp_path, "from demo import *; print('imports')") == "imports"
    assert installed(tmp_path) == []


@pytest.mark.parametrize(
    "code",
    [
        "__all__ = ['x']",
        "__all__ = []\nif __debug__:\n  __all__ += ['x']",
        "x: int\n__all__ = ['x']",
        "x = 1\ndel x\n__all__ = ('x',)",
        "import typing as _t\nif _t.TYPE_CHECKING:\n  x = 1\n__all__ = ['x']",
    ],
)
def test_a_missing_name_is_found_and_dir_agrees(tmp_path, code):
    expected = ["demo.__all__ lists what does not exist: x"]
    assert messages(check_api(package(tmp_path, code)), "api-missing") == expected
    assert [each.message for each in installed(tmp_path)] == expected


def test_only_the_installed_wheel_shows_what_code_does(tmp_path):
    package(tmp_path, "globals()['os'] = __import__('os')\n__all__ = ['x']")
    assert accept_api(tmp_path).ok
    assert check_api(tmp_path).findings == ()
    found = [(each.rule, each.severity) for each in installed(tmp_path)]
    assert found == [("api-leak", Severity.ERROR), ("api-missing", Severity.ERROR)]


def test_a_name_planted_in_a_generated_namespace_shows_when_installed(tmp_path):
    generate_api(marked_project(tmp_path, 'import demo, os\ndemo.os = os\nx = export("x")(1)'))
    assert [each.message for each in installed(tmp_path)] == ["demo shows imported modules: os"]


def test_other_stages_judge_leaks_only_if_the_project_asks(tmp_path):
    settings = Settings(project=package(tmp_path, "import os"))
    assert installed(tmp_path, settings) == []
    assert check_source(settings).findings == ()
    accept_api(tmp_path)
    assert messages(check_source(settings), "api-leak")


def test_a_crash_on_import_is_reported(tmp_path):
    (finding,) = installed(package(tmp_path, "import os as _os\n_os._exit(3)"))
    assert "exited with 3" in finding.message


def test_private_modules_and_tests_may_hold_anything(tmp_path):
    paths = ["_inner/x.py", "tests/x.py", "test_x.py", "conftest.py", "__main__.py", "a-b/x.py"]
    write(package(tmp_path, ""), {f"demo/{path}": "import os" for path in paths})
    assert check_api(tmp_path).findings == ()


def test_marks_a_snapshot_or_strict_make_a_leak_an_error(tmp_path):
    plain = package(tmp_path / "plain", "import os")
    assert not check_api(plain, strict=True).ok
    accept_api(plain)
    assert not check_api(plain).ok
    marked = write(marked_project(tmp_path, 'x = export("x")(1)'), {"demo/cli.py": "import os"})
    generate_api(marked)
    assert [each.message for each in check_api(marked).errors] == [
        "demo.cli shows imported modules: os"
    ]


def test_a_public_implementation_module_leaks(tmp_path):
    marked_project(tmp_path, 'import demo.core.ops\nx = export("x")(1)')
    generate_api(write(tmp_path, {"demo/core/__init__.py": "", "demo/core/ops.py": ""}))
    assert messages(check_api(tmp_path), "api-leak") == ["demo shows implementation modules: core"]


@pytest.mark.parametrize(
    ("pattern", "left"),
    [("demo.os", ["demo shows imported modules: re"]), ("demo", []), ("demo/*.py", [])],
)
def test_ignore_takes_a_name_a_namespace_or_a_file(tmp_path, pattern, left):
    package(tmp_path, "import os, re", f'[tool.wheelgate]\nignore = ["api-leak:{pattern}"]')
    assert messages(check_api(tmp_path), "api-leak") == left
