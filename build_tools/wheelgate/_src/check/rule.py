"""A rule of `check` is one decorated function, in a module that base/catalogue.py lists."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import TypeVar

from wheelgate._src.archives import Sdist, Wheel
from wheelgate._src.base.report import Finding, Rule, Severity
from wheelgate._src.base.secrets import mask
from wheelgate._src.check.release import Release

_File = TypeVar("_File", bound=Wheel | Sdist)


@dataclass(frozen=True)
class Fault:
    """What a rule yields. Faults with one message are shown as one cause, so it names no place."""

    message: str
    member: str | None = None
    _: KW_ONLY
    file: str | None = None
    severity: Severity | None = None  # if not the rule's own
    fix: str | None = None


@dataclass(frozen=True)
class Check(Rule):
    find: Callable[[Release], Iterable[Fault]] = field(repr=False)

    def findings(self, release: Release) -> Iterator[Finding]:
        for each in self.find(release):
            yield self.finding(
                mask(each.message), each.file, each.member, severity=each.severity, fix=each.fix
            )


def release_rule(
    name: str, severity: Severity, summary: str, fix: str
) -> Callable[[Callable[[Release], Iterable[Fault]]], Check]:
    """For a function of the whole release."""
    return lambda find: Check(name, severity, summary, fix, find)


def file_rule(
    name: str, severity: Severity, summary: str, fix: str
) -> Callable[[Callable[[Wheel | Sdist], Iterable[Fault]]], Check]:
    """For a function of one wheel or sdist."""
    return lambda find: Check(
        name, severity, summary, fix, lambda release: in_each(release.files, find)
    )


def wheel_rule(
    name: str, severity: Severity, summary: str, fix: str
) -> Callable[[Callable[[Wheel], Iterable[Fault]]], Check]:
    """For a function of one wheel."""
    return lambda find: Check(
        name, severity, summary, fix, lambda release: in_each(release.wheels, find)
    )


def in_each(files: Iterable[_File], find: Callable[[_File], Iterable[Fault]]) -> Iterator[Fault]:
    for file in files:
        yield from (replace(fault, file=file.file) for fault in find(file))
