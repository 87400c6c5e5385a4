"""Rules that compare a release with the one before it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag

from wheelgate._src.api.releases import likeness
from wheelgate._src.api.versions import verdict_on_break
from wheelgate._src.archives.names import FileName, is_public, is_sample, parse_file_name
from wheelgate._src.base.report import Finding, Severity, format_size
from wheelgate._src.check.platform_losses import worst_loss
from wheelgate._src.check.release import Release
from wheelgate._src.check.rule import Fault, release_rule
from wheelgate._src.project.targets import Target, parse_target

_JUMP_RATIO, _JUMP_BYTES = 1.5, 100_000


@release_rule(
    "platform-dropped",
    Severity.ERROR,
    "The previous release had a wheel for a platform, or for a Python still supported, and this "
    "one has none. A warning if the system only has to be newer.",
    "Build the wheel. If dropping it is meant, ignore this rule for the old wheel's name.",
)
def dropped_platforms(release: Release) -> Iterator[Fault]:
    tags = {tag for wheel in release.wheels for tag in wheel.name.tags}
    for old in release.previous.files if release.previous else ():
        if loss := worst_loss(old.name.tags, tags, release.files[0].requires_python):
            yield Fault(loss[0], file=old.file, severity=loss[1])


def planned_losses(
    last_files: Iterable[str], targets: Iterable[str], requires_python: str
) -> list[Finding]:
    """`platform-dropped` before anything is built. The caller applies `ignore`.

    Only the build tells whether a wheel serves later Pythons too, so such a loss is a warning.
    """
    planned = [parse_target(each) for each in targets]
    admitted = SpecifierSet(requires_python)
    surely = {_tag(target, is_open_ended=False) for target in planned}
    at_best = surely | {_tag(target, is_open_ended=True) for target in planned}
    findings = []
    for file, name in _native_wheels(last_files) if planned else ():
        loss = worst_loss(name.tags, surely, admitted)
        if loss and loss[1] is Severity.ERROR:
            anywhere = {Tag("py3", "none", tag.platform) for tag in surely}
            is_for_any_python = any(tag.interpreter.startswith("py") for tag in name.tags)
            # A newer Python may build an abi3 wheel for an older one.
            may_reach_back = is_for_any_python or any(tag.abi == "abi3" for tag in name.tags)
            best = worst_loss(name.tags, anywhere if may_reach_back else at_best, admitted)
            if best and best[1] is Severity.ERROR:
                findings.append(dropped_platforms.finding(best[0], file))
            elif not is_for_any_python:
                cause = f"{loss[0]}, unless an earlier Python's wheel is abi3"
                findings.append(dropped_platforms.finding(cause, file, severity=Severity.WARNING))
    return findings


@release_rule(
    "module-dropped",
    Severity.ERROR,
    "A public module of the previous release is gone. A note if the version announces a break.",
    "Restore it, or raise the version.",
)
def dropped_modules(release: Release) -> Iterator[Fault]:
    if not release.previous or not (old := release.previous.sample):
        return
    kept = {name for wheel in release.wheels for name in (*wheel.modules, *wheel.packages)}
    severity, fix = verdict_on_break(release.previous.version, release.version)
    dropped = old.modules.keys() - kept
    for module in sorted(filter(is_public, dropped)):
        if module.rpartition(".")[0] not in dropped and not is_sample(f"{module}/"):
            cause = "this public module is gone"
            yield Fault(cause, old.modules[module], file=old.file, severity=severity, fix=fix)


@release_rule(
    "size-jump",
    Severity.WARNING,
    "A file is over 1.5 times the size of its predecessor, and 100 kB larger.",
    "See whether debug symbols, test data or another library came in.",
)
def size_jumps(release: Release) -> Iterator[Fault]:
    for file in release.files:
        peers = [
            old
            for old in (release.previous.files if release.previous else ())
            if likeness(old.name, file.name)[0] or not (old.name.tags or file.name.tags)
        ]
        old = max(peers, key=lambda each: likeness(each.name, file.name), default=None)
        if old and old.size and file.size > max(old.size * _JUMP_RATIO, old.size + _JUMP_BYTES):
            cause = f"it has {format_size(file.size)}, and {old.file} had {format_size(old.size)}"
            yield Fault(cause, file=file.file)


@release_rule(
    "version-order",
    Severity.WARNING,
    "The version is not above the previous one.",
    "Raise the version, or name the release that this one follows.",
)
def version_order(release: Release) -> Iterator[Fault]:
    if release.previous and release.version <= release.previous.version:
        yield Fault(f"{release.version} is not above {release.previous.version}")


@release_rule(
    "project-closed",
    Severity.ERROR,
    "The index takes no upload for this project. A note in a rehearsal.",
    "Unarchive the project in its settings on the index, or ask the index about its quarantine.",
)
def closed_project(release: Release) -> Iterator[Fault]:
    if release.previous and any(each.is_closed for each in release.previous.files):
        yield Fault(closure(release.project).message)


def closure(project: str) -> Finding:
    """`project-closed`, for a stage that reads the index itself."""
    return closed_project.finding(f"{project} is archived or in quarantine")


def _native_wheels(files: Iterable[str]) -> Iterator[tuple[str, FileName]]:
    for file in sorted(files):
        with suppress(ValueError):
            if (name := parse_file_name(file)).tags and not name.is_pure:
                yield file, name


def _tag(target: Target, *, is_open_ended: bool) -> Tag:
    """With no version of the system, which only the build tells."""
    interpreter = f"{target.implementation.replace('gp', 'graalpy')}3{target.python[1]}"
    abi = ("abi3" if is_open_ended else interpreter) + "t" * target.free_threaded
    return Tag(interpreter, abi, target.identifier.partition("-")[2])
