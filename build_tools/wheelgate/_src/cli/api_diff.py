"""`wheelgate api diff` as text, and as Markdown for release notes."""

from collections.abc import Iterator

from wheelgate._src.api.diff import ApiChange, ApiDiff
from wheelgate._src.cli import text


def render_text(report: ApiDiff, *, verbose: bool = False) -> str:
    parts = [text.printable(f"{report.old} -> {report.new}")]
    for heading, changes in _sections(report):
        lines = (text.printable(line) for each in changes for line in _in_text(each, verbose))
        parts.append("\n".join([f"{heading}:", *lines]))
    parts.append(text.render_findings(report.findings, verbose=verbose))
    parts.append("\n".join([*map(text.indented, report.notes), _verdict(report)]))
    return "\n\n".join(filter(None, parts))


def render_markdown(report: ApiDiff) -> str:
    parts = [f"## API changes since {report.old_version or _code(report.old)}"]
    for heading, changes in _sections(report):
        parts += [f"### {heading}", "\n".join(map(_in_markdown, changes))]
    gaps = [*(each.message for each in report.findings), *report.notes]
    parts += (f"Note: {_code(each.splitlines()[0])}" for each in gaps)
    return "\n\n".join([*parts, _verdict(report)])


def _sections(report: ApiDiff) -> Iterator[tuple[str, list[ApiChange]]]:
    for heading, change, breaks in [
        ("Removed", "removed", True),
        ("Changed, breaking callers", "changed", True),
        ("Changed compatibly", "changed", False),
        ("Added", "added", False),
    ]:
        if own := [it for it in report.changes if (it.change, it.breaks) == (change, breaks)]:
            yield heading, own


def _in_text(change: ApiChange, verbose: bool) -> Iterator[str]:
    if change.description == "changed compatibly" and not verbose:
        yield from (f"  {line}" for line in change.after)
    elif change.change == "changed":
        yield f"  {change.name} {change.description}"
        yield from (f"    - {line}" for line in change.before)
        yield from (f"    + {line}" for line in change.after)
    else:
        yield from (f"  {line}" for line in change.before or change.after)
    if verbose and change.aliases:
        yield f"    likewise {', '.join(change.aliases)}"


def _in_markdown(change: ApiChange) -> str:
    detail = change.description.removeprefix("changed: ")
    if change.change != "changed" or detail == "changed compatibly":
        return f"- {_code(change.name)}"
    escaped = "".join(f"\\{each}" if each in "\\`*_<[" else each for each in detail)
    return f"- {_code(change.name)}: {text.printable(escaped)}"


def _code(words: str) -> str:
    return f"`{text.printable(words).replace('`', chr(39))}`"


def _verdict(report: ApiDiff) -> str:
    if not report.changes:
        summary = "The API is unchanged."
    elif any(each.breaks for each in report.changes):
        summary = "This breaks callers."
    else:
        summary = "This breaks no caller."
    if report.least_version:
        summary += f" The least version that fits is {report.least_version}."
    if report.fits is False:
        summary += f" {report.new_version} does not announce a break."
    return summary
