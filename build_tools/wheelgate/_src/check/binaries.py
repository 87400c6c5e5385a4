"""Rules that hold a wheel's binaries against its platform tags."""

import re
from collections.abc import Iterable, Iterator

from wheelgate._src.archives import Binary, Wheel
from wheelgate._src.archives.names import is_sample
from wheelgate._src.base.report import Finding, Severity
from wheelgate._src.base.wording import dotted, listing
from wheelgate._src.check import policy
from wheelgate._src.check.loader import Unit, fits, linkage, platform_architectures, platform_format
from wheelgate._src.check.rules import binaries as rules
from wheelgate._src.project.platforms import FIRST_ARM64_MACOS, Platform

_FIRST_ARM64_SIMULATOR = (14, 0)


def damage(wheel: Wheel) -> Iterator[Finding]:
    if not any(map(platform_format, wheel.name.platforms)):
        return
    loaded = linkage(wheel).loaded
    for member in wheel.members:
        if not member.binary and member.name in loaded and not member.is_link:
            cause = f"it is no ELF, Mach-O or PE library ({member.size} bytes)"
            yield rules.DAMAGED.finding(cause, wheel.file, member.name)
        elif member.binary and member.binary.damage and _matters(member.name, loaded):
            cause = f"it cannot be read as {member.binary.format}: {member.binary.damage}"
            yield rules.DAMAGED.finding(cause, wheel.file, member.name)


def architecture(wheel: Wheel) -> Iterator[Finding]:
    loaded = linkage(wheel).loaded
    binaries = {
        member.name: member.binary
        for member in wheel.members
        if member.binary and member.binary.images and _matters(member.name, loaded)
    }
    if wheel.name.is_pure:
        yield from _in_pure_wheel(wheel, binaries)
    for platform in filter(platform_format, wheel.name.platforms):
        any_fits = any(fits(binary, platform) for binary in binaries.values())
        for name, binary in binaries.items():
            if not fits(binary, platform):
                wanted = " and ".join(sorted(platform_architectures(platform)))
                yield rules.ARCHITECTURE.finding(
                    f"it is {binary}, but the tag needs {platform_format(platform)} for {wanted}",
                    wheel.file,
                    name,
                    severity=Severity.WARNING if any_fits and name not in loaded else None,
                )


def libc(wheel: Wheel) -> Iterator[Finding]:
    bundled = linkage(wheel).by_name
    judges = {"manylinux": _glibc_faults, "musllinux": _musl_faults}
    for platform in wheel.name.platforms:
        for unit in linkage(wheel).units if platform.family in judges else ():
            system = [name for name in unit.image.needed if name.lower() not in bundled]
            for judge in (judges[platform.family], _absent_symbols):
                for cause in judge(unit, system, platform):
                    yield rules.LIBC.finding(cause, wheel.file, unit.member)


def executable_stack(wheel: Wheel) -> Iterator[Finding]:
    for unit in linkage(wheel).units:
        if unit.image.executable_stack and unit.image.is_library:
            yield rules.EXECUTABLE_STACK.finding(
                "it asks for an executable stack", wheel.file, unit.member
            )


def apple_systems(wheel: Wheel) -> Iterator[Finding]:
    for platform in wheel.name.platforms:
        architectures = platform_architectures(platform)
        for unit in linkage(wheel).units:
            if unit.format == "Mach-O" and unit.image.architecture in architectures:
                yield from _apple_faults(wheel, unit, platform)


def _matters(member: str, loaded: frozenset[str]) -> bool:
    return member in loaded or not _is_data(member)


def _is_data(member: str) -> bool:
    return is_sample(member.partition("/")[2]) or ".dSYM/" in member


def _in_pure_wheel(wheel: Wheel, binaries: dict[str, Binary]) -> Iterator[Finding]:
    """Helpers for Windows, or libraries for several platforms, are a known practice."""
    extensions = {member.name for member in wheel.extensions.values()}
    one_platform = len(set(map(str, binaries.values()))) == 1
    for name, binary in binaries.items():
        if name in extensions or (one_platform and binary.format != "PE"):
            cause = f"it is {binary}, but the wheel installs on any platform"
            severity = Severity.WARNING if not one_platform or _is_data(name) else None
            yield rules.PURE_TAG.finding(cause, wheel.file, name, severity=severity)


def _glibc_faults(unit: Unit, system: list[str], platform: Platform) -> Iterator[str]:
    if musl := _matching(policy.MUSL_LIBC, system):
        yield f"it is built for musl ({musl}), but the tag promises glibc"
    allowed = policy.linux_policy(platform).symbol_versions
    too_new = set()
    for library, symbol_version in unit.image.symbol_versions:
        family, _, version = symbol_version.partition("_")
        if library not in system or family not in allowed:
            continue
        if family == "GLIBC" and re.fullmatch(r"\d+(\.\d+)+", version):  # policies skip some
            if tuple(map(int, version.split(".")[:2])) > platform.version:
                too_new.add(symbol_version)
        elif version not in allowed[family]:
            too_new.add(symbol_version)
    if too_new:
        yield f"it needs {listing(too_new)}, beyond a system with glibc {dotted(platform.version)}"


def _musl_faults(unit: Unit, system: list[str], platform: Platform) -> Iterator[str]:
    if glibc := _matching(policy.GLIBC, system):
        yield f"it is built for glibc ({glibc}), but the tag promises musl"
    elif platform.version < (1, 2) and (
        newer := _matching(policy.MUSL_1_2_SYMBOLS, unit.image.imports)
    ):
        yield f"it needs {newer} of musl 1.2, but the tag promises {dotted(platform.version)}"


def _matching(pattern: re.Pattern[str], names: Iterable[str]) -> str:
    return listing(name for name in names if pattern.fullmatch(name))


def _absent_symbols(unit: Unit, system: list[str], platform: Platform) -> Iterator[str]:
    absent = policy.linux_policy(platform).absent_symbols
    for library in system:
        if used := listing(unit.image.imports.intersection(absent.get(library, []))):
            yield f"it needs {used}, which {library} lacks on some systems of this tag"


def _apple_faults(wheel: Wheel, unit: Unit, platform: Platform) -> Iterator[Finding]:
    image, promised = unit.image, platform.version
    if image.system and image.system != platform.family:
        cause = f"it is built for {image.system}, not {platform.family}"
        yield rules.ARCHITECTURE.finding(cause, wheel.file, unit.member)
        return
    if image.architecture == "arm64" and platform.family == "macosx":
        promised = max(promised, FIRST_ARM64_MACOS)
        if not image.is_signed:
            yield rules.SIGNATURE.finding("its arm64 code is not signed", wheel.file, unit.member)
    elif platform.architecture == "arm64_iphonesimulator":
        promised = max(promised, _FIRST_ARM64_SIMULATOR)
    if (needed := image.minimum_system) and needed > promised:
        # From macOS 11 on, a tag cannot state the minor version.
        only_minor = platform.family == "macosx" and needed[:1] == promised[:1] != (10,)
        yield rules.DEPLOYMENT_TARGET.finding(
            f"its {image.architecture} code needs {dotted(needed)}, "
            f"but the tag promises {dotted(promised)}",
            wheel.file,
            unit.member,
            severity=Severity.WARNING if only_minor else None,
        )
