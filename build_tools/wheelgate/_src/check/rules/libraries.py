"""Rules on the libraries that a wheel's binaries need, and on where they look for them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from wheelgate._src.archives import Wheel
from wheelgate._src.archives.archive import installed_path
from wheelgate._src.archives.names import module_name, python_version
from wheelgate._src.base.report import Severity
from wheelgate._src.base.wording import listing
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
_LOADS_GLOBALLY = rb"RTLD_GLOBAL|RTLD_LAZY"
_IF_SUPPLIED = "See that it is loaded first or on the search path, as `wheelgate smoke` shows."
_CXX_RUNTIME = re.compile(r"msvcp140(?:_[a-z\d_]+)?\.dll")
_WRITABLE_BY_ANYONE = ("/tmp/", "/var/tmp/", "/dev/shm/")


@wheel_rule(
    "library-missing",
    Severity.ERROR,
    "A binary needs a library that is neither bundled where the loader looks nor part of the "
    "platform. A warning for an optional plugin, and a note where a dependency supplies it.",
    "Bundle it with auditwheel, delocate or delvewheel, or link it statically.",
)
def needed_libraries(wheel: Wheel) -> Iterator[Fault]:
    lacking: defaultdict[Unit, list[str]] = defaultdict(list)
    for unit, name in linkage(wheel).unresolved:
        is_provided = all(_provides(each, name) for each in wheel.name.platforms)
        if not is_provided and not PYTHON_LIBRARY.search(name):
            lacking[unit].append(name)
    for unit, names in lacking.items():
        for name in names:
            cause, severity = _diagnosis(wheel, unit, name, names)
            if severity is Severity.ERROR and _is_optional(wheel, unit, lacking):
                severity = Severity.WARNING
            fix = _IF_SUPPLIED if severity is Severity.NOTE else None
            yield Fault(f"it needs {name}, {cause}", unit.member, severity=severity, fix=fix)
    yield from _dlls_out_of_reach(wheel)


@wheel_rule(
    "undefined-symbol",
    Severity.ERROR,
    "An extension or a library that it loads uses a symbol that neither the wheel, Python nor the "
    "system defines. A warning where the package loads libraries globally, or a framework of "
    "macOS may have it.",
    "Link the object file or library that defines it, built for this architecture.",
)
def undefined_symbols(wheel: Wheel) -> Iterator[Fault]:
    for unit in _knowable(wheel):
        unbound = [name for name in unit.image.unbound if not _is_ambient(unit, name)]
        if undefined := [*unbound, *_lacking_in_python(wheel, unit)]:
            apples = [name for name in unbound if policy.APPLE_STYLE_SYMBOLS.fullmatch(name)]
            is_apples = unit.format == "Mach-O" and 2 * len(apples) > len(undefined)
            is_global = unit.format != "PE" and source.mentions(wheel, _LOADS_GLOBALLY)
            # Mach-O and its linkers put an underscore before each name.
            shown = (f"_{name}" if unit.format == "Mach-O" else name for name in undefined)
            yield Fault(
                f"nothing defines {listing(shown)}",
                unit.member,
                severity=Severity.WARNING if is_global or is_apples else None,
            )


@wheel_rule(
    "runtime-dll",
    Severity.WARNING,
    "The wheel bundles Microsoft's C++ runtime under its plain name. Windows then gives this copy "
    "to every package that is imported later, even to one that needs a newer.",
    "Run `delvewheel repair`, which gives each bundled DLL a name of its own.",
)
def runtime_dlls(wheel: Wheel) -> Iterator[Fault]:
    for member in wheel.members:
        if _CXX_RUNTIME.fullmatch(posixpath.basename(member.name).lower()):
            yield Fault("it is the C++ runtime, under its plain name", member.name)


@wheel_rule(
    "rpath",
    Severity.WARNING,
    "A binary looks for libraries in a folder of the build machine. An error if that is the "
    "current folder or one that anyone can write to.",
    "Keep only entries that start with $ORIGIN or @loader_path.",
)
def search_paths(wheel: Wheel) -> Iterator[Fault]:
    for unit in linkage(wheel).units:
        # macOS searches only for names that start with @rpath; Linux for libc itself.
        if not any(unit.format == "ELF" or each.startswith("@rpath") for each in unit.image.needed):
            continue
        for entry in unit.image.search_paths:
            if OWN_FOLDER.match(entry) or entry.startswith(("@", *policy.MACOS_FOLDERS)):
                continue
            cause, severity = f"it looks for libraries in {entry}", None
            if unit.format == "ELF" and not entry.startswith("/"):
                cause = f"it looks for libraries in the current folder ({entry!r})"
                severity = Severity.ERROR
            elif unit.format == "ELF" and f"{entry}/".startswith(_WRITABLE_BY_ANYONE):
                cause, severity = f"{cause}, where anyone can put one", Severity.ERROR
            yield Fault(cause, unit.member, severity=severity)


def _provides(platform: Platform, name: str) -> bool:
    """Whether the system has it. True too where the tag promises nothing about libraries."""
    if platform.family in ("manylinux", "musllinux"):
        is_libc = policy.GLIBC.fullmatch(name) or policy.MUSL_LIBC.fullmatch(name)
        return bool(is_libc) or name in policy.linux_policy(platform).libraries
    if platform.family in ("macosx", "ios"):
        return posixpath.normpath(name).startswith(policy.MACOS_FOLDERS)
    return platform.family != "win" or policy.is_windows_library(name)


def _diagnosis(wheel: Wheel, unit: Unit, name: str, lacking: list[str]) -> tuple[str, Severity]:
    """Why the loader misses a library. It is no error if something else may yet supply it."""
    links, file = linkage(wheel), posixpath.basename(name).lower()
    if copies := links.by_name.get(file):
        is_by_name = not name.startswith("/")  # then a copy that is loaded already will do
        may_be_loaded = unit.member not in links.loaded or source.mentions(wheel, _OPENS_LIBRARIES)
        severity = Severity.WARNING if is_by_name and may_be_loaded else Severity.ERROR
        return f"but its search path does not lead to {copies[0]}", severity
    if policy.WINDOWS_REDISTRIBUTABLE.fullmatch(file):
        return "which comes with neither Windows nor Python", Severity.WARNING
    if policy.DRIVERS.fullmatch(file):
        return "which comes with a driver", Severity.NOTE
    if not name.startswith("/"):
        if _is_of_dependency(wheel, unit, name):
            return "which a dependency must supply", Severity.NOTE
        is_arranged = wheel.requirements and (
            _foreign_folders(wheel, unit) or source.mentions(wheel, _LOADS_GLOBALLY)
        )
        if is_arranged or any(_is_of_dependency(wheel, unit, each) for each in lacking):
            return "which a dependency may supply", Severity.WARNING
    return "which is neither bundled nor part of the platform", Severity.ERROR


def _is_of_dependency(wheel: Wheel, unit: Unit, name: str) -> bool:
    """Whether the library is named after a dependency, or sought in a dependency's folder."""
    stem = posixpath.basename(name).lower().removeprefix("lib")
    folders = " ".join(_foreign_folders(wheel, unit)).lower()
    names = " ".join(each.name.lower() for each in wheel.requirements)
    words = re.findall(r"(?:\b(?:lib|py))?([a-z][a-z\d]{2,})", names)
    return any(
        stem.startswith((word, re.sub(r"(?<=..)\d+$", "", word))) or word in folders
        for word in words
    )


def _foreign_folders(wheel: Wheel, unit: Unit) -> list[str]:
    """Those of its search path that belong to another project, or to the environment."""
    own = {".", wheel.name.project.replace("-", "_") + ".libs"}
    own |= {package.partition(".")[0] for package in wheel.packages} | wheel.packages
    return [each for each in own_folders(unit) if each.partition("/")[0] not in own]


def _is_optional(wheel: Wheel, unit: Unit, lacking: Collection[Unit]) -> bool:
    """Whether it is a plugin, or an extension that the package tries among sound ones."""
    links = linkage(wheel)
    if unit.member not in links.loaded:
        return bool(links.loaded) or "plugin" in unit.path.lower()
    module = module_name(unit.path) or ""
    return (
        unit.path in wheel.extensions
        and bool(wheel.extensions.keys() - {each.path for each in lacking})
        and module not in source.imported_at_start(wheel)
        and source.is_optional(wheel, module)
    )


def _knowable(wheel: Wheel) -> list[Unit]:
    """The loaded units, less those that may take a symbol from a library that is not at hand."""
    links = linkage(wheel)
    unknown = {unit.member for unit, name in links.unresolved if not _has_known_symbols(unit, name)}
    unknown &= links.loaded
    if links.loaded - {unit.member for unit in links.units}:
        return []  # one is damaged, or for another architecture
    extensions = {member.name for member in wheel.extensions.values()}
    # ELF takes a symbol from any library that is loaded along; the others name the library.
    return [
        unit
        for unit in links.units
        if unit.member in links.loaded and unit.member not in unknown
        if unit.format != "ELF" or not unknown or {unit.member, *unknown} <= extensions
    ]


def _has_known_symbols(unit: Unit, library: str) -> bool:
    if unit.format == "ELF":
        return bool(policy.KNOWN_ELF_LIBRARIES.fullmatch(library))
    return unit.format == "PE" or library.startswith(policy.MACOS_FOLDERS)


def _is_ambient(unit: Unit, symbol: str) -> bool:
    """Whether a process that runs Python has it, linked or not."""
    if unit.format == "PE":
        return False
    has_cxx = unit.format == "Mach-O" or any("libstdc++" in each for each in unit.image.needed)
    if has_cxx and policy.CXX_SYMBOLS.match(symbol):
        return True
    if unit.format == "Mach-O":
        return bool(policy.MACOS_AMBIENT_SYMBOLS.match(symbol))
    return bool(policy.AMBIENT_SYMBOLS.match(symbol)) or policy.is_libc_symbol(symbol)


def _lacking_in_python(wheel: Wheel, unit: Unit) -> set[str]:
    """For macOS, whose linker lets any name pass, and whose wheels no other system can run."""
    tags = [tag for tag in wheel.name.tags if tag.abi.startswith("cp")]
    if unit.format != "Mach-O" or not tags:
        return set()
    exported = policy.python_symbols(python_version(tags[0].interpreter))
    own = {name for each in linkage(wheel).units for name in each.image.python_exports}
    return set(unit.image.imports) - exported - own if exported else set()


def _dlls_out_of_reach(wheel: Wheel) -> Iterator[Fault]:
    """Windows looks beside the extension, and elsewhere only when Python code tells it to."""
    links = linkage(wheel)
    apart = [
        (unit, copies[0])
        for unit in links.units
        if unit.format == "PE" and unit.member in links.loaded and not is_script(unit.member)
        for name in unit.image.needed
        if (copies := links.by_name.get(name.lower()))
        and posixpath.dirname(unit.path) not in map(posixpath.dirname, map(installed_path, copies))
        and not policy.is_windows_library(name)
        and not name.lower().endswith(".pyd")
    ]
    if apart and not source.mentions(wheel, _ADDS_DLL_FOLDER):
        for unit, copy in apart:
            cause = f"it needs {copy}, but no module calls os.add_dll_directory for that folder"
            yield Fault(cause, unit.member)
