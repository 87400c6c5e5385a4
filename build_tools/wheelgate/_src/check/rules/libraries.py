"""Rules on the libraries that a wheel's binaries need, and on where they look for them."""

import posixpath
import re
from collections.abc import Iterator

from wheelgate._src.archives import Wheel
from wheelgate._src.base.report import Severity
from wheelgate._src.check import policy, source
from wheelgate._src.check.loader import OWN_FOLDER, Unit, is_script, linkage, own_folders
from wheelgate._src.check.rule import Fault, wheel_rule
from wheelgate._src.project.platforms import Platform

PYTHON_LIBRARY = re.compile(
    r"(?:^|/)(?:libpython\d[^/]*|python\d+t?(?:_d)?\.dll|libpypy[\d.]*-c\.\w+)$|/Python(?:3|T)?\.framework/",
    re.IGNORECASE,
)
_OPENS_LIBRARIES = rb"CDLL|WinDLL|LoadLibrary|dlopen"
_ADDS_DLL_FOLDER = rb"add_dll_directory|DllDirectory|environ\[.PATH.\]|" + _OPENS_LIBRARIES
_WRITABLE_BY_ANYONE = ("/tmp/", "/var/tmp/", "/dev/shm/")


@wheel_rule(
    "library-missing",
    Severity.ERROR,
    "A binary needs a library that is neither bundled where the loader looks nor part of the "
    "platform. A warning where a dependency or the package's own code may supply it.",
    "Bundle it with auditwheel, delocate or delvewheel, or link it statically.",
)
def needed_libraries(wheel: Wheel) -> Iterator[Fault]:
    for unit, name in linkage(wheel).unresolved:
        if PYTHON_LIBRARY.search(name) or all(
            _provides(each, name) for each in wheel.name.platforms
        ):
            continue
        cause, may_be_supplied = _diagnosis(wheel, unit, name)
        severity = Severity.WARNING if may_be_supplied else None
        yield Fault(f"it needs {name}, {cause}", unit.member, severity=severity)
    yield from _dlls_out_of_reach(wheel)


@wheel_rule(
    "rpath",
    Severity.WARNING,
    "A binary looks for libraries in a folder of the build machine. An error if that is the "
    "current folder or one that anyone can write to.",
    "Keep only entries that start with $ORIGIN or @loader_path.",
)
def search_paths(wheel: Wheel) -> Iterator[Fault]:
    for unit in linkage(wheel).units:
        for entry in unit.image.search_paths:
            if OWN_FOLDER.match(entry) or entry.startswith(("@", *policy.MACOS_FOLDERS)):
                continue
            cause, severity = f"it looks for libraries in {entry}", None
            # macOS searches only for names that start with @rpath; Linux for libc itself.
            if unit.format == "ELF" and unit.image.needed:
                if not entry.startswith("/"):
                    cause, severity = (
                        f"it looks for libraries in the current folder ({entry!r})",
                        Severity.ERROR,
                    )
                elif f"{entry}/".startswith(_WRITABLE_BY_ANYONE):
                    cause, severity = f"{cause}, where anyone can put one", Severity.ERROR
            yield Fault(cause, unit.member, severity=severity)


def _provides(platform: Platform, name: str) -> bool:
    """Whether the system has it. True too where the tag promises nothing about libraries."""
    if platform.family in ("manylinux", "musllinux"):
        is_libc = policy.GLIBC.fullmatch(name) or policy.MUSL_LIBC.fullmatch(name)
        return bool(is_libc) or name in policy.linux_policy(platform).libraries
    if platform.family in ("macosx", "ios"):
        return posixpath.normpath(name).startswith(policy.MACOS_FOLDERS)
    return platform.family != "win" or bool(policy.WINDOWS_LIBRARIES.fullmatch(name.lower()))


def _diagnosis(wheel: Wheel, unit: Unit, name: str) -> tuple[str, bool]:
    """Why the loader misses a library, and whether something else may yet supply it."""
    links = linkage(wheel)
    if copies := links.by_name.get(posixpath.basename(name).lower()):
        is_by_name = not name.startswith("/")  # then a copy that is loaded already will do
        may_be_loaded = unit.member not in links.loaded or source.mentions(wheel, _OPENS_LIBRARIES)
        return f"but its search path does not lead to {copies[0]}", is_by_name and may_be_loaded
    if policy.WINDOWS_REDISTRIBUTABLE.fullmatch(name.lower()):
        return "which comes with neither Windows nor Python", True
    if _may_come_from_dependency(wheel, unit, name):
        return "which is not bundled, so a dependency must supply it", True
    return "which is neither bundled nor part of the platform", False


def _may_come_from_dependency(wheel: Wheel, unit: Unit, name: str) -> bool:
    """Whether the library is named after a dependency, or sought in another project's folder."""
    words = {
        word
        for each in wheel.requirements
        for word in re.findall(r"[a-z0-9]{3,}", each.name.lower())
    }
    stem = posixpath.basename(name).lower().removeprefix("lib")
    elsewhere = [each for each in own_folders(unit) if each.replace("/", ".") not in wheel.packages]
    return any(stem.startswith(word) or word in " ".join(elsewhere).lower() for word in words)


def _dlls_out_of_reach(wheel: Wheel) -> Iterator[Fault]:
    """Windows looks beside the extension, and elsewhere only when Python code tells it to."""
    links = linkage(wheel)
    apart = [
        (unit, copies[0])
        for unit in links.units
        if unit.format == "PE" and unit.member in links.loaded and not is_script(unit.member)
        for name in unit.image.needed
        if (copies := links.by_name.get(name.lower()))
        and posixpath.dirname(unit.member) not in map(posixpath.dirname, copies)
        and not policy.WINDOWS_LIBRARIES.fullmatch(name.lower())
        and not name.lower().endswith(".pyd")
    ]
    if apart and not source.mentions(wheel, _ADDS_DLL_FOLDER):
        for unit, copy in apart:
            cause = f"it needs {copy}, but no module calls os.add_dll_directory for that folder"
            yield Fault(cause, unit.member)
