"""Name what differs between two builds."""

from collections.abc import Iterator, Sequence

from wheelgate._src.archives import differing_members
from wheelgate._src.base.files import file_digest
from wheelgate._src.base.report import Finding
from wheelgate._src.build import rules
from wheelgate._src.builders.job import Built


def differences(first: Sequence[Built], second: Sequence[Built]) -> Iterator[Finding]:
    ours, theirs = ({each.path.name: each.path for each in files} for files in (first, second))
    for name in sorted(ours.keys() ^ theirs.keys()):
        yield rules.NOT_REPRODUCIBLE.finding("only one of two builds gave this file", name)
    for name in sorted(ours.keys() & theirs.keys()):
        if file_digest(ours[name]) == file_digest(theirs[name]):
            continue
        members = differing_members(ours[name], theirs[name])
        for member in members:
            yield rules.NOT_REPRODUCIBLE.finding("differs between two builds", name, member)
        if not members:
            cause = "the members are the same in two builds, but their order, times or modes differ"
            yield rules.NOT_REPRODUCIBLE.finding(cause, name)
