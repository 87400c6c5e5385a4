"""Rules on how one archive is put together: its name, its paths and its own metadata files."""

import email
import posixpath
import re
import stat
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from email.message import Message

from packaging.tags import Tag, parse_tag

from wheelgate._src.archives import Sdist, Wheel
from wheelgate._src.archives.archive import folders_of, installed_path
from wheelgate._src.archives.entry_points import EntryPoint
from wheelgate._src.archives.names import python_version
from wheelgate._src.base.files import stray_files
from wheelgate._src.base.report import Severity
from wheelgate._src.base.wording import listing
from wheelgate._src.check import source
from wheelgate._src.check.loader import is_script
from wheelgate._src.check.release import Release
from wheelgate._src.check.rule import Fault, file_rule, release_rule, wheel_rule
from wheelgate._src.project.platforms import FIRST_ARM64_MACOS, parse_platform

_OTHER_PACKAGES = (".zip", ".egg", ".whl", ".tgz", ".tar", ".tar.gz", ".tar.bz2", ".tar.xz")
_PATH_FAULTS = {
    "the path leaves the folder that it is unpacked in": re.compile(
        r"^[/\\]|^[A-Za-z]:|(?:^|[/\\])\.\.(?:[/\\]|$)"
    ),
    "the path has a backslash, which only Windows reads as a separator": re.compile(r"\\"),
    "the path has a control character": re.compile(r"[\x00-\x1f\x7f]"),
}
_NOT_ON_WINDOWS = re.compile(
    r'[<>:"|?*]|[^/][. ](?:/|$)|(?:^|/)(?:con|prn|aux|nul|com[1-9]|lpt[1-9])(?:[./]|$)',
    re.IGNORECASE,
)
_FIXED_INTERPRETER = re.compile(rb"#! ?((?!/usr/bin/)/\S*/python[\d.]*)\s")


@release_rule(
    "stray-file",
    Severity.WARNING,
    "The folder holds something that is no wheel and no sdist. An error for a .zip, an .egg and "
    "the like.",
    "Move it away. PyPI takes only .whl and .tar.gz files.",
)
def strays(release: Release) -> Iterator[Fault]:
    for path in stray_files(release.files[0].path.parent):
        is_package = path.name.lower().endswith(_OTHER_PACKAGES)
        yield Fault(
            "it is neither a .whl nor a .tar.gz file, so it is not checked or published",
            file=path.name,
            severity=Severity.ERROR if is_package else None,
        )


@file_rule(
    "unsafe-path",
    Severity.ERROR,
    "A member's path or link leaves the archive, or a wheel holds a link.",
    "Ship real files, under relative paths with forward slashes.",
)
def paths(file: Wheel | Sdist) -> Iterator[Fault]:
    for member in file.members:
        cause = next((key for key, mark in _PATH_FAULTS.items() if mark.search(member.name)), None)
        if member.is_link and isinstance(file, Wheel):
            cause = "it is a link, which installers write as a text file holding its target"
        elif (
            isinstance(file, Sdist)
            and member.is_link
            and not _is_under(file.top, member.link_target)
        ):
            cause = f"it links to {member.link_target}, outside the sdist"
        if cause:
            yield Fault(cause, member.name)


@file_rule(
    "name-collision",
    Severity.ERROR,
    "Two members would be one file once installed, or one has a name that Windows cannot "
    "create. A warning where the tags spare it such systems.",
    "Rename or remove one of the files.",
)
def collisions(file: Wheel | Sdist) -> Iterator[Fault]:
    families = {platform.family for platform in file.name.platforms}
    on_windows = bool(families & {"any", "win"})
    folds_case = on_windows or "macosx" in families
    names = dict.fromkeys(member.name for member in file.members)  # repeats are the zip's fault
    places = {name: posixpath.normpath(installed_path(name)) for name in names}
    seen = {_folded(folder): (folder, f"{folder}/") for folder in folders_of(places.values())}
    for name, place in places.items():
        other_place, other = seen.setdefault(_folded(place), (place, name))
        if other != name:
            is_exact = other_place == place
            where = "" if is_exact else " on Windows and macOS"
            severity = None if is_exact or folds_case else Severity.WARNING
            cause = f"it takes the same place as {other}{where}"
            yield Fault(cause, name, severity=severity)
        if on_windows and _NOT_ON_WINDOWS.search(place) and ".." not in place.split("/"):
            yield Fault("Windows cannot create this name", name)


@file_rule(
    "file-mode",
    Severity.ERROR,
    "A member's mode does not let its owner read it, and some installers keep that mode.",
    "Build with a backend that writes sound modes, such as 0644.",
)
def modes(file: Wheel | Sdist) -> Iterator[Fault]:
    for member in file.members:
        if (mode := member.mode & 0o777) and not mode & stat.S_IRUSR:
            yield Fault(f"its mode is {mode:04o}, so its owner cannot read it", member.name)


@file_rule(
    "license-file",
    Severity.ERROR,
    "A License-File of the metadata is not in the archive.",
    "Correct `license-files` in pyproject.toml, or keep the file when repacking.",
)
def licence_files(file: Wheel | Sdist) -> Iterator[Fault]:
    if not file.has_metadata_version("2.4"):
        return
    folder = f"{file.dist_info}/licenses" if isinstance(file, Wheel) else file.top
    names = {posixpath.normpath(member.name) for member in file.members}
    for licence in file.metadata.get("license_files", []):
        if (name := f"{folder}/{licence}") not in names:
            yield Fault("License-File names it, but it is missing", name)


@wheel_rule(
    "wheel-file",
    Severity.ERROR,
    "WHEEL disagrees with the file's name on the tags or the build, or has an unknown version.",
    "Change tags with `wheel tags`, not by renaming the file.",
)
def wheel_file(wheel: Wheel) -> Iterator[Fault]:
    member = f"{wheel.dist_info}/WHEEL"
    fields = email.message_from_string(wheel.wheel_text.decode(errors="replace"))
    for cause in _wheel_file_faults(wheel, fields):
        yield Fault(cause, member)
    at_root = any(path == each.name for path, each in wheel.extensions.items())
    if at_root and fields.get("Root-Is-Purelib", "").strip().lower() == "true":
        yield Fault(
            "Root-Is-Purelib is true, but the wheel has extensions",
            member,
            severity=Severity.WARNING,
            fix="Tell the build backend that the project is not pure Python.",
        )


@wheel_rule(
    "tag-unusable",
    Severity.ERROR,
    "No installer accepts a tag of this wheel.",
    "Let the build backend choose the tag, or correct it with `wheel tags`.",
)
def usable_tags(wheel: Wheel) -> Iterator[Fault]:
    """A compressed set may hold odd pairs, so one usable tag for each platform is enough."""
    for platform in sorted({tag.platform for tag in wheel.name.tags}):
        causes = {tag: _unusable(tag) for tag in wheel.name.tags if tag.platform == platform}
        if all(causes.values()):
            tag = min(causes, key=str)
            is_spare = not all(map(_unusable, wheel.name.tags))
            yield Fault(
                f"no installer takes {tag}: {causes[tag]}",
                severity=Severity.WARNING if is_spare else None,
            )


@wheel_rule(
    "entry-point",
    Severity.ERROR,
    "entry_points.txt is malformed, or names a module or function that is not there.",
    "Correct the entry point in pyproject.toml, or ship its module.",
)
def entry_points(wheel: Wheel) -> Iterator[Fault]:
    member = f"{wheel.dist_info}/entry_points.txt"
    if wheel.entry_points_fault:
        yield Fault(wheel.entry_points_fault, member)
    for entry in wheel.entry_points:
        if entry.module and (fault := _unresolved(wheel, entry)):
            cause, is_certain = fault
            yield Fault(
                f"{entry.name} = {entry.value} in [{entry.group}]: {cause}",
                member,
                severity=None if is_certain else Severity.WARNING,
            )


@wheel_rule(
    "script",
    Severity.ERROR,
    "A script names the build machine's interpreter, or a program is not executable.",
    "Start scripts with `#!python`, and keep file modes when repacking.",
)
def scripts(wheel: Wheel) -> Iterator[Fault]:
    if all(platform.family == "win" for platform in wheel.name.platforms):
        return
    found = [member for member in wheel.members if is_script(member.name)]
    for member in found:
        if member.binary and member.binary.format != "PE" and not member.mode & 0o111:
            yield Fault("the program is not executable", member.name)
    for member, text in wheel.read(member for member in found if not member.binary):
        if match := _FIXED_INTERPRETER.match(text):
            cause = f"it runs under {match[1].decode(errors='replace')}, which users do not have"
            yield Fault(cause, member.name)


def _is_under(top: str, path: str) -> bool:
    return path.partition("/")[0] == top


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).lower()


def _wheel_file_faults(wheel: Wheel, fields: Message) -> Iterator[str]:
    if not re.fullmatch(r"1\.\d+", version := fields.get("Wheel-Version", "").strip()):
        yield f"installers take Wheel-Version 1.x, not {version or 'none'}"
    if fields.get("Root-Is-Purelib", "").strip().lower() not in ("true", "false"):
        yield "Root-Is-Purelib must be true or false"
    build = "".join(map(str, wheel.name.build))
    if (stated := fields.get("Build", "").strip()).lstrip("0") != build.lstrip("0"):
        yield f"the build tag is {stated or 'none'} here, but {build or 'none'} in the file's name"
    try:
        tags = {tag for line in fields.get_all("Tag", []) for tag in parse_tag(line.strip())}
    except ValueError:
        yield "a Tag line does not have three parts"
        return
    # Installers go by the name, so a Python tag more or less, as in py2.py3, harms nobody.
    if not tags & wheel.name.tags or _targets(tags) != _targets(wheel.name.tags):
        yield f"its tags, {listing(tags) or 'none'}, are not those in the file's name"


def _targets(tags: Iterable[Tag]) -> set[tuple[str, str]]:
    return {(tag.abi, tag.platform) for tag in tags}


def _unusable(tag: Tag) -> str | None:
    platform = parse_platform(tag.platform)
    if tag.abi != "none" and platform.family == "any":
        return "a wheel for any platform must have the ABI none"
    if (
        platform.family == "macosx"
        and platform.architecture == "arm64"
        and platform.version < FIRST_ARM64_MACOS
    ):
        return "arm64 starts at macOS 11"
    python = python_version(tag.interpreter)
    if tag.abi.startswith(("abi3", "cp")) and not (python and tag.interpreter.startswith("cp")):
        return f"the ABI {tag.abi} needs a Python tag such as cp312"
    flags = (
        "t?d?"
        if python and python >= (3, 13)
        else "d?"
        if python and python >= (3, 8)
        else "d?m?u?"
    )
    if tag.abi.startswith("cp") and not re.fullmatch(re.escape(tag.interpreter) + flags, tag.abi):
        return f"{tag.interpreter} has no ABI {tag.abi}"
    if tag.interpreter.startswith("cp3") and not tag.interpreter[2:].isdigit():
        return "flags such as t belong in the ABI tag alone"
    return None


def _unresolved(wheel: Wheel, entry: EntryPoint) -> tuple[str, bool] | None:
    """The cause, and whether it is certain: a dependency may supply another project's module."""
    if entry.module in wheel.modules:
        name = entry.attribute.partition(".")[0]
        is_submodule = f"{entry.module}.{name}" in wheel.modules
        text = source.text_of(wheel, entry.module)
        if name and not is_submodule and not source.may_define(text, name):
            return f"{wheel.modules[entry.module]} does not define {name}", True
        return None
    if entry.module in wheel.packages or entry.module.partition(".")[0] in sys.stdlib_module_names:
        return None
    home, _, name = entry.module.rpartition(".")
    if not entry.attribute and home in wheel.modules and name[:1].isupper():
        return None  # some hosts of plugins read a.Class as a:Class
    is_own = any(entry.module.startswith(f"{root}.") for root in wheel.roots)
    return f"the wheel has no module {entry.module}", is_own or not wheel.requirements
