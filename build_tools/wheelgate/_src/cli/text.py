"""Reports as text for a terminal."""

import json
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from wheelgate._src.base.report import Finding, Report, Severity, format_size

_COLOURS = {Severity.ERROR: "1;31", Severity.WARNING: "33", Severity.NOTE: "36"}
_SCREEN = 24  # lines for the findings
_MOST_ERROR_CAUSES = 10  # of one rule
_MOST_MEMBERS = 6
_MOST_ROWS = 12
# GitHub's runner obeys "::" at the start of a line, and "##[" anywhere in it.
_WORKFLOW_COMMAND = re.compile(r"(?<=##)\[|^\s*:(?=:)")

_Causes = dict[str, list[Finding]]  # by message


def render(report: Report, *, verbose: bool = False) -> str:
    """The findings, a table of the files, the notes, and the verdict last."""
    rows = file_rows(report)
    parts = [
        render_findings(report.findings, verbose=verbose),
        render_table(("file", "size", "result", "detail"), rows if verbose else _folded(rows)),
        "\n".join([*map(indented, report.notes), verdict(report)]),
    ]
    return "\n\n".join(filter(None, parts))


def render_unfinished(report: Report) -> str:
    """Every file, and the notes, with no verdict."""
    table = render_table(("file", "size", "result", "detail"), file_rows(report))
    return "\n".join([table, "", *map(indented, report.notes)])


def render_json(values: object) -> str:
    """With no "##[", which GitHub's runner would obey."""
    return json.dumps(values, indent=2).replace("##[", "##\\u005b")


def file_rows(report: Report) -> list[tuple[str, str, str, str]]:
    return [
        (each.name, "" if each.size is None else format_size(each.size), each.status, each.detail)
        for each in report.files
    ]


def render_findings(findings: Iterable[Finding], *, verbose: bool = False) -> str:
    """A block for each rule, errors first. Warnings give way until it fits a screen."""
    blocks: defaultdict[tuple[Severity, str, str], _Causes] = defaultdict(dict)
    for each in by_severity(findings):
        blocks[each.severity, each.rule, each.fix].setdefault(each.message, []).append(each)
    if verbose:
        return "\n".join(line for key, causes in blocks.items() for line in _in_full(*key, causes))
    for room in (5, 3, 2, 1, 0):
        lines = [line for key, causes in blocks.items() for line in _in_brief(*key, causes, room)]
        if len(lines) <= _SCREEN:
            break
    return "\n".join(lines)


def by_severity(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda each: list(Severity).index(each.severity))


def places(findings: Sequence[Finding]) -> str:
    """Where one cause shows, in a line."""
    files = _first_few([each.file for each in findings], 1, "file")
    members = _first_few([each.member for each in findings], _MOST_MEMBERS, "member")
    return ": ".join(filter(None, [files, members]))


def render_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns, less the empty ones. Names are never folded, so that they can be copied."""
    columns = [
        [printable(cell) for cell in column]
        for column in zip(header, *rows, strict=True)
        if any(column[1:])
    ]
    padded = [[cell.ljust(width) for cell in each] for each in columns if (width := _width(each))]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def verdict(report: Report) -> str:
    """It counts causes, however many places show each."""
    causes = {(each.severity, each.rule, each.message) for each in report.findings}
    counts = Counter(severity for severity, _, _ in causes)
    tally = [
        f"{counts[each]} {each}{'s' * (counts[each] > 1)}" for each in Severity if counts[each]
    ]
    return ", ".join([f"{report.stage}: {'passed' if report.ok else 'refused'}", *tally])


def place(finding: Finding) -> str:
    return ": ".join(filter(None, [finding.file, finding.member]))


def printable(text: str) -> str:
    """Text from a judged file stays text: no escape sequence, line break or command survives."""
    text = "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)
    return _WORKFLOW_COMMAND.sub(lambda match: f"\\x{ord(match[0][-1]):x}", text)


def indented(text: str, margin: str = "  ") -> str:
    """Printable lines, the later ones behind a bar so that none reads as a workflow command."""
    return f"\n{margin}| ".join(map(printable, text.expandtabs().split("\n")))


def _in_full(severity: Severity, rule: str, fix: str, causes: _Causes) -> Iterator[str]:
    for message, findings in causes.items():
        yield _heading(severity, rule, message)
        yield from (f"  in {printable(name)}" for name in map(place, findings) if name)
    yield f"  fix: {indented(fix)}"


def _in_brief(severity: Severity, rule: str, fix: str, causes: _Causes, room: int) -> Iterator[str]:
    """`room` is for the causes of a warning. With none, the first gets a single line."""
    most = {Severity.ERROR: _MOST_ERROR_CAUSES, Severity.WARNING: room}.get(severity, room // 2)
    shown = list(causes.items())[: most or 1]
    hidden = len(causes) - len(shown)
    more = f"{hidden} more of this kind; --verbose lists them"
    for message, findings in shown:
        where = f"in {printable(name)}" if (name := places(findings)) else ""
        if not most:
            heading = _heading(severity, rule, message.partition("\n")[0])
            yield "; ".join(filter(None, [heading, where, more if hidden else ""]))
            return
        yield from _heading(severity, rule, message).split("\n")
        yield from [f"  {where}"] if where else []
    if hidden:
        yield f"  and {more}"
    yield f"  fix: {indented(fix)}"


def _heading(severity: Severity, rule: str, message: str) -> str:
    return f"{_coloured(severity)} [{rule}] {indented(message)}"


def _first_few(names: Iterable[str | None], most: int, noun: str) -> str:
    distinct = list(dict.fromkeys(filter(None, names)))
    rest = len(distinct) - most
    return ", ".join(distinct[:most]) + f" and {rest} more {noun}{'s' * (rest > 1)}" * (rest > 0)


def _folded(rows: list[tuple[str, str, str, str]]) -> list[tuple[str, str, str, str]]:
    """In a long table, files that fared alike share a row."""
    if len(rows) <= _MOST_ROWS:
        return rows
    alike: defaultdict[tuple[str, str], list[tuple[str, str, str, str]]] = defaultdict(list)
    for row in rows:
        alike[row[2:]].append(row)
    return [
        (_first_few([row[0] for row in group], 1, "file"), "", *result) if group[1:] else group[0]
        for result, group in alike.items()
    ]


def _coloured(severity: Severity) -> str:
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return severity
    return f"\x1b[{_COLOURS[severity]}m{severity}\x1b[0m"


def _width(cells: Iterable[str]) -> int:
    return max(map(len, cells))
