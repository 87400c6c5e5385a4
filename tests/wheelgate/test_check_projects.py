"""check finds each project, and its settings, from the files."""

import pytest
from binaries import LINUX, PY
from factory import Project, Release, Sdist, Wheel, contents, errors, packed, rules, write

from wheelgate import check, load_settings

TARGET = f"cp{PY}-win32"
SETTINGS = f'[tool.wheelgate]\ntargets = ["{TARGET}"]\n'.encode()
NAMED = b'[project]\nname = "Pebble.Math"\n'
OTHER = b'[project]\nname = "other"\n'
MISSING = {("target-missing", TARGET)}


class Sibling(Project):
    stem = "gravel-1.10.0"

    def metadata(self):
        return super().metadata().replace(b"pebble-math", b"gravel")


def without_code(project):
    """An sdist and a pure wheel in which the backend found nothing."""
    sdist, wheel = Sdist(project), Wheel(project, None)
    sdist.members = {name: data for name, data in sdist.members.items() if "/" not in name}
    sdist.members["pyproject.toml"] = NAMED
    wheel.members = {name: data for name, data in wheel.members.items() if "-info/" in name}
    del wheel.members[f"{wheel.info}/entry_points.txt"]
    return sdist, wheel


@pytest.mark.parametrize(
    ("files", "dist", "typed_in", "home"),
    [
        ({"p/pyproject.toml": NAMED + SETTINGS}, "p/dist", ".", "p"),
        ({"p/pyproject.toml": SETTINGS}, "p/dist", ".", "p"),
        ({"p/pyproject.toml": NAMED + SETTINGS}, "p/out/wheels", "p/out/wheels", "p"),
        ({"p/pyproject.toml": NAMED + SETTINGS}, "elsewhere", "p", "p"),
        ({"p/pyproject.toml": SETTINGS, "pyproject.toml": OTHER}, "p/dist", ".", "p"),
        ({"a/p/pyproject.toml": NAMED + SETTINGS, "pyproject.toml": OTHER}, "dist", "a", "a/p"),
        ({"p/pyproject.toml": NAMED, "pyproject.toml": SETTINGS}, "p/dist", ".", "."),
        ({"q/pyproject.toml": OTHER + SETTINGS}, "p/dist", "q", None),
        (
            {"p/pyproject.toml": NAMED, "setup.py": b"", "pyproject.toml": SETTINGS},
            "p/dist",
            ".",
            None,
        ),
    ],
)
def test_the_settings_are_those_of_the_files_project(
    tmp_path, monkeypatch, files, dist, typed_in, home
):
    write(write(tmp_path, files) / dist, Release(platforms=[LINUX]).files())
    before = contents(tmp_path)
    monkeypatch.chdir(tmp_path / typed_in)
    report = check(tmp_path / dist)
    assert errors(report) == (MISSING if home else set())
    assert (str(tmp_path / (home or "") / "pyproject.toml") in report.notes[0]) == bool(home)
    assert contents(tmp_path) == before


def test_another_folders_setup_py_says_nothing_about_the_files(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "other", {"setup.py": b"Extension('a', ['a.c'])"}))
    wheel = Wheel(Project(changed={"_core.py": ""}), None)
    assert check(write(tmp_path / "dist", packed(wheel))).ok


def test_the_command_needs_no_arguments(command_line, tmp_path, release):
    write(write(tmp_path, {"pyproject.toml": SETTINGS}) / "dist", release.files())
    code, out, _ = command_line("check")
    assert (code, TARGET in out) == (1, True)


def test_each_project_of_a_workspace_is_judged_by_its_own_settings(tmp_path):
    files = {
        "pyproject.toml": NAMED + b'[tool.uv.workspace]\nmembers = ["a/b/*"]\n',
        "a/b/c/pyproject.toml": b'[project]\nname = "gravel"\n' + SETTINGS,
    }
    dist = write(tmp_path, files) / "dist"
    write(dist, Release(platforms=[LINUX]).files() | Release(Sibling(), [LINUX]).files())
    for report in (check(dist), check(dist, load_settings(tmp_path))):
        assert [(each.rule, each.file) for each in report.findings] == [*MISSING]
        assert (len(report.files), len(report.notes)) == (4, 2)


def test_a_dependencys_wheel_is_no_second_project(judge, release):
    stray = Wheel(Sibling(), LINUX)
    assert errors(judge(release.files() | packed(stray))) == {("mixed-release", stray.filename)}


@pytest.mark.parametrize("where", ["sdist", "checkout"])
@pytest.mark.parametrize(
    ("path", "is_code"),
    [
        ("pebble_math.py", True),
        ("pebbles.py", True),
        ("pebbles/__init__.py", True),
        ("src/space/pebbles/add.py", True),
        ("setup.py", False),
        ("noxfile.py", False),
        ("docs/conf.py", False),
        ("tests/__init__.py", False),
    ],
)
def test_a_wheel_without_code_passes_only_as_a_metapackage(judge, tmp_path, where, path, is_code):
    sdist, wheel = without_code(Project(dependencies=("a",)))
    if where == "sdist":
        sdist.members[path] = b""
    else:
        write(tmp_path, {"pyproject.toml": NAMED, path: b""})
    found = [(each.rule, each.severity) for each in judge(packed(sdist, wheel)).findings]
    assert found == [("empty-wheel", "error")] * is_code


def test_a_metapackage_may_say_that_it_packages_nothing(judge):
    sdist, wheel = without_code(Project(dependencies=("a",)))
    sdist.members["pebbles/__init__.py"] = b""
    sdist.members["pyproject.toml"] += b"[tool.setuptools]\npackages = []\n"
    assert judge(packed(sdist, wheel)).findings == ()


def test_a_wheel_with_only_its_packages_data_has_no_code(judge):
    sdist, wheel = without_code(Project())
    wheel.members["pebbles/table.json"] = b"{}"
    sdist.members["update.py"] = b""
    assert judge(packed(sdist, wheel)).ok
    sdist.members["pebbles/add.py"] = b""
    assert rules(judge(packed(sdist, wheel))) == {"empty-wheel"}
