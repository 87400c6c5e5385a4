"""A report fits a screen, and what it quotes stays text."""

import json
import os

import pytest
from factory import write

from wheelgate import FileResult, Finding, Report, Severity
from wheelgate._src.cli.text import render


def finding(severity, rule, message="cause", file="a.whl", member=None):
    return Finding(
        rule=rule, severity=severity, message=message, fix="fix", file=file, member=member
    )


def test_one_cause_is_shown_and_counted_once():
    findings = tuple(
        finding(Severity.WARNING, "rule", file=f"{wheel}.whl", member=f"{member}.so")
        for wheel in range(30)
        for member in range(20)
    )
    report = Report(stage="check", findings=findings)
    assert render(report).splitlines() == [
        "warning [rule] cause",
        "  in 0.whl and 29 more files: 0.so, 1.so, 2.so, 3.so, 4.so, 5.so and 14 more members",
        "  fix: fix",
        "",
        "check: passed, 1 warning",
    ]
    assert "in 29.whl: 19.so" in render(report, verbose=True)


def test_errors_come_first_and_warnings_give_way():
    warnings = [
        finding(Severity.WARNING, f"w{r}", f"cause {n}") for r in range(12) for n in range(50)
    ]
    errors = [finding(Severity.ERROR, "e", f"fault {n}") for n in range(3)]
    files = tuple(FileResult(f"{n}.whl", "passed" if n else "refused") for n in range(80))
    lines = render(Report(stage="check", findings=(*warnings, *errors), files=files)).splitlines()
    assert len(lines) <= 30
    assert lines[:6:2] == [f"error [e] fault {n}" for n in range(3)]
    assert all(any(f"[w{r}]" in line for line in lines) for r in range(12))
    assert any(line.startswith("1.whl and 78 more files") for line in lines)


@pytest.mark.skipif(os.name == "nt", reason="Windows allows no colon in a name")
def test_no_name_becomes_a_workflow_command(command_line, tmp_path, release):
    next(iter(release.wheels.values())).members["../##[error]a"] = b""
    write(tmp_path / "dist", release.files() | {"::warning::x.whl": b"", " ::error::y.whl": b""})
    for flags in ([], ["--verbose"], ["--json"]):
        code, out, err = command_line("check", "dist", *flags)
        assert (code, "##[" in out + err) == (1, False)
        assert not any(line.lstrip().startswith("::") for line in (out + err).splitlines())
    assert "../##[error]a" in [each["member"] for each in json.loads(out)["findings"]]
