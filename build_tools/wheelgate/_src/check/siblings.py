"""Modules that some wheels of a release have and others lack, and whether that is meant."""

import re
from collections import defaultdict
from collections.abc import Iterator

from wheelgate._src.archives import Wheel
from wheelgate._src.archives.names import pythons_of
from wheelgate._src.base.report import Severity
from wheelgate._src.check.release import Release
from wheelgate._src.check.rule import Fault
from wheelgate._src.check.source import imported_at_start, is_optional

NAMES_A_SYSTEM = re.compile(r"[._](?:posix|unix|linux|darwin|macos|osx|win(?:32|dows)?)(?:[._]|$)")
_CPUS = {"amd64": "x86_64", "arm64": "aarch64", "x86": "i686"}


def lost_modules(release: Release, *, is_source: bool) -> Iterator[Fault]:
    """Either those in Python, or the extensions."""
    wheels = [each for each in release.wheels if each.tree and any(map(pythons_of, each.name.tags))]
    holders: defaultdict[str, list[Wheel]] = defaultdict(list)
    for wheel in wheels:
        for module in wheel.modules:
            holders[module].append(wheel)
    for wheel in wheels:
        for module in sorted(holders.keys() - wheel.modules.keys()):
            path = holders[module][0].modules[module]
            if path.endswith(".py") != is_source:
                continue
            member = path if is_source else module.replace(".", "/")
            if module in imported_at_start(wheel):
                cause = "the package imports it, and only other wheels have it"
                yield Fault(cause, member, file=wheel.file)
            elif severity := _severity(release, wheel, module, holders[module], wheels):
                yield Fault("only other wheels have it", member, file=wheel.file, severity=severity)


def _severity(
    release: Release, wheel: Wheel, module: str, holders: list[Wheel], peers: list[Wheel]
) -> Severity | None:
    path = holders[0].modules[module]
    is_source = path.endswith(".py")
    if not is_source:
        peers = [peer for peer in peers if not peer.name.is_pure]
    if wheel not in peers or (is_source and release.sdist and path not in release.sources):
        return None  # a pure fallback, or a module that only some builds generate
    is_alone = len(peers) - len(holders) == 1 and len(holders) > 1
    if not is_source and _python_explains(wheel, holders):
        is_lost = False
    elif _has_twin(wheel, holders):
        is_lost = True
    elif NAMES_A_SYSTEM.search(module):
        return None
    elif is_source and path in release.sources:
        is_lost = is_alone or _family(wheel) in map(_family, holders)
    else:
        is_odd = is_alone and not _platform_explains(wheel, holders)
        is_lost = is_odd and not is_optional(wheel, module)
    if is_lost:
        return Severity.ERROR
    is_usual = is_alone or (2 * len(holders) >= len(peers) and (is_source or len(peers) == 2))
    return Severity.WARNING if is_usual else None


def _python_explains(wheel: Wheel, holders: list[Wheel]) -> bool:
    """Whether the holders are all for older Pythons, or all for newer ones."""

    def python(each: Wheel) -> tuple[int, int]:
        return min((it for tag in each.name.tags for it in pythons_of(tag)), default=(0, 0))

    return not min(map(python, holders)) <= python(wheel) <= max(map(python, holders))


def _family(wheel: Wheel) -> str:
    return wheel.name.platforms[0].family


def _has_twin(wheel: Wheel, holders: list[Wheel]) -> bool:
    """Whether a wheel of the same platform and kind of Python, but another version, has it."""

    def kind(each: Wheel) -> set[tuple[str, str]]:
        return {(re.sub(r"\d", "", tag.abi), tag.platform) for tag in each.name.tags}

    return any(kind(holder) == kind(wheel) for holder in holders)


def _platform_explains(wheel: Wheel, holders: list[Wheel]) -> bool:
    """Whether a module could be meant just for the holders' systems, CPUs or Pythons."""

    def traits(each: Wheel) -> set[object]:
        tag, platform = min(each.name.tags, key=str), each.name.platforms[0]
        cpu = _CPUS.get(platform.architecture, platform.architecture)
        return {platform.family == "win", cpu, re.sub(r"\d", "", tag.abi)}

    shared = set().union(*map(traits, holders))
    families = set(map(_family, holders))
    is_linux_only = all(family.endswith("linux") for family in families)
    return not traits(wheel) <= shared or (is_linux_only and _family(wheel) not in families)
