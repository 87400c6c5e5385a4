"""Follow a wheel's binaries to their libraries, as the platform's loader would."""

import posixpath
import re
from collections import defaultdict
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from wheelgate._src.archives import Binary, Image, Wheel
from wheelgate._src.archives.archive import installed_path
from wheelgate._src.archives.names import is_sample
from wheelgate._src.project.platforms import Platform

_FORMATS = {
    "macosx": "Mach-O",
    "ios": "Mach-O",
    "win": "PE",
    "android": "ELF",
    "pyemscripten": "WebAssembly",
}
_ALIASES = {"armv6l": "armv7l", "armeabi_v7a": "armv7l", "arm64_v8a": "aarch64", "x86": "i686"}
_RETIRED = {"i386", "ppc", "ppc64"}  # a tag such as macosx_10_9_intel names them by habit
OWN_FOLDER = re.compile(r"\$ORIGIN|\$\{ORIGIN\}|@loader_path")


@dataclass(frozen=True)
class Unit:
    """One image of a binary that fits the wheel's platform."""

    path: str  # under site-packages
    member: str
    format: str
    image: Image


@dataclass(frozen=True)
class Linkage:
    units: tuple[Unit, ...]  # less the files that are only samples
    loaded: frozenset[str]  # the members that are extensions or scripts, or that those need
    unresolved: tuple[tuple[Unit, str], ...]  # needs that the wheel itself does not meet
    by_name: dict[str, list[str]]  # the bundled members under each base name, in lower case


def platform_format(platform: Platform) -> str | None:
    """None where wheelgate does not read the platform's binaries."""
    return "ELF" if platform.is_linux else _FORMATS.get(platform.family)


def platform_architectures(platform: Platform) -> frozenset[str]:
    """The architectures of a platform, under the names that images have."""
    if platform_format(platform) == "ELF":
        return frozenset([_ALIASES.get(platform.architecture, platform.architecture)])
    names = frozenset(name.partition("_iphone")[0] for name in platform.architectures)
    return names - _RETIRED or names


def oldest_platforms(wheel: Wheel) -> list[Platform]:
    """Of its tags for one system and architecture, the one that promises most."""
    newest_first = sorted(wheel.name.platforms, key=lambda each: each.version, reverse=True)
    return list(
        {(each.family, platform_architectures(each)): each for each in newest_first}.values()
    )


def fits(binary: Binary, platform: Platform) -> bool:
    has_all = binary.architectures >= platform_architectures(platform)
    return binary.format == platform_format(platform) and has_all


def is_script(member: str) -> bool:
    return bool(re.match(r"[^/]+\.data/scripts/", member))


def own_folders(unit: Unit) -> tuple[str, ...]:
    """The folders under site-packages that its search path names."""
    paths = (_beside(unit, entry) for entry in unit.image.search_paths)
    return tuple(path for path in paths if path is not None)


_LINKAGES: WeakKeyDictionary[Wheel, Linkage] = WeakKeyDictionary()


def linkage(wheel: Wheel) -> Linkage:
    if wheel not in _LINKAGES:
        _LINKAGES[wheel] = _link(wheel)
    return _LINKAGES[wheel]


def _link(wheel: Wheel) -> Linkage:
    extensions = {member.name for member in wheel.extensions.values()}
    wanted = {
        (platform_format(platform), architecture)
        for platform in wheel.name.platforms
        for architecture in platform_architectures(platform)
    }
    by_name = defaultdict(list)
    units = []
    for member in wheel.members:
        if binary := member.binary:
            by_name[posixpath.basename(member.name).lower()].append(member.name)
            units += [
                Unit(installed_path(member.name), member.name, binary.format, image)
                for image in binary.images
                if (binary.format, image.architecture) in wanted
            ]
    walk = _Walk(wheel, units, by_name)
    for unit in units:
        if unit.member in extensions or is_script(unit.member):
            walk.visit(unit)
    loaded = frozenset(walk.reached | extensions)
    # What is left is opened by ctypes or run as a program. Start from those that nothing needs.
    needed = {posixpath.basename(name) for unit in units for name in unit.image.needed}
    for unit in sorted(units, key=lambda unit: posixpath.basename(unit.path) in needed):
        if unit.member not in walk.reached and not is_sample(unit.path.partition("/")[2]):
            walk.visit(unit)
    judged = tuple(unit for unit in units if unit.member in walk.reached)
    return Linkage(judged, loaded, tuple(walk.unresolved), dict(by_name))


class _Walk:
    def __init__(self, wheel: Wheel, units: list[Unit], by_name: dict[str, list[str]]) -> None:
        self._members = {installed_path(each.name): each.name for each in wheel.members}
        self._by_name = by_name
        self._units = {(unit.member, unit.image.architecture): unit for unit in units}
        self.reached: set[str] = set()
        self.unresolved: dict[tuple[Unit, str], None] = {}

    def visit(self, root: Unit) -> None:
        """Breadth first, like the loader, which reuses a library that it has loaded by name."""
        queue: list[tuple[Unit, tuple[str, ...]]] = [(root, ())]
        found: set[str] = set()
        self.reached.add(root.member)
        for unit, inherited in queue:
            own = own_folders(unit)
            folders = (*own, *inherited) if unit.image.inherits_paths else own
            for name in unit.image.needed:
                if name in found:
                    continue
                if not (member := self._find(unit, name, folders)):
                    self.unresolved[unit, name] = None
                    continue
                found.add(name)
                self.reached.add(member)
                if library := self._units.get((member, unit.image.architecture)):
                    queue.append((library, folders if unit.image.inherits_paths else inherited))

    def _find(self, unit: Unit, name: str, folders: tuple[str, ...]) -> str | None:
        if unit.format == "PE":  # in any folder, as whether it is searched depends on Python code
            return next(iter(self._by_name.get(name.lower(), [])), None)
        if OWN_FOLDER.match(name):
            candidates = [_beside(unit, name)]
        elif name.startswith("@rpath/") or (unit.format == "ELF" and "/" not in name):
            candidates = [
                posixpath.normpath(f"{each}/{name.removeprefix('@rpath/')}") for each in folders
            ]
        else:
            return None
        return next((self._members[path] for path in candidates if path in self._members), None)


def _beside(unit: Unit, entry: str) -> str | None:
    """The path under site-packages of an entry that starts at the binary's own folder."""
    match = OWN_FOLDER.match(entry)
    folder = posixpath.dirname(unit.path) or "."
    return posixpath.normpath(folder + entry[match.end() :]) if match else None
