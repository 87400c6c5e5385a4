"""`api diff`, on folders and pure wheels."""

import json

import pytest
from api_kit import project, zipped
from packaging.version import Version

from wheelgate import InputError, diff_api
from wheelgate._src.api.versions import least_version
from wheelgate._src.cli import main

OLD = "def gone(): ...\ndef kept(a): ...\ndef wider(a): ...\n"
NEW = "def kept(b): ...\ndef wider(a, b=1): ...\ndef fresh(): ...\n"


@pytest.fixture
def wheel(tmp_path):
    def make(version, files):
        files = files if isinstance(files, dict) else {"demo/__init__.py": files}
        return zipped(tmp_path / version / f"demo-{version}-py3-none-any.whl", files)

    return make


def test_it_lists_each_kind_of_change_and_the_version_that_fits(wheel):
    diff = diff_api(wheel("1.4.2", OLD), wheel("1.5.0", NEW).parent)
    assert [(each.name, each.change, each.breaks) for each in diff.changes] == [
        ("demo.fresh", "added", False),
        ("demo.gone", "removed", True),
        ("demo.kept", "changed", True),
        ("demo.wider", "changed", False),
    ]
    assert (diff.least_version, diff.fits, diff.ok) == ("2.0.0", False, True)


def test_a_project_folder_has_its_declared_version(wheel, tmp_path):
    folder = project(tmp_path / "source", {"demo/__init__.py": NEW}, 'version = "2.0"')
    diff = diff_api(wheel("1.4.2", OLD), folder)
    assert (diff.new_version, diff.fits, len(diff.changes)) == ("2.0", True, 4)


def test_text_markdown_and_json(wheel, capsys):
    def printed(*options):
        assert main(["api", "diff", str(wheel("1.0", OLD)), str(wheel("1.1", NEW)), *options]) == 0
        return capsys.readouterr().out

    assert "Removed:\n  demo.gone: function()\n" in printed()
    assert printed().endswith("that fits is 2.0. 1.1 does not announce a break.\n")
    assert "\n- `demo.kept`: parameter a was renamed to b\n" in printed("--markdown")
    assert json.loads(printed("--json"))["changes"][1]["before"] == ["demo.gone: function()"]


@pytest.mark.parametrize(
    ("old", "fixed", "added", "broken"),
    [
        ("1.4.2", "1.4.3", "1.5.0", "2.0.0"),
        ("1.4", "1.4.1", "1.5", "2.0"),
        ("0.4.2", "0.4.3", "0.4.3", "0.5.0"),
        ("0.0.2", "0.0.3", "0.0.3", "0.0.3"),
        ("2999.4.2", "2999.4.3", "2999.4.3", "2999.5.0"),
        ("2.0.0rc1", "2.0.0", "2.0.0", "2.0.0"),
        ("1!1.4.2.post1", "1!1.4.3", "1!1.5.0", "1!2.0.0"),
    ],
)
def test_the_least_version_follows_the_scheme(old, fixed, added, broken):
    kinds = [(False, False), (False, True), (True, True)]
    found = [str(least_version(Version(old), breaks=breaks, adds=adds)) for breaks, adds in kinds]
    assert found == [fixed, added, broken]


@pytest.mark.parametrize(
    ("old", "new", "breaks"),
    [
        ("class A(dict):\n    def get(self, key): ...", "class A(dict): ...", False),
        ("class A(dict):\n    def take(self, key): ...", "class A(dict): ...", True),
        ("_no = object()\ndef f(a=_no): ...", "def f(a=None): ...", False),
        ("def f(a=None): ...", "_no = object()\ndef f(a=_no): ...", True),
        ({"demo/examples/plot.py": "size = 1"}, {"demo/examples/plot.py": ""}, False),
        ({"demo/examples.py": "size = 1"}, {"demo/examples.py": ""}, True),
    ],
)
def test_only_what_a_caller_notices_is_a_break(wheel, old, new, breaks):
    assert diff_api(wheel("1.0", old), wheel("1.1", new)).fits != breaks


def test_bad_input(wheel, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        diff_api("no such folder", wheel("1.0", OLD))
    with pytest.raises(InputError, match=r"NAME==3\.1"):
        diff_api("3.0", "3.1")
    (damaged := wheel("0.9", OLD)).write_bytes(b"PK")
    with pytest.raises(InputError, match="is of no use"):
        diff_api(damaged, wheel("1.0", OLD))
