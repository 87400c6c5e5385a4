"""The `api check` stage."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from wheelgate._src.api import rules
from wheelgate._src.api.agreement import differences
from wheelgate._src.api.changes import since_previous, since_snapshot
from wheelgate._src.api.generate import reference_page, reference_state
from wheelgate._src.api.settings import ApiSettings, api_settings
from wheelgate._src.api.snapshot import read_snapshot
from wheelgate._src.api.sources import DamagedWheelError, shown_path
from wheelgate._src.api.subject import Subject, read_subject, wheels_at
from wheelgate._src.api.surface import Entries
from wheelgate._src.base.errors import InputError
from wheelgate._src.base.report import FileResult, Finding, Report, Severity
from wheelgate._src.project.settings import Settings, load_settings


def check_api(
    target: Path | str = ".",
    settings: Settings | None = None,
    *,
    previous: Path | str | None = None,
    strict: bool = False,
) -> Report:
    """Find stale files, leaks and breaks in a project folder, a wheel or a folder of wheels.

    `previous` is the last release, in any of those forms. Leaks are errors if the project uses
    marks or a snapshot, or with `strict`. None of the code is run.
    """
    target = Path(target)
    wheels = wheels_at(target)
    settings = settings or load_settings("." if wheels else target)
    earlier = [] if previous is None else (wheels_at(Path(previous)) or [Path(previous)])
    return judge(wheels or [target], earlier, settings, strict=strict)


def judge(
    targets: Sequence[Path], previous: Sequence[Path], settings: Settings, *, strict: bool = False
) -> Report:
    """Judge the first target in full, and the others by how they differ from it."""
    api = api_settings(settings)
    findings: list[Finding] = []
    files: list[FileResult] = []
    first: Subject | None = None
    for target in targets:
        try:
            subject = read_subject(target, api)
        except DamagedWheelError as error:
            found, detail = [rules.DAMAGED.finding(str(error), target.name)], ""
        else:
            if first is None:
                first = subject
                found, detail = _judge_alone(subject, previous, settings, strict=strict)
            else:
                found, detail = list(differences(subject, first)), f"compared with {first.name}"
        found = [each for each in found if not settings.ignores(each)]
        refused = any(each.severity is Severity.ERROR for each in found)
        files.append(FileResult(target.resolve().name, "refused" if refused else "passed", detail))
        findings += found
    return Report(stage="api check", findings=tuple(findings), files=tuple(files))


def snapshot_for(subject: Subject, api: ApiSettings) -> Entries | None:
    """The project's snapshot, unless the subject is a wheel of some other project."""
    if not api.has_snapshot:
        return None
    snapshot = read_snapshot(api.snapshot)
    is_foreign = subject.sources.is_wheel and not any(map(subject.sources.owns, snapshot))
    return None if is_foreign else snapshot


def _judge_alone(
    subject: Subject, previous: Sequence[Path], settings: Settings, *, strict: bool
) -> tuple[list[Finding], str]:
    api = api_settings(settings)
    snapshot = snapshot_for(subject, api)
    strict = strict or subject.uses_marks or snapshot is not None
    severity = Severity.ERROR if strict else Severity.WARNING
    count = len(subject.public_modules)
    details = [f"{count} public module{'s' * (count != 1)}"]

    findings = list(subject.stale_files())
    if not findings and api.reference and not subject.sources.is_wheel:
        findings += _stale_reference(subject, api.reference)
    findings += subject.leaks(severity, settings)
    if snapshot is not None:
        name = shown_path(api.snapshot, settings.project)
        findings += since_snapshot(subject, snapshot, name, settings)
        details.append(f"compared with {name}")
    if previous:
        earlier = _read_previous(previous, subject)
        findings += since_previous(subject, earlier, snapshot, settings)
        details.append(f"compared with {earlier.name}")
    return [*findings, *subject.unreadable_modules(severity)], "; ".join(details)


def _stale_reference(subject: Subject, path: Path) -> Iterator[Finding]:
    if state := reference_state(path, reference_page(subject.plan)):
        name = shown_path(path, subject.sources.origin)
        yield rules.STALE.finding(f"the API reference {name} is {state}", name)


def _read_previous(previous: Sequence[Path], subject: Subject) -> Subject:
    """Of several wheels, the newest of this project, and of those the one with the same tags."""
    name, _, tags = _identity(subject.sources.origin)

    def closeness(wheel: Path) -> tuple[bool, Version, bool]:
        other_name, version, other_tags = _identity(wheel)
        return other_name == name, version, bool(tags & other_tags)

    path = max(previous, key=closeness)
    own_settings = load_settings(path) if path.is_dir() else Settings()
    try:
        return read_subject(path, api_settings(own_settings))
    except DamagedWheelError as error:
        raise InputError(f"The previous wheel {path} is of no use: {error}.") from error


def _identity(path: Path) -> tuple[str, Version, frozenset[Tag]]:
    try:
        name, version, _, tags = parse_wheel_filename(path.name)
    except InvalidWheelFilename:
        return "", Version("0"), frozenset()
    return name, version, tags
