from pathlib import Path

import pytest
from api_kit import contents, marked_project, messages, project, write, zipped

from wheelgate import InputError, Severity, accept_api, check_api, generate_api, load_settings

SAMPLE = Path(__file__).with_name("format-1.txt")
CODE = """
    from math import sqrt
    from demo import plain
    from demo._native import dot

    __version__ = export("__version__")("1")
    export("math.dot")(dot)
    export("math.root")(sqrt)
    export("io")(plain)

    @export("fetch", deprecated=["take"])
    async def fetch(url, *parts, **options): ...

    @export("Shape")
    class Shape(ValueError):
        @property
        def area(self): ...

    @export("Box")
    class Box(Shape):
        def __init__(self, size: int = 0) -> None:
            self._hidden = 0
            self.size = size
        @classmethod
        def empty(cls): ...
        @staticmethod
        def parse(text, /, *, strict=True): ...
        @property
        def label(self): ...
        @label.setter
        def label(self, text): ...
"""
OTHER_FILES = {
    "demo/plain.py": "",
    "demo/speedups.pyi": "",
    "demo/_native.pyi": """
        from typing import overload
        @overload
        def dot(a: int) -> int: ...
        @overload
        def dot(a: str, b=...) -> str: ...
    """,
}


@pytest.fixture
def sample_project(tmp_path):
    settings = '[tool.wheelgate]\nignore = ["api-leak:demo.plain"]'
    assert generate_api(write(marked_project(tmp_path, CODE, settings), OTHER_FILES)).ok
    return tmp_path


def plain(folder, code, settings=""):
    return project(folder, {"demo/__init__.py": code}, settings)


def test_accept_writes_the_present_format(sample_project):
    accept_api(sample_project)
    assert (sample_project / "api-snapshot.txt").read_text() == SAMPLE.read_text()


@pytest.mark.parametrize(
    ("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), (" \n\n", "utf-8")]
)
def test_format_1_is_read_whole(sample_project, newline, encoding):
    text = SAMPLE.read_text().replace("\n", newline)
    write(sample_project, {"api-snapshot.txt": text.encode(encoding)})
    assert check_api(sample_project).findings == ()


def test_a_break_shows_as_a_diff_until_it_is_accepted(tmp_path):
    accept_api(plain(tmp_path, "def f(a, b): ..."))
    (finding,) = check_api(plain(tmp_path, "def f(a): ...")).errors
    diff = ["- demo.f: function(a, b)", "+ demo.f: function(a)"]
    assert finding.message.split("\n")[1:] == diff
    assert accept_api(tmp_path).notes == tuple(diff)
    assert check_api(tmp_path).findings == ()


def test_an_addition_is_a_warning(tmp_path):
    accept_api(plain(tmp_path, ""))
    (finding,) = check_api(plain(tmp_path, "x = 1")).findings
    assert (finding.rule, finding.severity) == ("api-changed", Severity.WARNING)


def test_the_snapshot_or_ignore_accepts_a_break_since_the_previous_release(tmp_path):
    old = zipped(tmp_path / "old/demo-1-py3-none-any.whl", {"demo/__init__.py": "x = y = 1"})
    new = plain(tmp_path / "new", "x = 1")
    assert not check_api(new, previous=old).ok
    ignoring = plain(tmp_path / "other", "x = 1", '[tool.wheelgate]\nignore = ["api-break:demo.y"]')
    assert check_api(ignoring, previous=old).findings == ()
    accept_api(new)
    (finding,) = check_api(new, previous=old.parent).findings
    assert (finding.rule, finding.severity) == ("api-break", Severity.WARNING)


def test_wheels_are_held_to_the_snapshot_of_their_own_project(tmp_path):
    accept_api(plain(tmp_path, "x = 1"))
    ours = zipped(tmp_path / "demo-1-py3-none-any.whl", {"demo/__init__.py": ""})
    theirs = zipped(tmp_path / "other-1-py3-none-any.whl", {"other/__init__.py": ""})
    assert messages(check_api(ours, load_settings(tmp_path)), "api-break")
    assert check_api(theirs, load_settings(tmp_path)).findings == ()


@pytest.mark.parametrize(
    "line", ["<<<<<<< HEAD", "demo.f: function(a", "demo.f: function", "demo.x: value(1)"]
)
def test_a_damaged_snapshot_names_its_line_and_accept_mends_it(tmp_path, line):
    accept_api(plain(tmp_path, ""))
    snapshot = tmp_path / "api-snapshot.txt"
    snapshot.write_text(snapshot.read_text() + line)
    with pytest.raises(InputError, match="line 3, is damaged"):
        check_api(tmp_path)
    accept_api(tmp_path)
    assert check_api(tmp_path).ok


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("my notes", "not an API snapshot"),
        ("# wheelgate API snapshot, format 2", "newer wheelgate"),
    ],
)
@pytest.mark.parametrize("stage", [check_api, accept_api])
def test_a_file_of_another_format_is_left_alone(tmp_path, stage, text, cause):
    write(plain(tmp_path, ""), {"api-snapshot.txt": text})
    with pytest.raises(InputError, match=cause):
        stage(tmp_path)
    assert (tmp_path / "api-snapshot.txt").read_text() == text


def test_a_named_snapshot_must_exist(tmp_path):
    plain(tmp_path, "", '[tool.wheelgate.api]\nsnapshot = "docs/api.txt"')
    with pytest.raises(InputError, match="`wheelgate api accept` writes it"):
        check_api(tmp_path)
    accept_api(tmp_path)
    assert check_api(tmp_path).ok


def test_accept_refuses_what_it_cannot_see_whole(tmp_path):
    for folder in (
        plain(tmp_path / "a", "def ("),
        marked_project(tmp_path / "b", 'x = export("x")(1)'),
    ):
        before = contents(folder)
        assert not accept_api(folder).ok
        assert contents(folder) == before
