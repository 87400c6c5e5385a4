"""Reports as text for a terminal."""

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from wheelgate._src.base.report import Finding, Report, Severity, format_size

_COLOURS = {Severity.ERROR: "1;31", Severity.WARNING: "33", Severity.NOTE: "36"}
_PLACES_SHOWN = 20


def render(report: Report) -> str:
    """The findings, a table of the files, the notes, and the verdict last."""
    parts = [
        render_findings(report.findings),
        render_table(("file", "size", "result", "detail"), file_rows(report)),
        "\n".join(map(indented, report.notes)),
        verdict(report),
    ]
    return "\n\n".join(filter(None, parts))


def file_rows(report: Report) -> list[tuple[str, str, str, str]]:
    return [
        (each.name, "" if each.size is None else format_size(each.size), each.status, each.detail)
        for each in report.files
    ]


def render_findings(findings: Iterable[Finding]) -> str:
    """A block for each fault, with every file that has it. Errors come last, in sight."""
    blocks: defaultdict[tuple[Severity, str, str], defaultdict[str, list[str]]]
    blocks = defaultdict(lambda: defaultdict(list))
    for each in sorted(findings, key=lambda each: -list(Severity).index(each.severity)):
        blocks[each.severity, each.rule, each.fix][each.message].append(place(each))
    return "\n\n".join(_render_block(*key, places) for key, places in blocks.items())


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
    counts = Counter(each.severity for each in report.findings)
    tally = [
        f"{counts[each]} {each}{'s' * (counts[each] > 1)}" for each in Severity if counts[each]
    ]
    return ", ".join([f"{report.stage}: {'passed' if report.ok else 'refused'}", *tally])


def place(finding: Finding) -> str:
    return ": ".join(filter(None, [finding.file, finding.member]))


def printable(text: str) -> str:
    """Text from a judged file stays text: no escape sequence or line break survives."""
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def indented(text: str, margin: str = "  ") -> str:
    """Printable lines, the later ones behind a bar so that none reads as a workflow command."""
    return f"\n{margin}| ".join(map(printable, text.expandtabs().split("\n")))


def _render_block(severity: Severity, rule: str, fix: str, places: dict[str, list[str]]) -> str:
    lines = [f"{_coloured(severity)} [{rule}]"]
    # Errors are all shown, as each must be mended.
    room = sum(map(len, places.values())) if severity is Severity.ERROR else _PLACES_SHOWN
    for message, names in places.items():
        if room > 0:
            lines.append(f"  - {indented(message, '    ')}")
            lines += [f"      in {printable(name)}" for name in names[:room] if name]
        room -= len(names)
    if room < 0:
        lines.append(f"  ... and {-room} more; --json lists them all")
    return "\n".join([*lines, f"  fix: {indented(fix)}"])


def _coloured(severity: Severity) -> str:
    if not sys.stdout.isatty() or os.environ.get("NO_COLOR"):
        return severity
    return f"\x1b[{_COLOURS[severity]}m{severity}\x1b[0m"


def _width(cells: Iterable[str]) -> int:
    return max(map(len, cells))
