"""Extensions, described by importing them."""

import sys

import pytest
from binaries import EXTENSION, extension
from factory import HOST, Project, Wheel, packed, write

from wheelgate import Settings, diff_api, smoke
from wheelgate._src.api.extension_stubs import as_imported
from wheelgate._src.api.scopes import Scopes
from wheelgate._src.api.signatures import UNSTATED
from wheelgate._src.api.sources import Module, Sources
from wheelgate._src.api.surface import Surface

pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="the sample is not made for macOS")

STAR = "from ._core import *\n"
ADD = '{"add", add, 1, 0}'
PLUS = '{"plus", add, 1, 0}'


def stated(parameters):
    return f'{{"add", add, 1, "add($module, {parameters})\\n--\\n\\n"}}'


@pytest.fixture
def release(tmp_path):
    """A folder with one wheel, whose extension `_core` has these functions."""

    def make(version, functions, init=STAR, files=None, **options):
        changed = {"__init__.py": init, "cli.py": "def main(): ...", **(files or {})}
        wheel = Wheel(Project(version, changed=changed, **options), HOST)
        source = EXTENSION.replace(ADD, ", ".join(functions))
        wheel.members[f"pebble_math/_core{HOST.suffix}"] = extension(HOST.target, source)
        return write(tmp_path / version / "dist", packed(wheel))

    return make


def smoked(dist, **options):
    settings = Settings(project=dist.parent, ignore=options.pop("ignore", ()))
    report = smoke(dist, settings, pythons=[[sys.executable]], **options)
    return [(each.rule, each.severity, each.member) for each in report.findings]


@pytest.mark.parametrize(
    ("init", "lost"),
    [
        (STAR, ["pebble_math.plus"]),
        (f"{STAR}__all__ = ['add', 'plus']", ["pebble_math.plus"]),
        ("from ._core import add", []),
    ],
)
def test_a_private_extension_counts_as_far_as_it_is_re_exported(release, init, lost):
    diff = diff_api(release("1.0.0", [ADD, PLUS], init), release("1.0.1", [ADD], init))
    assert [(each.name, each.change) for each in diff.changes] == [(it, "removed") for it in lost]
    assert diff.notes == ()


def test_signatures_count_where_both_releases_state_them(release):
    silent, first = release("1.0.0", [ADD]), release("1.0.1", [stated("left, right")])
    assert diff_api(silent, first).fits
    [change] = diff_api(first, release("1.0.2", [stated("left, other")])).changes
    assert change.description == "changed: parameter right was renamed to other"


def test_without_imports_it_says_what_it_left_out(release):
    diff = diff_api(release("1.0.0", [ADD, PLUS]), release("1.0.1", [ADD]), imports=False)
    assert diff.changes == ()
    assert "by their stubs alone" in diff.notes[0]


def test_smoke_refuses_a_loss_that_a_stale_stub_hides(release):
    stub = {"__init__.pyi": "def add(left, right): ...\ndef plus(left, right): ...\n"}
    old, new = release("1.0.0", [ADD, PLUS], files=stub), release("1.0.1", [ADD], files=stub)
    stale = ("api-stub", "warning", "pebble_math.plus")
    assert smoked(new, previous=old) == [stale, ("api-break", "error", "pebble_math.plus")]
    assert smoked(new, previous=old, ignore=("api-break:*.plus",)) == [stale]


def test_a_stub_is_held_against_the_signature_and_the_names(release):
    stub = "from typing import Protocol\nclass Number(Protocol): ...\ndef add(a, b): ...\n"
    dist = release("1.0.0", [stated("left, right"), PLUS], files={"_core.pyi": stub})
    assert smoked(dist) == [
        ("api-stub", "warning", "pebble_math.add"),
        ("api-stub", "note", "pebble_math.plus"),
    ]


@pytest.mark.parametrize("init", ["raise ImportError('no')", "import os; os._exit(3)"])
def test_a_release_that_cannot_be_imported_is_not_compared(release, init):
    old = release("1.0.0", [ADD, PLUS], f"{STAR}{init}")
    assert smoked(release("1.0.1", [ADD]), previous=old) == [("api-not-compared", "warning", None)]


@pytest.mark.parametrize(
    ("doc", "signatures"),
    [
        ("f(a: Dict[str, int], b: float = 0.5) -> None\n\nf(c) -> x", ["(a, b=0.5)"]),
        ("f(arg0: std::map<int, int>, arg1: int) -> int", ["(arg0, arg1, /)"]),
        ("f(a: Hue = <Hue.RED: 1>, *, b: str = ', ') -> None", ["(a=..., *, b=', ')"]),
        ("f(a: int, /) -> int\nf(a: str, b: int) -> int", ["(a, /)", "(a, b)"]),
        ("f(*args, **kwargs)\nOverloaded.\n\n1. f() -> int\n\n2. f(a: int) -> int", ["()", "(a)"]),
        ("f(from: int) -> int", [UNSTATED]),
        ("Adds.", [UNSTATED]),
    ],
)
def test_the_signatures_in_a_binding_library_s_docstring(tmp_path, doc, signatures):
    sources = Sources(tmp_path, {"demo": Module("demo", "demo.so", is_extension=True)}, True)
    described = {"demo": {"kind": "module", "members": {"f": {"kind": "function", "doc": doc}}}}
    surface = Surface(Scopes(as_imported(Scopes(sources), described)))
    assert list(surface.entries["demo.f"].signatures) == signatures
