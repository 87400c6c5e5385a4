"""Rules on how one archive is put together: its name, its paths and its own metadata files."""

import email
import posixpath
import re
import sys
import unicodedata
from collections.abc import Iterator
from email.message import Message
from pathlib import Path

from packaging.tags import Tag, parse_tag

from wheelgate._src.archives import Sdist, Wheel, parse_file_name, rules
from wheelgate._src.archives.archive import folders_of, installed_path
from wheelgate._src.archives.entry_points import EntryPoint
from wheelgate._src.archives.names import python_version
from wheelgate._src.base.report import Finding, Severity
from wheelgate._src.base.wording import listing
from wheelgate._src.check import project, source
from wheelgate._src.check.loader import is_script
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
_SCHEMES = ("purelib", "platlib", "headers", "scripts", "data")
_FIXED_INTERPRETER = re.compile(rb"#! ?((?!/usr/bin/)/\S*/python[\d.]*)\s")


def strays(paths: list[Path]) -> Iterator[Finding]:
    for path in paths:
        is_package = path.name.lower().endswith(_OTHER_PACKAGES)
        yield rules.STRAY_FILE.finding(
            "it is neither a .whl nor a .tar.gz file, so it is not checked or published",
            path.name,
            severity=Severity.ERROR if is_package else None,
        )


def file_name(file: Wheel | Sdist) -> Iterator[Finding]:
    stem = file.name.project.replace("-", "_")
    expected = f"{stem}-" if isinstance(file, Wheel) else f"{stem}-{file.name.version}.tar.gz"
    if not file.file.startswith(expected):
        yield rules.FILE_NAME.finding(f"PyPI wants the name to start with {expected}", file.file)


def paths(file: Wheel | Sdist) -> Iterator[Finding]:
    for member in file.members:
        cause = next((key for key, mark in _PATH_FAULTS.items() if mark.search(member.name)), None)
        if member.is_link and isinstance(file, Wheel):
            cause = "it is a link, which installers write as a text file holding its target"
        if cause:
            yield rules.UNSAFE_PATH.finding(cause, file.file, member.name)


def collisions(file: Wheel | Sdist) -> Iterator[Finding]:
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
            yield rules.NAME_COLLISION.finding(cause, file.file, name, severity=severity)
        if on_windows and _NOT_ON_WINDOWS.search(place) and ".." not in place.split("/"):
            yield rules.NAME_COLLISION.finding("Windows cannot create this name", file.file, name)


def licence_files(file: Wheel | Sdist) -> Iterator[Finding]:
    if not file.has_metadata_version("2.4"):
        return
    folder = f"{file.dist_info}/licenses" if isinstance(file, Wheel) else file.top
    names = {posixpath.normpath(member.name) for member in file.members}
    for licence in file.metadata.get("license_files", []):
        if (name := f"{folder}/{licence}") not in names:
            yield rules.LICENCE_FILE.finding(
                "License-File names it, but it is missing", file.file, name
            )


def wheel_file(wheel: Wheel) -> Iterator[Finding]:
    member = f"{wheel.dist_info}/WHEEL"
    fields = email.message_from_string(wheel.wheel_text.decode(errors="replace"))
    for cause in _wheel_file_faults(wheel, fields):
        yield rules.WHEEL_FILE.finding(cause, wheel.file, member)
    at_root = any(path == each.name for path, each in wheel.extensions.items())
    if at_root and fields.get("Root-Is-Purelib", "").strip().lower() == "true":
        yield rules.WHEEL_FILE.finding(
            "Root-Is-Purelib is true, but the wheel has extensions",
            wheel.file,
            member,
            severity=Severity.WARNING,
            fix="Tell the build backend that the project is not pure Python.",
        )


def usable_tags(wheel: Wheel) -> Iterator[Finding]:
    """A compressed set may hold odd pairs, so one usable tag for each platform is enough."""
    for platform in sorted({tag.platform for tag in wheel.name.tags}):
        causes = {tag: _unusable(tag) for tag in wheel.name.tags if tag.platform == platform}
        if all(causes.values()):
            tag = min(causes, key=str)
            is_spare = not all(map(_unusable, wheel.name.tags))
            yield rules.TAG.finding(
                f"no installer takes {tag}: {causes[tag]}",
                wheel.file,
                severity=Severity.WARNING if is_spare else None,
            )


def data_folder(wheel: Wheel) -> Iterator[Finding]:
    folder = wheel.dist_info.removesuffix("dist-info") + "data"
    places = tuple(f"{folder}/{scheme}/" for scheme in _SCHEMES)
    for member in wheel.members:
        if member.name.partition("/")[0].endswith(".data") and not member.name.startswith(places):
            cause = f"data must lie in one of these folders of {folder}: {', '.join(_SCHEMES)}"
            yield rules.DIST_INFO.finding(cause, wheel.file, member.name)


def entry_points(wheel: Wheel) -> Iterator[Finding]:
    for entry in wheel.entry_points:
        if entry.module and (fault := _unresolved(wheel, entry)):
            cause, is_certain = fault
            yield rules.ENTRY_POINT.finding(
                f"{entry.name} = {entry.value} in [{entry.group}]: {cause}",
                wheel.file,
                f"{wheel.dist_info}/entry_points.txt",
                severity=None if is_certain else Severity.WARNING,
            )


def scripts(wheel: Wheel) -> Iterator[Finding]:
    if all(platform.family == "win" for platform in wheel.name.platforms):
        return
    found = [member for member in wheel.members if is_script(member.name)]
    for member in found:
        if member.binary and member.binary.format != "PE" and not member.mode & 0o111:
            yield rules.SCRIPT.finding("the program is not executable", wheel.file, member.name)
    for member, text in wheel.read(member for member in found if not member.binary):
        if match := _FIXED_INTERPRETER.match(text):
            cause = f"it runs under {match[1].decode(errors='replace')}, which users do not have"
            yield rules.SCRIPT.finding(cause, wheel.file, member.name)


def sdist_layout(sdist: Sdist) -> Iterator[Finding]:
    try:
        top_agrees = parse_file_name(f"{sdist.top}.tar.gz") == sdist.name
    except ValueError:
        top_agrees = False
    if not top_agrees:
        cause = f"the top folder must be {sdist.file.removesuffix('.tar.gz')}"
        yield rules.SDIST_LAYOUT.finding(cause, sdist.file, sdist.top)
    if not sdist.tree.keys() & {"pyproject.toml", "setup.py"}:
        cause = "it has neither pyproject.toml nor setup.py, so it cannot be built"
        yield rules.SDIST_INCOMPLETE.finding(cause, sdist.file)
    # A C file may be made during the build, from a .pyx file of the same name.
    stems = {posixpath.splitext(path)[0] for path in sdist.tree if path.endswith((".pyx", ".in"))}
    for path in project.required_files(sdist.build_files):
        if path not in sdist.tree and not stems & {path, posixpath.splitext(path)[0]}:
            cause = "pyproject.toml names it, but it is missing"
            yield rules.SDIST_INCOMPLETE.finding(cause, sdist.file, path)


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
    if tags != wheel.name.tags:
        yield f"its tags, {listing(tags) or 'none'}, are not those in the file's name"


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
        if name and not source.may_define(wheel, entry.module, name):
            return f"{wheel.modules[entry.module]} does not define {name}", True
        return None
    if entry.module in wheel.packages or entry.module.partition(".")[0] in sys.stdlib_module_names:
        return None
    is_own = any(entry.module.startswith(f"{root}.") for root in wheel.roots)
    return f"the wheel has no module {entry.module}", is_own or not wheel.requirements
