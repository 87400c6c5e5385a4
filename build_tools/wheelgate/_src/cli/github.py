"""Annotations and a step summary, inside GitHub Actions."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from wheelgate._src.base.report import Finding, Report, Severity
from wheelgate._src.cli.text import by_severity, file_rows, places, printable, verdict

_COMMANDS = {Severity.ERROR: "error", Severity.WARNING: "warning", Severity.NOTE: "notice"}
_CAUSES_SHOWN = 200  # GitHub drops a summary of more than 1 MiB


def announce(report: Report) -> None:
    """Annotations go to stderr, which the runner reads too, so that --json stays parsable."""
    if os.environ.get("GITHUB_ACTIONS") != "true" or not (report.findings or report.files):
        return
    causes: dict[tuple[Severity, str, str], list[Finding]] = {}
    for each in by_severity(report.findings):
        causes.setdefault((each.severity, each.rule, each.message), []).append(each)
    shown = [(findings[0], places(findings)) for findings in causes.values()][:_CAUSES_SHOWN]
    for finding, where in shown:
        print(_annotation(finding, where), file=sys.stderr)
    if summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        rows = [(each.severity, each.rule, where, each.message, each.fix) for each, where in shown]
        with Path(summary).open("a", encoding="utf-8") as stream:
            stream.write(f"### wheelgate {verdict(report)}\n\n")
            stream.write(_table(("file", "size", "result", "detail"), file_rows(report)))
            stream.write(_table(("severity", "rule", "place", "finding", "fix"), rows))


def _annotation(finding: Finding, where: str) -> str:
    text = ": ".join(filter(None, [where, finding.message])) + f"\nFix: {finding.fix}"
    escaped = "%0A".join(printable(line).replace("%", "%25") for line in text.split("\n"))
    return f"::{_COMMANDS[finding.severity]} title=wheelgate {finding.rule}::{escaped}"


def _table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    if not rows:
        return ""
    lines = [header, ["---"] * len(header), *([_cell(each) for each in row] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + "\n"


def _cell(text: str) -> str:
    lines = map(printable, text.split("\n"))
    return "<br>".join(re.sub(r"[\\`*_\[\]<>|&~$@#!]", r"\\\g<0>", line) for line in lines)
