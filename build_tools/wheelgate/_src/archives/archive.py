"""The model of a wheel and of an sdist."""

import posixpath
import re
import stat
import struct
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO

from packaging.metadata import RawMetadata, parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from wheelgate._src.archives.binary import Binary
from wheelgate._src.archives.content import Scan
from wheelgate._src.archives.entry_points import EntryPoint
from wheelgate._src.archives.names import (
    FileName,
    admits,
    extension_suffix,
    is_kept_apart,
    module_name,
)
from wheelgate._src.base.report import Finding

MAX_MEMBERS = 200_000
MAX_PATH = 1024
MAX_UNPACKED = 16 * 2**30
MAX_DOCUMENT = 32 * 2**20  # of a file that is parsed whole: metadata, RECORD, a module's source

_NAME_AND_EXTRA_LENGTHS = struct.Struct("<26xHH")  # in a zip's local header
_LIBRARY_SCHEME = re.compile(r"[^/]+\.data/(?:purelib|platlib)/")
_NOT_INSTALLED = re.compile(r"[^/]+\.(?:data|dist-info)/")


@dataclass(frozen=True, slots=True)
class Member:
    """A file or a link in an archive."""

    name: str
    size: int
    mode: int
    digest: bytes  # SHA-256
    scan: Scan
    binary: Binary | None = None
    zip_entry: tuple[int, int, int] = (0, 0, 0)  # its offset, method and packed size
    link_target: str = ""  # in an sdist, from the archive's root

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)


@dataclass(frozen=True, kw_only=True, eq=False)
class Archive:
    """`faults` are those that only the reader can see, such as in the zip's own records."""

    path: Path
    size: int
    members: tuple[Member, ...] = ()
    faults: tuple[Finding, ...] = ()

    @property
    def file(self) -> str:
        return self.path.name


@dataclass(frozen=True, kw_only=True, eq=False)
class Distribution(Archive):
    """An archive with a name and metadata that can be read."""

    name: FileName
    metadata_member: str
    metadata_text: bytes

    @cached_property
    def metadata(self) -> RawMetadata:
        return parse_email(self.metadata_text)[0]

    @cached_property
    def requirements(self) -> list[Requirement]:
        """Requires-Dist; empty if it is malformed, which the metadata rules report."""
        try:
            return [Requirement(each) for each in self.metadata.get("requires_dist", [])]
        except InvalidRequirement:
            return []

    @cached_property
    def requires_python(self) -> SpecifierSet:
        """Requires-Python; empty if it is malformed, which the metadata rules report."""
        try:
            return SpecifierSet(self.metadata.get("requires_python", ""))
        except InvalidSpecifier:
            return SpecifierSet()

    def has_metadata_version(self, oldest: str) -> bool:
        return self.metadata.get("metadata_version", "") in SpecifierSet(f">={oldest}")

    def allows_python(self, python: tuple[int, int]) -> bool:
        return admits(self.requires_python, python)


@dataclass(frozen=True, kw_only=True, eq=False)
class Sdist(Distribution):
    top: str
    build_files: Mapping[str, bytes] = field(default_factory=dict)  # such as pyproject.toml

    @cached_property
    def tree(self) -> dict[str, Member]:
        """The members by their path under the top folder."""
        return {posixpath.normpath(each.name).partition("/")[2]: each for each in self.members}


@dataclass(frozen=True, kw_only=True, eq=False)
class Wheel(Distribution):
    dist_info: str
    wheel_text: bytes
    entry_points: tuple[EntryPoint, ...] = ()
    entry_points_fault: str | None = None

    @cached_property
    def tree(self) -> dict[str, Member]:
        """What is installed in site-packages, by its path there, less the dist-info folder."""
        paths = ((installed_path(each.name), each) for each in self.members)
        return {path: member for path, member in paths if not _NOT_INSTALLED.match(path)}

    @cached_property
    def extensions(self) -> dict[str, Member]:
        """Extension modules by path. A plain .so without an init function is just a library."""
        return {
            path: member
            for path, member in self.tree.items()
            if (suffix := extension_suffix(path))
            and module_name(path)
            and (suffix != ".so" or (member.binary and member.binary.init_names))
        }

    @cached_property
    def modules(self) -> dict[str, str]:
        """The path of each module by its dotted name; the source, where it is also compiled."""
        paths = [*self.extensions, *(path for path in self.tree if path.endswith(".py"))]
        paths.sort(key=lambda path: "/__init__." in path)  # a package hides a module
        return {name: path for path in paths if (name := module_name(path))}

    @cached_property
    def shipped_modules(self) -> list[str]:
        """Those that are there for users: not among tests, examples or docs."""
        return [name for name, path in self.modules.items() if not is_kept_apart(path)]

    @cached_property
    def packages(self) -> frozenset[str]:
        """The dotted name of every folder that holds a file, as any such folder can be imported."""
        return frozenset(folder.replace("/", ".") for folder in folders_of(self.tree))

    @cached_property
    def roots(self) -> list[str]:
        """The outermost modules and regular packages; those of a namespace package have dots."""
        names = self.modules
        return sorted(name for name in names if not any(each in names for each in parents(name)))

    def read(self, members: Iterable[Member]) -> Iterator[tuple[Member, bytes]]:
        """Read a few members again, for the rare rule that must look into their text."""
        if wanted := [member for member in members if member.size <= MAX_DOCUMENT]:
            with self.path.open("rb") as stream:
                yield from ((member, _read_at(stream, member)) for member in wanted)


def read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """Unlike ZipFile.read, it never unpacks more than the stated size, which may be a lie."""
    with archive.open(name) as stream:
        return stream.read(archive.getinfo(name).file_size + 1)


def _read_at(stream: IO[bytes], member: Member) -> bytes:
    """For a member that has been verified. ZipFile would read the whole directory each time."""
    offset, method, packed_size = member.zip_entry
    stream.seek(offset)
    stream.seek(sum(_NAME_AND_EXTRA_LENGTHS.unpack(stream.read(_NAME_AND_EXTRA_LENGTHS.size))), 1)
    if method == zipfile.ZIP_STORED:
        return stream.read(member.size)
    return zlib.decompressobj(-zlib.MAX_WBITS).decompress(stream.read(packed_size), member.size + 1)


def limit_excess(members: int, unpacked: int, path_length: int) -> str | None:
    """Which limit, if any, an archive is past."""
    if members > MAX_MEMBERS:
        return f"it is past the limit of {MAX_MEMBERS:,} members"
    if path_length > MAX_PATH:
        return f"a member's path is past the limit of {MAX_PATH:,} characters"
    if unpacked > MAX_UNPACKED:
        return f"it unpacks to more than the limit of {MAX_UNPACKED >> 30} GiB"
    return None


def installed_path(name: str) -> str:
    """A wheel member's path under site-packages, if that is where it goes."""
    scheme = _LIBRARY_SCHEME.match(name)
    return name[scheme.end() :] if scheme else name


def folders_of(paths: Iterable[str]) -> set[str]:
    """Every folder above these paths."""
    folders: set[str] = set()
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in folders:
            folders.add(path)
    return folders


def parents(module: str) -> Iterator[str]:
    """The packages above a dotted name, innermost first."""
    while module := module.rpartition(".")[0]:
        yield module
