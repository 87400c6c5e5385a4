import pytest
from api_kit import messages, project

from wheelgate import check_api

BASE = "class _Base:\n  def m(self, x): ...\n"
DATA = "from dataclasses import dataclass as _data\n@_data\nclass A:\n  x: int\n"
FALLBACK = "try: from ._native import moved\nexcept ImportError: from ._other import moved"
BREAKS = [
    ("def f(): ...", "", "demo.f was removed"),
    ("class A:\n  def m(self): ...", "", "demo.A was removed"),
    ("X = 1", "", "demo.X was removed"),
    ("def f(a, b): ...", "def f(a): ...", "parameter b was removed"),
    ("def f(a, b=1): ...", "def f(a, **rest): ...", "parameter b was removed"),
    ("def f(a, b): ...", "def f(a, c): ...", "changed: parameter b was renamed to c ("),
    ("def f(*rest): ...", "def f(): ...", "parameter rest was removed"),
    ("def f(a, b): ...", "def f(b, a): ...", "parameter a was moved"),
    ("def f(a, b, /): ...", "def f(b, a, /): ...", "parameter a was moved"),
    ("def f(a=1): ...", "def f(b=0, a=1): ...", "parameter a was moved"),
    ("def f(a=1): ...", "def f(a=2): ...", "the default of a changed from 1 to 2"),
    ("def f(a=-1): ...", "def f(a=(1, 2)): ...", "changed from -1 to (1, 2)"),
    ("_N = 1\ndef f(a=_N): ...", "_N = 2\ndef f(a=_N): ...", "changed from 1 to 2"),
    ("def f(a=1): ...", "def f(a): ...", "parameter a lost its default"),
    ("def f(): ...", "def f(*, a): ...", "required parameter a was added"),
    ("def f(a): ...", "def f(*, a): ...", "parameter a became keyword-only"),
    ("def f(a): ...", "def f(a, /): ...", "parameter a became positional-only"),
    ("def f(): ...", "async def f(): ...", "it became async"),
    ("class f: ...", "def f(): ...", "it was a class and is a function"),
    ("class A(ValueError): ...", "class A(Exception): ...", "no longer derives from ValueError"),
    ("class A: ...", "class A:\n  def __init__(self, x): ...", "required parameter x was added"),
    ("class A:\n  def __init__(self, x): ...", "class A: ...", "parameter x was removed"),
    ("class A:\n  def __len__(self): ...", "class A: ...", "demo.A.__len__ was removed"),
    ("class A:\n  def m(self): ...", "class A:\n  @property\n  def m(self): ...", "is a property"),
    (BASE + "class A(_Base): ...", "class A: ...", "demo.A.m was removed"),
    (DATA + "  y: int = 1", DATA + "  y: int = 2", "the default of y changed"),
    ("def moved(a, b): ...", FALLBACK, "parameter b was removed"),
    ("def _f(a): ...\ng = _f", "def _f(): ...\ng = _f", "demo.g changed: parameter a was removed"),
]
HARMLESS = [
    ("def f(a): ...", "def f(a, b=1, *rest, c=2, **more): ..."),
    ("def f(a): ...", "def f(a: int = 1) -> int: ..."),
    ("def f(a) -> int: ...", "def f(a): ..."),
    ("def f(*, a, b): ...", "def f(*, b, a): ..."),
    ("def f(a, /, *args, **kwargs): ...", "def f(b, /, *rest, **options): ..."),
    ("def f(a, /): ...", "def f(b): ..."),
    ("def f(a='x', b=0x10, c=[1,2]): ...", 'def f(a="x", b=16, c=[1, 2]): ...'),
    ("def f(a=3): ...", "_N = 3\ndef f(a=_N): ..."),
    ("_A = object()\ndef f(a=_A): ...", "_B = object()\ndef f(a=_B): ..."),
    (
        "__version__ = '1'\ndef f(a=__version__): ...",
        "__version__ = '2'\ndef f(a=__version__): ...",
    ),
    ("import os\nfrom typing import Any\ndef _helper(): ...", ""),
    ("__all__ = []\ndef helper(): ...", "__all__ = []"),
    ("def moved(a): ...", "from ._other import moved"),
    ("def moved(a): ...", "from ._other import *"),
    ("def moved(a): ...", "from . import _other\nmoved = _other.moved"),
    ("def f(a): ...", "from ._native import f"),
    ("def f(a): ...", "from ._native import *"),
    ("class A:\n  def m(self): ...", "from ._native import A"),
    ("def f(a): ...", "def __getattr__(name):\n  if name == 'f': ..."),
    ("class A:\n  def m(self, x): ...", BASE + "class A(_Base): ..."),
    ("class A:\n  def m(self): ...", "class A:\n  def m(this): ..."),
    ("class A:\n  def __add__(self, a): ...", "class A:\n  def __add__(self, b, /): ..."),
    ("class A:\n  def __repr__(self): ...", "class A: ..."),
    ("class A:\n  def __init__(self): self.x = 1", "class A:\n  @property\n  def x(self): ..."),
    ("class A:\n  def __init__(self, x): ...", "class A:\n  def __new__(cls, x): ..."),
    ("class A(Exception): ...", "class A(ValueError): ..."),
    ("class B: ...\nclass A(B): ...", "class B: ...\nclass M(B): ...\nclass A(M): ..."),
    ("class B: ...\nclass A(B): ...", "class _C: ...\nB = _C\nclass A(B): ..."),
    ("class A: ...", "class A: ...\nclass A(A):\n  same = A"),
]


def between(folder, old, new):
    def files(code):
        return {"demo/_other.py": "def moved(a): ..."} | (
            code if isinstance(code, dict) else {"demo/__init__.py": code}
        )

    previous = project(folder / "old", files(old))
    return check_api(project(folder / "new", files(new)), previous=previous)


@pytest.mark.parametrize(("old", "new", "cause"), BREAKS)
def test_a_break_is_refused(tmp_path, old, new, cause):
    (finding,) = between(tmp_path, old, new).errors
    assert finding.rule == "api-break"
    assert cause in finding.message


@pytest.mark.parametrize(("old", "new"), HARMLESS)
def test_a_harmless_change_passes(tmp_path, old, new):
    assert between(tmp_path, old, new).errors == ()


def test_an_addition_is_reported_once(tmp_path):
    report = between(tmp_path, "", "class A:\n  def m(self): ...")
    assert messages(report, "api-changed") == ["demo.A was added (against old)"]
    assert report.ok


def test_one_change_under_several_names_is_one_finding(tmp_path):
    code = "class A:\n  def m(self, x): ...\nclass B(A): ...\nC = B"
    (finding,) = between(tmp_path, code, code.replace(", x", "")).errors
    assert finding.member == "demo.A.m"
    assert finding.message.endswith("likewise demo.B.m, demo.C.m")


def test_a_removed_module_is_one_break(tmp_path):
    report = between(tmp_path, {"demo/__init__.py": "", "demo/a.py": "x = y = 1"}, "")
    assert messages(report, "api-break") == ["demo.a was removed (against old)"]


def test_a_name_that_moved_is_still_held_to_its_signature(tmp_path):
    old, new = (
        {"demo/a.py": code} for code in ("def moved(a, b): ...", "from ._other import moved")
    )
    assert "parameter b was removed" in between(tmp_path, old, new).errors[0].message


def test_a_function_that_hides_its_own_module_is_a_function(tmp_path):
    def files(parameters):
        return {"demo/__init__.py": "from .f import f", "demo/f.py": f"def f({parameters}): ..."}

    errors = between(tmp_path, files("a"), files("")).errors
    assert errors[0].message.startswith("demo.f changed: parameter a was removed")


@pytest.mark.parametrize("stub", ["demo/_native.pyi", "demo/__init__.pyi"])
def test_stubs_stand_in_for_an_extension(tmp_path, stub):
    def files(*signatures):
        overloads = "".join(f"@overload\ndef f({each}): ...\n" for each in signatures)
        code = f"from typing import overload\n{overloads}"
        return {"demo/__init__.py": "from ._native import *", stub: code}

    assert between(tmp_path, files("a=...", "a, b"), files("a, b", "a=1", "a, b, c")).ok
    (finding,) = between(tmp_path, files("a", "a, b"), files("a", "a, *, c")).errors
    assert "parameter b was removed" in finding.message


def test_the_source_outranks_its_stub(tmp_path):
    old, new = (
        {"demo/__init__.py": f"def f(a={default}): ...", "demo/__init__.pyi": "def f(a=...): ..."}
        for default in (1, 2)
    )
    assert not between(tmp_path, old, new).ok
