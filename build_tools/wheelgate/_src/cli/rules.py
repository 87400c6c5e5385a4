"""`wheelgate rules`."""

import argparse
import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from wheelgate._src.base.catalogue import all_rules
from wheelgate._src.base.report import Report, Rule

_MARKDOWN_HEAD = """\
# Rules

`wheelgate rules --markdown` writes this page. Only an error refuses the release.
[`ignore`](wheelgate.md#settings) silences a rule by its name.
"""


@dataclass(frozen=True, kw_only=True)
class RulesReport(Report):
    rules: Mapping[str, Sequence[Rule]]
    markdown: bool


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--markdown", action="store_true", help="print tables in Markdown")


def run(options: argparse.Namespace) -> RulesReport:
    return RulesReport(stage="rules", rules=all_rules(), markdown=options.markdown)


def render(report: RulesReport, *, verbose: bool = False) -> str:
    section = _markdown_section if report.markdown else _text_section
    sections = [section(stage, rules) for stage, rules in report.rules.items()]
    return "\n".join([_MARKDOWN_HEAD] * report.markdown + sections).rstrip()


def _text_section(stage: str, rules: Sequence[Rule]) -> str:
    lines = [stage]
    for rule in rules:
        lines.append(f"  {rule.name} ({rule.severity})")
        lines += [f"      {line}" for line in textwrap.wrap(f"{rule.summary} Fix: {rule.fix}", 90)]
    return "\n".join([*lines, ""])


def _markdown_section(stage: str, rules: Sequence[Rule]) -> str:
    rows = [
        f"| `{rule.name}` | {rule.severity} | {_escaped(rule.summary)} | {_escaped(rule.fix)} |"
        for rule in rules
    ]
    header = ["| Rule | Severity | Finds | Fix |", "|---|---|---|---|"]
    return "\n".join([f"## {stage}", "", *header, *rows, ""])


def _escaped(text: str) -> str:
    return re.sub(r"(`[^`]*`)|[<>*|]", lambda match: match[1] or f"\\{match[0]}", text)
