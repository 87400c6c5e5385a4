"""What every stage returns: findings under stable rule names, and what became of each file."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from enum import StrEnum
from typing import Any

JSON_FORMAT = 1


class Severity(StrEnum):
    """Only an error refuses a release."""

    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One fault. `file` is an archive's name or a source path; `member` lies inside it."""

    rule: str
    severity: Severity
    message: str
    fix: str
    file: str | None = None
    member: str | None = None


@dataclass(frozen=True)
class Rule:
    """A kind of fault. Users write its name in `ignore`, so the name never changes."""

    name: str
    severity: Severity
    summary: str
    fix: str

    def finding(
        self,
        message: str,
        file: str | None = None,
        member: str | None = None,
        *,
        severity: Severity | None = None,
        fix: str | None = None,
    ) -> Finding:
        """A finding of this rule, with its usual severity and fix unless others are given."""
        return Finding(
            rule=self.name,
            severity=severity or self.severity,
            message=message,
            fix=fix or self.fix,
            file=file,
            member=member,
        )


@dataclass(frozen=True)
class FileResult:
    """What a stage did with one file, such as "kept", "passed" or "not run", and why or where."""

    name: str
    status: str
    detail: str = ""
    size: int | None = None


@dataclass(frozen=True, kw_only=True)
class Report:
    """A stage's verdict. A subclass's further fields show in the JSON form too."""

    stage: str
    findings: tuple[Finding, ...] = ()
    files: tuple[FileResult, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def errors(self) -> tuple[Finding, ...]:
        """The findings that refuse the release."""
        return tuple(each for each in self.findings if each.severity is Severity.ERROR)

    @property
    def ok(self) -> bool:
        """Whether the release may go on. Warnings are allowed."""
        return not self.errors

    def to_json(self) -> dict[str, Any]:
        """The report as values that `json.dumps` takes."""
        return {"format": JSON_FORMAT, "ok": self.ok, **_fields_to_json(self)}


def format_size(size: int) -> str:
    """A number of bytes in decimal units."""
    for unit, scale in (("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size} B"


def _fields_to_json(value: Any) -> dict[str, Any]:
    shown = (field.name for field in fields(value) if field.repr)
    return {name: _to_json(getattr(value, name)) for name in shown}


def _to_json(value: object) -> object:
    if isinstance(value, Report):
        return value.to_json()
    if is_dataclass(value):
        return _fields_to_json(value)
    if isinstance(value, Mapping):
        return {str(key): _to_json(each) for key, each in value.items()}
    if isinstance(value, tuple | list):
        return [_to_json(each) for each in value]
    return value if isinstance(value, int | float | None) else str(value)
