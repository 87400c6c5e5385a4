"""The command line: exit codes and the forms of output."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from binaries import LINUX
from factory import write

from wheelgate._src.base.catalogue import all_rules

HOSTILE = "pebble_math/a\n::error::b\x1b[2J|<img>.txt"


def test_collect_then_check(command_line, tmp_path, release):
    write(tmp_path / "built", release.files())
    assert command_line("collect", "built", "--into", "dist")[0] == 0
    code, out, err = command_line("check", "dist")
    assert (code, err) == (0, "")
    assert all(name in out for name in release.files())
    assert out.endswith("check: passed\n")


def test_a_refusal_as_text_and_as_json(command_line, tmp_path, release):
    wheel = release.wheels[LINUX]
    wheel.members["tests/data.txt"] = b""
    write(tmp_path / "dist", release.files())
    code, out, _ = command_line("check", "dist")
    assert code == 1
    assert "error [top-level]" in out
    assert f"in {wheel.filename}: tests/\n  fix: Exclude" in out
    code, out, _ = command_line("check", "dist", "--json")
    report = json.loads(out)
    assert (code, report["format"], report["ok"]) == (1, 1, False)
    assert report["findings"][0].keys() == {"rule", "severity", "file", "member", "message", "fix"}


def test_github_gets_annotations_and_a_summary_in_which_names_stay_text(
    command_line, tmp_path, release, monkeypatch
):
    release.wheels[LINUX].members[HOSTILE] = b""
    write(tmp_path / "dist", release.files())
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    _, out, err = command_line("check", "dist")
    assert "\x1b" not in out + err
    assert not any(line.lstrip().startswith("::") for line in out.splitlines())
    assert all(line.startswith("::error title=wheelgate ") for line in err.splitlines())
    assert "title=wheelgate unsafe-path::" in err
    summary = (tmp_path / "summary.md").read_text()
    assert summary.startswith("### wheelgate check: refused")
    assert "\\|\\<img\\>" in summary


@pytest.mark.parametrize("command", ["check", "smoke", "collect --into out"])
@pytest.mark.parametrize("folder", ["missing", "empty", "pyproject.toml"])
def test_bad_input_gets_one_line(command_line, tmp_path, command, folder):
    (tmp_path / "empty").mkdir()
    (tmp_path / "pyproject.toml").touch()
    code, out, err = command_line(*command.split(), folder)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert folder in err
    assert folder in json.loads(command_line(*command.split(), folder, "--json")[1])["error"]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "wheelgate", "--help"]
    ended = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "collect" in ended.stdout
    assert {name for name in imported if name.startswith(("wheelgate.", "packaging"))} == {
        "wheelgate._src",
        "wheelgate._src.cli",
    }


def test_the_docs_list_the_rules_from_their_source(command_line):
    names = [rule.name for rules in all_rules().values() for rule in rules]
    assert len(names) == len(set(names))
    page = Path(__file__).parents[2] / "docs" / "rules.md"
    hint = "Run: wheelgate rules --markdown > docs/rules.md"
    assert command_line("rules", "--markdown")[1] == page.read_text(encoding="utf-8"), hint
    assert all(f"  {name} (" in command_line("rules")[1] for name in names[:3])
