"""`api diff`: what one release's API adds to, changes in and removes from another's."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelgate._src.api.changes import is_in_examples, snapshot_lines
from wheelgate._src.api.compare import Difference, compare
from wheelgate._src.api.extensions import extensions_of, install_and_import
from wheelgate._src.api.releases import (
    LATEST,
    Baseline,
    ReleasedFile,
    last_release,
    likeness,
    local_files,
    released_files,
    wheel_for,
)
from wheelgate._src.api.settings import api_settings
from wheelgate._src.api.signatures import UNSTATED
from wheelgate._src.api.sources import DamagedWheelError
from wheelgate._src.api.subject import Subject, read_subject, wheels_at
from wheelgate._src.api.surface import Entries, Kind
from wheelgate._src.api.versions import announces_break, least_version
from wheelgate._src.base.errors import InputError
from wheelgate._src.base.parallel import parallel_map
from wheelgate._src.base.report import Report, Severity
from wheelgate._src.project.settings import Settings, declared, load_settings
from wheelgate._src.provision.interpreters import (
    Interpreter,
    describe_interpreter,
    find_interpreters,
)

_ON_INDEX = re.compile(r"(?:(?P<project>[\w.-]+)==)?(?P<version>latest|v?\d[\w.!+-]*)", re.I)


@dataclass(frozen=True, kw_only=True)
class ApiChange:
    """`change` is added, changed or removed. `aliases` are other names that share it."""

    name: str
    change: str
    description: str
    breaks: bool
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ApiDiff(Report):
    """`least_version` is the lowest that may follow `old_version` with these changes.

    `fits` is False if they break callers and `new_version` does not announce that. `notes` name
    what was not compared.
    """

    old: str
    new: str
    old_version: str | None = None
    new_version: str | None = None
    least_version: str | None = None
    fits: bool | None = None
    changes: tuple[ApiChange, ...] = ()


@dataclass(frozen=True)
class _Side:
    """Wheels of one version, or a folder or a wheel whose name tells nothing."""

    project: str | None
    version: Version | None
    wheels: list[ReleasedFile]
    path: Path = Path()


def diff_api(
    old: Path | str,
    new: Path | str = ".",
    *,
    index_url: str | None = None,
    imports: bool = True,
) -> ApiDiff:
    """List how the API of `new` differs from that of `old`, and the least version that fits.

    Each is a project folder, a wheel, a folder of wheels, or on the index "1.2", "latest" or
    "name==1.2". With `imports`, two wheels that have extensions are installed, and their code runs.
    """
    with ExitStack() as downloads:
        before, after = _sides(old, new, index_url, downloads)
        paths, interpreter = _pair(before, after, imports)
        earlier, later = map(_read, paths)
        changes, notes = _changes(earlier, later, interpreter)
    breaks = any(each.breaks for each in changes)
    adds = any(each.change == "added" for each in changes)
    least = fits = None
    if before.version:
        least = str(least_version(before.version, breaks=breaks, adds=adds))
        if after.version:
            fits = not breaks or announces_break(before.version, after.version)
    unreadable = (
        it for each in (earlier, later) for it in each.unreadable_modules(Severity.WARNING)
    )
    return ApiDiff(
        stage="api diff",
        findings=tuple(unreadable),
        notes=tuple(notes),
        old=earlier.name,
        new=later.name,
        old_version=str(before.version) if before.version else None,
        new_version=str(after.version) if after.version else None,
        least_version=least,
        fits=fits,
        changes=tuple(changes),
    )


def _sides(
    old: Path | str, new: Path | str, index_url: str | None, downloads: ExitStack
) -> tuple[_Side, _Side]:
    asked = [
        _ON_INDEX.fullmatch(each) if isinstance(each, str) and not _is_path(each) else None
        for each in (old, new)
    ]
    local = [None if it else _local(Path(each)) for it, each in zip(asked, (old, new), strict=True)]
    names = [*(it["project"] for it in asked if it), *(it.project for it in local if it)]

    def on_index(match: re.Match[str], current: Version | None) -> _Side:
        name = match["project"] or next(filter(None, names), None) or declared(Path(), "name")
        if not name:
            raise InputError(f"Say which project's {match[0]} is meant: NAME=={match[0]}.")
        project = canonicalize_name(name)
        files = downloads.enter_context(
            released_files(project, Baseline(match["version"], index_url))
        )
        # A checkout often still has the version that it last released.
        standing = [each for each in files if current and each.name.version <= current]
        last = last_release(standing or files, None)
        if not (wheels := [each for each in last if each.name.tags]):
            raise InputError(
                f"The index has no wheel of {project} {last[0].name.version if last else LATEST}. "
                "Check --index-url, or unpack an sdist and name the folder."
            )
        return _Side(project, wheels[0].name.version, wheels)

    after = on_index(asked[1], None) if asked[1] else local[1]
    before = on_index(asked[0], after.version if after else None) if asked[0] else local[0]
    assert before
    assert after
    return before, after


def _is_path(text: str) -> bool:
    return Path(text).exists() or text.endswith(".whl")


def _local(path: Path) -> _Side:
    paths = wheels_at(path)
    if files := local_files(paths):
        if len(projects := sorted({each.name.project for each in files})) > 1:
            raise InputError(f"{path} holds wheels of {' and '.join(projects)}. Name one wheel.")
        version = max(each.name.version for each in files)
        return _Side(projects[0], version, [it for it in files if it.name.version == version])
    if paths:
        return _Side(None, None, [], paths[0])
    try:
        return _Side(declared(path, "name"), Version(declared(path, "version") or ""), [], path)
    except InvalidVersion:
        return _Side(declared(path, "name"), None, [], path)


def _pair(before: _Side, after: _Side, imports: bool) -> tuple[list[Path], Interpreter | None]:
    """Two wheels that one interpreter here takes, or else the two that are most alike."""
    pairs = [(old, new) for old in before.wheels for new in after.wheels]
    if not pairs:
        return [it.wheels[0].fetch() if it.wheels else it.path for it in (before, after)], None
    if imports and not all(each.name.is_pure for each in (*before.wheels, *after.wheels)):
        for interpreter in _interpreters():
            old, new = (wheel_for(interpreter, each.wheels) for each in (before, after))
            if old and new:
                return [old.fetch(), new.fetch()], interpreter
    nearest = max(pairs, key=lambda pair: likeness(pair[0].name, pair[1].name))
    return [each.fetch() for each in nearest], None


def _interpreters() -> Iterator[Interpreter]:
    yield describe_interpreter([sys.executable])
    yield from find_interpreters()


def _read(path: Path) -> Subject:
    try:
        return read_subject(
            path, api_settings(load_settings(path) if path.is_dir() else Settings())
        )
    except DamagedWheelError as error:
        raise InputError(f"{path.name} is of no use: {error}.") from error


def _changes(
    old: Subject, new: Subject, interpreter: Interpreter | None
) -> tuple[list[ApiChange], list[str]]:
    as_written = _described(old, new)
    if not extensions_of(old) and not extensions_of(new):
        return _folded(as_written), []
    if not interpreter:
        return _folded(as_written), [
            "Extensions were compared by their stubs alone. Importing them takes two wheels that "
            "one CPython here can run."
        ]
    before, after = parallel_map(
        lambda pair: install_and_import(*pair, interpreter, Settings.smoke_timeout),
        [(old, new), (new, old)],
    )
    views = before.view(after), after.view(before)
    imported = _described(*views)
    seen = [each.surface.entries for each in views]

    def only_stubs_tell(path: str) -> bool:
        entries = [each[path] for each in seen if path in each]
        if not entries:
            return not any(path.startswith(f"{each}.") for each in imported)
        is_vague = any(it.kind is Kind.OBJECT or UNSTATED in it.signatures for it in entries)
        return is_vague and as_written[path][1].change == "changed"

    from_stubs = {
        path: each
        for path, each in as_written.items()
        if only_stubs_tell(path) and not (path in imported and imported[path][1].breaks)
    }
    return _folded(imported | from_stubs), [*before.gaps, *after.gaps]


def _described(old: Subject, new: Subject) -> dict[str, tuple[str, ApiChange]]:
    """By name, where each changed thing is defined, and its change."""
    before, after = old.surface.entries, new.surface.entries
    return {
        each.path: (
            (after.get(each.path) or before[each.path]).origin,
            _change(each, before, after),
        )
        for each in compare(before, new.surface)
        if not is_in_examples(each.path, old) and not _was_only_vague(each, before, after)
    }


def _was_only_vague(difference: Difference, before: Entries, after: Entries) -> bool:
    """An assigned value may have been that very function all along."""
    kinds = {each[difference.path].kind for each in (before, after) if difference.path in each}
    return len(kinds) > 1 and Kind.VALUE in kinds


def _change(difference: Difference, before: Entries, after: Entries) -> ApiChange:
    path = difference.path
    if path not in before and not difference.breaks:
        change = "added"
    else:
        change = "removed" if difference.what == "was removed" else "changed"
    return ApiChange(
        name=path,
        change=change,
        description=difference.what,
        breaks=difference.breaks,
        before=tuple(snapshot_lines(path, before)),
        after=tuple(snapshot_lines(path, after)),
    )


def _folded(changes: dict[str, tuple[str, ApiChange]]) -> list[ApiChange]:
    """One change under its shortest name, however many aliases and subclasses share it."""
    shared = defaultdict(list)
    for path in sorted(changes, key=lambda path: (path.count("."), path != changes[path][0], path)):
        origin, change = changes[path]
        shared[origin or path, change.description].append(change)
    folded = (
        replace(first, aliases=tuple(each.name for each in rest))
        for first, *rest in shared.values()
    )
    return sorted(folded, key=lambda each: each.name)
