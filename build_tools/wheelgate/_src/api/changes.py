"""Findings for what has changed since the snapshot or the previous release."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from wheelgate._src.api import rules
from wheelgate._src.api.compare import compare
from wheelgate._src.api.signatures import UNSTATED
from wheelgate._src.api.snapshot import format_entry
from wheelgate._src.api.subject import Subject
from wheelgate._src.api.surface import Entries
from wheelgate._src.api.versions import verdict_on_break
from wheelgate._src.base.report import Finding, Severity
from wheelgate._src.project.settings import Settings

_EXAMPLES = re.compile(r"(.+?\.(?:examples?|demos?|benchmarks?|docs?))(?:\.|$)")
_OTHER_NAMES_SHOWN = 5
_FOR_THE_NOTES = "Mention it in the release notes."
_ACCEPT_WITHOUT_SNAPSHOT = (
    "Restore it. If the break is meant, run `wheelgate api accept` to start a snapshot, or add "
    '"api-break:NAME" to `ignore`.'
)


def since_snapshot(
    subject: Subject, old: Entries, baseline: str, settings: Settings
) -> Iterator[Finding]:
    """One finding for a change, however many aliases and subclasses share it."""
    new = subject.surface.entries
    shared = defaultdict(list)
    for each in compare(old, subject.surface):
        rule = rules.BREAK if each.breaks else rules.CHANGED
        if not settings.ignores(rule.finding("", subject.name, each.path)):
            entry = new.get(each.path) or old[each.path]
            shared[rule, each.what, entry.origin or each.path].append(each.path)
    for (rule, what, origin), paths in shared.items():
        path, *others = sorted(paths, key=lambda each: (each.count("."), each != origin, each))
        lines = [f"{path} {what} (against {baseline})", *_diff(path, old, new), *_also(others)]
        yield rule.finding("\n".join(lines), subject.name, path)


def since_previous(
    subject: Subject, earlier: Subject, snapshot: Entries | None, settings: Settings
) -> Iterator[Finding]:
    """Between wheels, the version must announce a break. A source tree has only its snapshot."""
    for finding in since_snapshot(subject, earlier.surface.entries, earlier.name, settings):
        path = finding.member or ""
        if is_in_examples(path, earlier):
            continue
        if finding.rule == rules.CHANGED.name:
            yield replace(finding, severity=Severity.NOTE, fix=_FOR_THE_NOTES)
        elif earlier.version and subject.version and subject.version > earlier.version:
            severity, fix = verdict_on_break(earlier.version, subject.version)
            yield replace(finding, severity=severity, fix=fix)
        elif snapshot is None:
            yield replace(finding, fix=_ACCEPT_WITHOUT_SNAPSHOT)
        elif snapshot.get(path) == subject.surface.entries.get(path):
            fix = f"The snapshot accepts this break. {_FOR_THE_NOTES}"
            yield replace(finding, severity=Severity.WARNING, fix=fix)
        else:
            yield finding


def is_in_examples(path: str, subject: Subject) -> bool:
    """Scripts that ship for reading are no promise to callers."""
    match = _EXAMPLES.match(path)
    names = subject.sources.modules
    return match is not None and any(name.startswith(f"{match[1]}.") for name in names)


def snapshot_lines(path: str, entries: Entries) -> list[str]:
    lines = format_entry(path, entries[path]) if path in entries else []
    return [line.removesuffix(UNSTATED) for line in lines]


def _diff(path: str, old: Entries, new: Entries) -> Iterator[str]:
    """The snapshot's lines, where they tell more than that a name came or went."""
    for sign, entries in (("-", old), ("+", new)):
        if path in entries and (entries[path].signatures or (path in old and path in new)):
            yield from (f"{sign} {line}" for line in snapshot_lines(path, entries))


def _also(paths: list[str]) -> Iterator[str]:
    if paths:
        more = len(paths) - _OTHER_NAMES_SHOWN
        shown = ", ".join(paths[:_OTHER_NAMES_SHOWN])
        yield f"likewise {shown}" + f" and {more} more" * (more > 0)
