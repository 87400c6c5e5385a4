"""Read an sdist into its model."""

import gzip
import hashlib
import posixpath
import stat
import tarfile
import zipfile
import zlib
from pathlib import Path

from wheelgate._src.archives import archive as model
from wheelgate._src.archives import rules
from wheelgate._src.archives.binary_reader import binary_format
from wheelgate._src.archives.content import NOTHING, Scanner, content_of
from wheelgate._src.archives.names import FileName, parse_file_name, spelling_fault
from wheelgate._src.base.report import Finding

BUILD_FILES = ("pyproject.toml", "setup.py", "meson.build", "CMakeLists.txt")
_TAR_ERRORS = (
    tarfile.TarError,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
    ValueError,
    OverflowError,
    RecursionError,
)


def read_sdist(path: Path, scanner: Scanner) -> model.Archive:
    reader = _Reader(path, scanner)
    try:
        reader.read()
    except _TAR_ERRORS as error:
        cause = f"it is not a whole, readable gzip tar file ({error})"
        return reader.bare(rules.DAMAGED.finding(cause, path.name))
    return reader.result()


class _Reader:
    def __init__(self, path: Path, scanner: Scanner) -> None:
        self.path, self.file, self.size = path, path.name, path.stat().st_size
        self.scanner = scanner
        self.faults: list[Finding] = []
        self.members: list[model.Member] = []
        self.tops: set[str] = set()
        self.documents: dict[str, bytes] = {}
        self.excess: str | None = None

    def bare(self, fault: Finding) -> model.Archive:
        members, faults = tuple(self.members), (*self.faults, fault)
        return model.Archive(path=self.path, size=self.size, members=members, faults=faults)

    def read(self) -> None:
        unpacked = 0
        with gzip.open(self.path) as stream, tarfile.open(fileobj=stream, mode="r:") as archive:
            for count, entry in enumerate(archive, 1):
                unpacked += entry.size
                self.excess = model.limit_excess(count, unpacked, len(entry.name))
                if self.excess:
                    return
                self._add(archive, entry)
            # gzip verifies its checksum only at the end. tarfile stops quietly at a bad header.
            while chunk := stream.read(2**20):
                if chunk.strip(b"\0"):
                    raise tarfile.ReadError("data follows the last readable member")

    def result(self) -> model.Archive:
        if self.excess:
            return self.bare(rules.LIMIT.finding(self.excess, self.file))
        try:
            name = parse_file_name(self.file)
        except ValueError as error:
            return self.bare(rules.FILE_NAME.finding(str(error), self.file))
        if len(self.tops) != 1:
            cause = (
                f"it must have one top folder, not: {', '.join(sorted(self.tops)[:5]) or 'none'}"
            )
            return self.bare(rules.SDIST_LAYOUT.finding(cause, self.file))
        [top] = self.tops
        if "PKG-INFO" not in self.documents:
            cause = f"it is missing, or past the limit of {model.MAX_DOCUMENT >> 20} MiB"
            return self.bare(rules.SDIST_LAYOUT.finding(cause, self.file, f"{top}/PKG-INFO"))
        if misspelling := spelling_fault(self.file, name):
            self.faults.append(rules.FILE_NAME.finding(misspelling, self.file))
        if not _stands_for(top, name):
            cause = f"the top folder must be {self.file.removesuffix('.tar.gz')}"
            self.faults.append(rules.SDIST_LAYOUT.finding(cause, self.file, top))
        if zipfile.is_zipfile(self.path):
            self.faults.append(rules.SDIST_LAYOUT.finding("it is a zip file too", self.file))
        return model.Sdist(
            path=self.path,
            size=self.size,
            members=tuple(self.members),
            faults=tuple(self.faults),
            name=name,
            top=top,
            metadata_member=f"{top}/PKG-INFO",
            metadata_text=self.documents.pop("PKG-INFO"),
            build_files=self.documents,
        )

    def _add(self, archive: tarfile.TarFile, entry: tarfile.TarInfo) -> None:
        top, _, inner = posixpath.normpath(entry.name).partition("/")
        if top != ".":
            self.tops.add(top)
        if entry.issym() or entry.islnk():
            self.members.append(_link(entry))
        elif entry.issparse() or not (entry.isfile() or entry.isdir()):
            cause = "it is a sparse file, a device or a pipe"
            self.faults.append(rules.SDIST_LAYOUT.finding(cause, self.file, entry.name))
        elif stream := archive.extractfile(entry):
            with content_of(stream, entry.size) as content:
                digest = hashlib.sha256(content).digest()
                is_text = not binary_format(inner, content)
                scan = self.scanner.scan(inner, content, digest) if is_text else NOTHING
                if inner in (*BUILD_FILES, "PKG-INFO") and entry.size <= model.MAX_DOCUMENT:
                    self.documents[inner] = content[:]
            self.members.append(model.Member(entry.name, entry.size, entry.mode, digest, scan))


def _link(entry: tarfile.TarInfo) -> model.Member:
    base = posixpath.dirname(entry.name) if entry.issym() else ""
    target = posixpath.normpath(posixpath.join(base, entry.linkname))
    digest = hashlib.sha256(entry.linkname.encode(errors="replace")).digest()
    return model.Member(entry.name, 0, stat.S_IFLNK, digest, NOTHING, link_target=target)


def _stands_for(top: str, name: FileName) -> bool:
    try:
        return parse_file_name(f"{top}.tar.gz") == name
    except ValueError:
        return False
