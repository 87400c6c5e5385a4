"""Rules that compare a release with the one before it."""

import sys
from collections.abc import Iterator

from packaging.tags import Tag
from packaging.utils import canonicalize_name

from wheelgate._src.archives import Wheel
from wheelgate._src.archives.names import is_public, is_sample
from wheelgate._src.base.report import Finding, Severity, format_size
from wheelgate._src.base.wording import dotted
from wheelgate._src.check.previous import Previous, PreviousFile, likeness
from wheelgate._src.check.release import Release, pythons_of
from wheelgate._src.check.rules import metadata as metadata_rules
from wheelgate._src.check.rules import release as rules
from wheelgate._src.project.platforms import FIRST_ARM64_MACOS, Platform, parse_platform

_JUMP_RATIO, _JUMP_BYTES = 1.5, 100_000


def compare(release: Release, previous: Previous | None) -> Iterator[Finding]:
    if previous is None:
        if release.project in set(map(canonicalize_name, sys.stdlib_module_names)):
            cause = f"{release.project} is a module of the standard library"
            yield metadata_rules.STDLIB_NAME.finding(cause, release.files[0].file)
        return
    if release.version <= previous.version:
        yield rules.VERSION_ORDER.finding(f"{release.version} is not above {previous.version}")
    for old in previous.files:
        yield from _dropped_platforms(release, old)
    yield from _size_jumps(release, previous)
    if previous.sample:
        yield from _dropped_modules(release, previous.sample)


def _dropped_platforms(release: Release, old: PreviousFile) -> Iterator[Finding]:
    """One finding for an old wheel whose users would now have to compile, or get slower code."""
    losses = [
        loss
        for tag in sorted(old.name.tags, key=str)
        for architecture in sorted(parse_platform(tag.platform).architectures)
        if (loss := _loss(release, tag, architecture))
    ]
    if losses:
        cause, severity = min(losses, key=lambda loss: loss[1] is not Severity.ERROR)
        yield rules.PLATFORM_DROPPED.finding(cause, old.file, severity=severity)


def _loss(release: Release, tag: Tag, architecture: str) -> tuple[str, Severity] | None:
    before = parse_platform(tag.platform)
    machine = Platform(before.family, architecture)
    # A Python that Requires-Python now excludes keeps getting the old release.
    pythons = [each for each in pythons_of(tag) if release.files[0].allows_python(each)]
    heirs = _heirs(release, tag, machine, pythons[0] if pythons else None)
    native = [heir for heir in heirs if heir.family != "any" or before.family == "any"]
    who = f"Python {dotted(pythons[0])} on {tag.platform}" if pythons else tag.platform
    if not heirs:
        return f"no wheel follows this one for {who}", Severity.ERROR
    if not native:
        return f"only the pure wheel follows this one for {who}", Severity.WARNING
    oldest = min(heir.version for heir in native)
    if oldest > max(before.version, FIRST_ARM64_MACOS if architecture == "arm64" else ()):
        return f"{who} now needs version {dotted(oldest)} of its system or libc", Severity.WARNING
    if pythons and not _heirs(release, tag, machine, pythons[-1]):
        return "it served every later Python, and the new wheels do not", Severity.WARNING
    return None


def _heirs(
    release: Release, old: Tag, machine: Platform, python: tuple[int, int] | None
) -> list[Platform]:
    """The platforms of the current wheels that serve this machine and Python."""
    tags = (tag for wheel in release.wheels for tag in wheel.name.tags)
    return [
        platform
        for tag in tags
        if (platform := parse_platform(tag.platform)).serves(machine)
        and (python is None or (python in pythons_of(tag) and _same_kind(old, tag)))
    ]


def _same_kind(old: Tag, new: Tag) -> bool:
    """Whether both are for one implementation, and both or neither free-threaded."""
    if "py" in (old.interpreter[:2], new.interpreter[:2]):
        return True
    same_threading = old.abi.endswith("t") == new.abi.endswith("t") or new.abi == "none"
    return old.interpreter[:2] == new.interpreter[:2] and same_threading


def _size_jumps(release: Release, previous: Previous) -> Iterator[Finding]:
    for file in release.files:
        peers = [
            old
            for old in previous.files
            if likeness(old.name, file.name)[0] or not (old.name.tags or file.name.tags)
        ]
        old = max(peers, key=lambda each: likeness(each.name, file.name), default=None)
        if old and old.size and file.size > max(old.size * _JUMP_RATIO, old.size + _JUMP_BYTES):
            cause = f"it has {format_size(file.size)}, and {old.file} had {format_size(old.size)}"
            yield rules.SIZE_JUMP.finding(cause, file.file)


def _dropped_modules(release: Release, old: Wheel) -> Iterator[Finding]:
    kept = {name for wheel in release.wheels for name in (*wheel.modules, *wheel.packages)}
    dropped = old.modules.keys() - kept
    for module in sorted(filter(is_public, dropped)):
        if module.rpartition(".")[0] not in dropped and not is_sample(f"{module}/"):
            cause = f"the public module {module} is gone"
            yield rules.MODULE_DROPPED.finding(cause, old.file, old.modules[module])
