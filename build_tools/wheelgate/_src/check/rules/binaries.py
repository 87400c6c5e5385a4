"""Rules that hold a wheel's binaries against its platform tags."""

import re
from collections.abc import Iterable, Iterator

from wheelgate._src.archives import Binary, Wheel
from wheelgate._src.archives.names import is_sample, module_name
from wheelgate._src.base.report import Severity
from wheelgate._src.base.wording import dotted, listing
from wheelgate._src.check import policy, source
from wheelgate._src.check.loader import (
    Unit,
    fits,
    linkage,
    oldest_platforms,
    platform_architectures,
    platform_format,
)
from wheelgate._src.check.rule import Fault, wheel_rule
from wheelgate._src.project.platforms import FIRST_ARM64_MACOS, Platform

_FIRST_ARM64_SIMULATOR = (14, 0)
_OLDEST_MACOS_IN_USE = (10, 13)
_FIRST_GLIBC_FOR_V2 = (2, 34)  # the distributions of that image demand x86-64-v2 themselves
_CPU_VARIANT = re.compile(r"avx|sse\d|x86.64.v\d|haswell|skylake|icelake|zen\d|fma", re.IGNORECASE)
_COMMON_PAGE, _LARGEST_PAGE = 2**14, 2**16


@wheel_rule(
    "binary-damaged",
    Severity.ERROR,
    "An extension or a library is cut short, has a misaligned segment, or is no binary at all.",
    "Build it again, and look at each step that changes it afterwards.",
)
def damage(wheel: Wheel) -> Iterator[Fault]:
    if not any(map(platform_format, wheel.name.platforms)):
        return
    loaded = linkage(wheel).loaded
    for member in wheel.members:
        if (
            not member.binary
            and member.name in loaded
            and not (member.is_link or member.scan.is_lfs_pointer)
        ):
            cause = f"it is no library of any known format ({member.size} bytes)"
            yield Fault(cause, member.name)
        elif member.binary and member.binary.damage and _matters(member.name, loaded):
            cause = f"it cannot be read as {member.binary.format}: {member.binary.damage}"
            yield Fault(cause, member.name)


@wheel_rule(
    "architecture",
    Severity.ERROR,
    "A binary is for another system or architecture than the tag. A warning for one that no "
    "extension loads, beside one that fits.",
    "Build with the target's compiler in a clean folder, or correct the tag.",
)
def architecture(wheel: Wheel) -> Iterator[Fault]:
    links, binaries = linkage(wheel), _binaries(wheel)
    for platform in filter(platform_format, wheel.name.platforms):
        any_fits = any(fits(binary, platform) for binary in binaries.values())
        wanted = " and ".join(sorted(platform_architectures(platform)))
        for name, binary in binaries.items():
            if not fits(binary, platform):
                yield Fault(
                    f"it is {binary}, but the tag needs {platform_format(platform)} for {wanted}",
                    name,
                    severity=Severity.WARNING if any_fits and name not in links.loaded else None,
                )
    for platform, unit in _apple_units(wheel):
        if unit.image.system not in ("", platform.family):
            yield Fault(f"it is built for {unit.image.system}, not {platform.family}", unit.member)


@wheel_rule(
    "binary-in-pure-wheel",
    Severity.ERROR,
    "A wheel for any platform holds an extension, or a library for one platform only.",
    "Have the build backend tag the wheel for its platform.",
)
def pure_tag(wheel: Wheel) -> Iterator[Fault]:
    """Helpers for Windows, or libraries for several platforms, are a known practice."""
    binaries = _binaries(wheel) if wheel.name.is_pure else {}
    extensions = {member.name for member in wheel.extensions.values()}
    one_platform = len(set(map(str, binaries.values()))) == 1
    for name, binary in binaries.items():
        if name in extensions or (one_platform and binary.format != "PE"):
            cause = f"it is {binary}, but the wheel installs on any platform"
            severity = Severity.WARNING if not one_platform or _is_data(name) else None
            yield Fault(cause, name, severity=severity)


@wheel_rule(
    "libc",
    Severity.ERROR,
    "A binary is built for the other C library, or needs a newer glibc, musl or libstdc++ than "
    "the tag promises.",
    "Build in the image for this tag, or let `auditwheel repair` choose the tag.",
)
def libc(wheel: Wheel) -> Iterator[Fault]:
    bundled = linkage(wheel).by_name
    judges = {"manylinux": _glibc_faults, "musllinux": _musl_faults}
    for platform in oldest_platforms(wheel):
        for unit in linkage(wheel).units if platform.family in judges else ():
            system = [name for name in unit.image.needed if name.lower() not in bundled]
            for judge in (judges[platform.family], _absent_symbols):
                for cause in judge(unit, system, platform):
                    yield Fault(cause, unit.member)


@wheel_rule(
    "executable-stack",
    Severity.ERROR,
    "A library asks for an executable stack, which glibc 2.41 and SELinux refuse.",
    "Link with -Wl,-z,noexecstack.",
)
def executable_stack(wheel: Wheel) -> Iterator[Fault]:
    for unit in linkage(wheel).units:
        if unit.image.executable_stack and unit.image.is_library:
            yield Fault("it asks for an executable stack", unit.member)


@wheel_rule(
    "deployment-target",
    Severity.ERROR,
    "A binary needs a newer macOS or iOS than the tag promises. A warning for a minor version, "
    "which no tag can state, and up to macOS 10.13, where python.org's installers start.",
    "Set MACOSX_DEPLOYMENT_TARGET for all that you compile, or raise the tag.",
)
def deployment_target(wheel: Wheel) -> Iterator[Fault]:
    for platform, unit in _apple_units(wheel):
        image, promised = unit.image, platform.version
        if image.architecture == "arm64" and platform.family == "macosx":
            promised = max(promised, FIRST_ARM64_MACOS)
        elif platform.architecture == "arm64_iphonesimulator":
            promised = max(promised, _FIRST_ARM64_SIMULATOR)
        if image.system == platform.family and (needed := image.minimum_system or ()) > promised:
            # From macOS 11 on, a tag cannot state the minor version.
            only_minor = platform.family == "macosx" and needed[:1] == promised[:1] != (10,)
            yield Fault(
                f"its {image.architecture} code needs {dotted(needed)}, "
                f"but the tag promises {dotted(promised)}",
                unit.member,
                severity=Severity.WARNING if only_minor or needed <= _OLDEST_MACOS_IN_USE else None,
            )


@wheel_rule(
    "code-signature",
    Severity.ERROR,
    "An arm64 Mach-O file has no signature, or has changed since, so macOS does not load it.",
    "Run `codesign --force --sign -` after changing a binary, as delocate does.",
)
def code_signature(wheel: Wheel) -> Iterator[Fault]:
    for platform, unit in _apple_units(wheel):
        image = unit.image
        if platform.family == "macosx" and image.architecture == "arm64" and not image.is_signed:
            yield Fault("its arm64 code is not signed", unit.member)
        elif platform.family == "macosx" and image.has_stale_signature:
            yield Fault("its signature is stale: it was changed after signing", unit.member)


@wheel_rule(
    "cpu-level",
    Severity.ERROR,
    "A binary's ELF note demands more than the plain x86-64 of the tag. A warning where the "
    "package may choose another at run time.",
    "Compile without -march=native or -march=x86-64-vN, or choose such kernels at run time.",
)
def cpu_level(wheel: Wheel) -> Iterator[Fault]:
    links = linkage(wheel)
    has_plain = any(unit.image.cpu_level == 1 for unit in links.units)
    is_recent = all(each.version >= _FIRST_GLIBC_FOR_V2 for each in wheel.name.platforms)
    for unit in (unit for unit in links.units if unit.image.cpu_level > 1):
        is_needed = module_name(unit.path) in source.imported_at_start(wheel)
        if not is_needed and _CPU_VARIANT.search(unit.path):
            continue
        is_bundled = unit.member in links.loaded and unit.path not in wheel.extensions
        is_certain = is_needed or is_bundled or not has_plain
        is_tolerated = is_recent and unit.image.cpu_level == 2
        yield Fault(
            f"it demands x86-64-v{unit.image.cpu_level}, but the tag promises any x86-64 CPU",
            unit.member,
            severity=None if is_certain and not is_tolerated else Severity.WARNING,
        )


@wheel_rule(
    "page-size",
    Severity.ERROR,
    "An aarch64 or ppc64le library is aligned for small pages, so kernels with 16 or 64 KiB pages "
    "cannot load it. A warning if only the latter fail.",
    "Link with -Wl,-z,max-page-size=65536, and repair with a current patchelf.",
)
def page_size(wheel: Wheel) -> Iterator[Fault]:
    links = linkage(wheel)
    for unit in links.units if all(each.is_linux for each in wheel.name.platforms) else ():
        size = unit.image.page_size
        if unit.image.architecture in ("aarch64", "ppc64le") and 0 < size < _LARGEST_PAGE:
            yield Fault(
                f"its segments have an alignment of {size >> 10} KiB, not 64 KiB",
                unit.member,
                severity=None
                if size < _COMMON_PAGE and unit.member in links.loaded
                else Severity.WARNING,
            )


@wheel_rule(
    "fast-math",
    Severity.ERROR,
    "Loading a library makes the whole process take subnormal floats for zero. A warning for one "
    "that no extension loads.",
    "Link without -Ofast, -ffast-math and -funsafe-math-optimizations, or with GCC 13 or later.",
)
def fast_math(wheel: Wheel) -> Iterator[Fault]:
    links = linkage(wheel)
    for unit in links.units:
        if unit.image.flushes_to_zero and unit.image.is_library:
            yield Fault(
                "it runs set_fast_math when loaded, which flushes the process's subnormals to zero",
                unit.member,
                severity=None if unit.member in links.loaded else Severity.WARNING,
            )


def _apple_units(wheel: Wheel) -> Iterator[tuple[Platform, Unit]]:
    for platform in oldest_platforms(wheel):
        architectures = platform_architectures(platform)
        for unit in linkage(wheel).units:
            if unit.format == "Mach-O" and unit.image.architecture in architectures:
                yield platform, unit


def _binaries(wheel: Wheel) -> dict[str, Binary]:
    loaded = linkage(wheel).loaded
    return {
        member.name: member.binary
        for member in wheel.members
        if member.binary and member.binary.images and _matters(member.name, loaded)
    }


def _matters(member: str, loaded: frozenset[str]) -> bool:
    return member in loaded or not _is_data(member)


def _is_data(member: str) -> bool:
    return is_sample(member.partition("/")[2]) or ".dSYM/" in member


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
