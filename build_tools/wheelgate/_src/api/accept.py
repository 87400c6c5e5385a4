"""The `api accept` stage."""

from difflib import unified_diff
from pathlib import Path

from wheelgate._src.api.settings import api_settings
from wheelgate._src.api.snapshot import check_format, format_snapshot
from wheelgate._src.api.sources import DamagedWheelError, shown_path
from wheelgate._src.api.subject import read_subject, wheels_at
from wheelgate._src.base.errors import InputError
from wheelgate._src.base.output import write_atomically
from wheelgate._src.base.report import FileResult, Report, Severity
from wheelgate._src.project.settings import Settings, load_settings

_STAGE = "api accept"


def accept_api(target: Path | str = ".", settings: Settings | None = None) -> Report:
    """Write the snapshot from a project folder or a wheel, which accepts every change in it."""
    target = Path(target)
    wheels = wheels_at(target)
    settings = settings or load_settings("." if wheels else target)
    api = api_settings(settings)
    try:
        subject = read_subject(wheels[0] if wheels else target, api)
    except DamagedWheelError as error:
        raise InputError(f"{wheels[0]} is of no use: {error}.") from error
    entries = subject.surface.entries
    # Either would make the snapshot lose names that the project has.
    faults = (*subject.stale_files(), *subject.unreadable_modules(Severity.ERROR))
    if faults := tuple(each for each in faults if not settings.ignores(each)):
        return Report(stage=_STAGE, findings=faults)
    if not entries:
        raise InputError(f"{target} has no public module. Set `packages` in [tool.wheelgate.api].")

    name = shown_path(api.snapshot, settings.project)
    old = _present_text(api.snapshot)
    new = format_snapshot(entries)
    if old != new:
        write_atomically(api.snapshot, new.encode())
    status = "unchanged" if old == new else "updated" if old else "created"
    result = FileResult(name, status, f"{len(entries)} public names")
    return Report(stage=_STAGE, files=(result,), notes=_changed_lines(old, new) if old else ())


def _changed_lines(old: str, new: str) -> tuple[str, ...]:
    diff = unified_diff(old.splitlines(), new.splitlines(), n=0, lineterm="")
    changed = (line for line in diff if not line.startswith(("---", "+++", "@@")))
    return tuple(f"{line[0]} {line[1:]}" for line in changed)


def _present_text(path: Path) -> str:
    """A damaged snapshot is replaced, as after a merge, but no other file and no newer format."""
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else ""
    if text.strip():
        check_format(path, text)
    return text
