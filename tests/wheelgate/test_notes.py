"""`wheelgate notes`."""

import pytest
from packaging.version import Version

from wheelgate._src.cli import main
from wheelgate._src.notes.changelog import find_section

CHANGELOGS = {
    "CHANGELOG.md": (
        "# Log\n## [1.2.0rc1]\nno\n## [1.2.0](x/v1.1...v1.2.0) - 2026-01-02\n\n- café\n"
        "### Fixed\n```\n# 1.1\n```\n## 1.1\nno",
        "- café\n## Fixed\n```\n# 1.1\n```",
    ),
    "docs/changes.rst": (
        "=====\nLog\n=====\n\nv1.2\n====\n\nFixed\n^^^^^\n\n- café\n\n1.1\n===\nno",
        "## Fixed\n\n- café",
    ),
    "NEWS": ("Version 1.2 released today\n\n* café\n\nVersion 1.1\n\nno", "* café"),
    "HISTORY.md": ("## other 1.2\nno\n## my_demo 1.2\ncafé", "café"),
    "README.md": ("# Demo\n## Changes\n### 1.2\ncafé\n## Licence", "café"),
    "changelog.txt": ("## 11.2\nno\n## 1.2.1\nno\n## 0.1.2\nno", None),
}


@pytest.mark.parametrize("name", CHANGELOGS)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_versions_section_is_found(tmp_path, name, newline):
    text, section = CHANGELOGS[name]
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(text, encoding="utf-8-sig", newline=newline)

    assert find_section([tmp_path], "my-demo", Version("1.2")) == section


def test_notes_fit_a_github_release_and_need_no_index(tmp_path, monkeypatch, capsys):
    (tmp_path / "pyproject.toml").write_text('[project]\nname = "demo"')
    (tmp_path / "NEWS.md").write_text("# 1.0rc1\n" + "- A change.\n" * 20_000)
    (tmp_path / "dist").mkdir()
    (tmp_path / "dist/demo-1.0rc1.tar.gz").write_text("")
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "outputs"))

    code = main(["notes", str(tmp_path / "dist"), "--index-url", "http://127.0.0.1:1/simple/"])

    notes, progress = capsys.readouterr()
    assert code == 0
    assert notes.startswith("- A change.\n")
    assert 100_000 < len(notes) < 125_000
    assert "The API was not compared" in progress
    assert (tmp_path / "outputs").read_text() == "prerelease=true\n"
