"""Rules that hold a wheel's extension modules against its Python and ABI tags."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from packaging.tags import Tag

from wheelgate._src.archives import Wheel
from wheelgate._src.archives.binary import is_python_symbol
from wheelgate._src.archives.names import extension_suffix, module_name, python_version
from wheelgate._src.base.report import Severity
from wheelgate._src.base.wording import dotted, listing
from wheelgate._src.check import source
from wheelgate._src.check.loader import is_script, linkage, platform_format
from wheelgate._src.check.rule import Fault, wheel_rule
from wheelgate._src.check.rules.libraries import PYTHON_LIBRARY
from wheelgate._src.project.platforms import parse_platform

_TRIPLET_CPUS = {"i686": "i386", "ppc64le": "powerpc64le", "ppc64": "powerpc64"}
_TRIPLET_CPUS |= {"armv7l": "arm", "armv6l": "arm"}
_OWN_SUFFIXES = ("android", "ios", "pyemscripten")
_FIRST_MUSL_SUFFIX = (3, 11)
_FIRST_ABI3T = (3, 15)


@wheel_rule(
    "extension-suffix",
    Severity.ERROR,
    "The tag's Python does not import an extension under this name. A warning beside one that "
    "it does import.",
    "Build in a clean folder with the target's Python; a cross build must be told the suffix.",
)
def suffixes(wheel: Wheel) -> Iterator[Fault]:
    variants: defaultdict[str | None, dict[str, str]] = defaultdict(dict)
    for path, member in wheel.extensions.items():
        variants[module_name(path)][member.name] = extension_suffix(path) or ""
    for tag in sorted(wheel.name.tags, key=str):
        if not (accepted := _suffixes(tag)):
            continue
        for found in variants.values():
            wrong = [name for name, suffix in found.items() if suffix not in accepted]
            if len(found) > 1 and not tag.abi.startswith(("cp", "abi3")):
                continue  # one wheel with a build for each Python
            # Beside an abi3 module, a stale one for a single Python is imported in its place.
            is_harmless = len(wrong) < len(found) and not tag.abi.startswith("abi3")
            for name in wrong:
                yield Fault(
                    f"{tag.interpreter}-{tag.abi} imports only {' or '.join(accepted)}",
                    name,
                    severity=Severity.WARNING if is_harmless else None,
                )
    yield from _misnamed(wheel)


@wheel_rule(
    "init-function",
    Severity.ERROR,
    "An extension does not export the init function of its own name.",
    "Give the module one name in the source and the build, and export PyInit_<name>.",
)
def init_functions(wheel: Wheel) -> Iterator[Fault]:
    for path, member in wheel.extensions.items():
        module = module_name(path) or ""
        name = module.rpartition(".")[2]
        if not member.binary or not member.binary.images or not name.isascii():
            continue
        if name in member.binary.init_names:
            continue
        others = listing(f"PyInit_{each}" for each in member.binary.init_names)
        # A library for ctypes or cffi is often built, and named, as an extension.
        is_renamed = others and extension_suffix(path) != ".so"
        if is_renamed or module in source.imported_at_start(wheel):
            cause = f"it does not export PyInit_{name}" + (f", only {others}" if others else "")
            yield Fault(cause, member.name)


@wheel_rule(
    "python-link",
    Severity.ERROR,
    "A binary is linked to libpython, or on Windows to the DLL of another Python than the tag's.",
    "Do not link libpython on Linux and macOS. On Windows, link the tag's DLL: python3.dll for "
    "abi3.",
)
def python_links(wheel: Wheel) -> Iterator[Fault]:
    links = linkage(wheel)
    if any(platform.family in ("android", "ios", "linux") for platform in wheel.name.platforms):
        return  # there the link is required, or the tag promises nothing
    for unit, name in links.unresolved:
        if not PYTHON_LIBRARY.search(name):
            continue
        if unit.format != "PE":
            cause = f"it is linked to {name}, which many Pythons do not have"
        elif wrong := [tag for tag in wheel.name.tags if not _has_dll(tag, name.lower())]:
            cause = f"it is linked to {name}, but the tag is {listing(wrong)}"
        else:
            continue
        is_imported = unit.member in links.loaded and not is_script(unit.member)
        severity = None if is_imported else Severity.WARNING
        yield Fault(cause, unit.member, severity=severity)


@wheel_rule(
    "abi3",
    Severity.ERROR,
    "An abi3 wheel uses a symbol outside the stable ABI of the Python in its tag.",
    "Compile with Py_LIMITED_API set to that Python, or raise or drop the abi3 tag.",
)
def stable_abi(wheel: Wheel) -> Iterator[Fault]:
    tags = [tag for tag in wheel.name.tags if tag.abi.startswith("abi3")]
    oldest = min(filter(None, (python_version(tag.interpreter) for tag in tags)), default=None)
    if not oldest:
        return
    links, added = linkage(wheel), _stable_symbols()
    own = {name for unit in links.units for name in unit.image.python_exports}
    for unit in links.units:
        used = set(filter(is_python_symbol, unit.image.imports)) - own
        if unstable := listing(used - added.keys()):
            cause = f"it uses {unstable}, outside the stable ABI"
            yield Fault(cause, unit.member)
        later = [name for name in used if added.get(name, oldest) > oldest]
        if names := listing(f"{name} ({dotted(added[name])})" for name in later):
            cause = f"it uses {names}, but the tag promises Python {dotted(oldest)}"
            yield Fault(cause, unit.member)


def _suffixes(tag: Tag) -> list[str]:
    """The suffixes that every Python with this tag imports; none where that is not known."""
    platform, python = parse_platform(tag.platform), python_version(tag.interpreter)
    known_platform = platform_format(platform) and platform.family not in _OWN_SUFFIXES
    if not known_platform or not tag.interpreter.startswith(("cp3", "py3")):
        return []
    systems = _systems(tag, python)
    stable = [] if tag.abi.endswith("t") else [".abi3"]  # not if free-threaded
    if python and python >= _FIRST_ABI3T:
        stable += [".abi3t"]
        stable += [f"{abi}-{system}" for abi in stable for system in systems]
    plain = [".pyd"] if platform.family == "win" else [*(f"{each}.so" for each in stable), ".so"]
    if tag.abi.startswith("abi3") or not python or tag.interpreter.startswith("py"):
        return plain
    abi = (tag.interpreter if tag.abi == "none" else tag.abi).removeprefix("cp")
    if platform.family == "win":
        return [f".cp{abi.removesuffix('m')}-{tag.platform}.pyd", *plain]
    return [*(f".cpython-{abi}-{system}.so" for system in systems), *plain]


def _systems(tag: Tag, python: tuple[int, int] | None) -> list[str]:
    """How a suffix may name the tag's platform, outside Windows."""
    platform = parse_platform(tag.platform)
    if platform.family == "macosx":
        return ["darwin"]
    cpu = _TRIPLET_CPUS.get(platform.architecture, platform.architecture)
    libcs = {"manylinux": ["gnu"], "linux": ["gnu", "musl"]}.get(platform.family)
    libcs = libcs or (["musl"] if python and python >= _FIRST_MUSL_SUFFIX else ["gnu", "musl"])
    return [f"{cpu}-linux-{libc}{'eabihf' * (cpu == 'arm')}" for libc in libcs]


def _misnamed(wheel: Wheel) -> Iterator[Fault]:
    """Extensions that kept the linker's own name for a library, such as lib_core.dylib."""
    loaded = linkage(wheel).loaded
    for path, member in wheel.tree.items():
        folder, _, file = path.rpartition("/")
        stem = file.partition(".")[0].removeprefix("lib")
        if not member.binary or stem not in member.binary.init_names or member.name in loaded:
            continue
        module = module_name(posixpath.join(folder, f"{stem}.py"))
        if module not in wheel.modules and module in source.imported_at_start(wheel):
            cause = f"it is the extension {module}, under a name that Python does not import"
            yield Fault(cause, member.name)


def _has_dll(tag: Tag, name: str) -> bool:
    if not tag.abi.startswith(("cp", "abi3")):
        return True
    if tag.abi.startswith("abi3"):
        return name in ("python3.dll", "python3t.dll")
    own = re.sub(r"^cp|m$", "", tag.abi)
    return name in (f"python{own}.dll", "python3t.dll" if own.endswith("t") else "python3.dll")


@cache
def _stable_symbols() -> dict[str, tuple[int, int]]:
    """The Python in which each joined the stable ABI."""
    import abi3info  # type: ignore[import-untyped]  # 50 ms

    members = [*abi3info.FUNCTIONS.items(), *abi3info.DATAS.items()]
    return {symbol.name: (each.added.major, each.added.minor) for symbol, each in members}
