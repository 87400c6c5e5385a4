"""Read a wheel into its model."""

import errno
import hashlib
import struct
import sys
import tarfile
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import IO

from wheelgate._src.archives import archive as model
from wheelgate._src.archives import rules
from wheelgate._src.archives.binary_reader import BinaryReader, binary_format
from wheelgate._src.archives.content import NOTHING, Scanner, content_of
from wheelgate._src.archives.entry_points import EntryPoint, parse_entry_points
from wheelgate._src.archives.names import parse_file_name, spelling_fault
from wheelgate._src.archives.record import Record
from wheelgate._src.archives.zip_framing import framing_faults
from wheelgate._src.base.report import Finding, format_size

# What zipfile raises for damaged input. RuntimeError is for encryption and unknown features.
_ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    ValueError,
    RuntimeError,
    OverflowError,
)
_SCHEMES = ("purelib", "platlib", "headers", "scripts", "data")
_RATIO_LIMIT, _RATIO_LIMIT_FROM = 50, 64 * 2**20


def read_wheel(path: Path, scanner: Scanner) -> model.Archive:
    reader = _Reader(path, scanner)
    with path.open("rb") as stream:
        try:
            return reader.read(stream)
        except Exception as error:
            if not is_zip_damage(error):
                raise
            cause = f"it is not a whole, readable zip file ({str(error) or 'cut short'})"
            reader.faults.append(rules.DAMAGED.finding(cause, path.name, reader.member))
            return reader.bare()


def is_zip_damage(error: Exception) -> bool:
    """Whether the file is at fault, not the disk. A wrong offset makes a seek fail with EINVAL."""
    is_bad_offset = isinstance(error, OSError) and error.errno == errno.EINVAL
    return is_bad_offset or isinstance(error, _ZIP_ERRORS)


class _Reader:
    def __init__(self, path: Path, scanner: Scanner) -> None:
        self.path, self.file, self.size = path, path.name, path.stat().st_size
        self.scanner = scanner
        self.faults: list[Finding] = []
        self.member: str | None = None  # the one being read

    def bare(self, members: tuple[model.Member, ...] = ()) -> model.Archive:
        faults = tuple(self.faults)
        return model.Archive(path=self.path, size=self.size, members=members, faults=faults)

    def read(self, stream: IO[bytes]) -> model.Archive:
        with zipfile.ZipFile(stream) as archive:
            self._judge_directory(archive.infolist())
            if self.faults:
                return self.bare()
            for cause, member in framing_faults(stream, archive.infolist()):
                self.faults.append(rules.ZIP_FORMAT.finding(cause, self.file, member))
            if _is_also_tar(stream):
                self.faults.append(rules.ZIP_FORMAT.finding("it is a tar file too", self.file))
            dist_info = self._dist_info(archive.namelist())
            record = self._record(archive, f"{dist_info}/RECORD")
            members = self._members(archive, record)
            self._judge_data_folder(dist_info, members)
            entry_points, entry_points_fault = self._entry_points(archive, dist_info)
            metadata_text = self._document(archive, f"{dist_info}/METADATA")
            wheel_text = self._document(archive, f"{dist_info}/WHEEL")
        try:
            name = parse_file_name(self.file)
        except ValueError as error:
            self.faults.append(rules.FILE_NAME.finding(str(error), self.file))
            return self.bare(members)
        if misspelling := spelling_fault(self.file, name):
            self.faults.append(rules.FILE_NAME.finding(misspelling, self.file))
        if metadata_text is None or wheel_text is None:
            return self.bare(members)
        return model.Wheel(
            path=self.path,
            size=self.size,
            members=members,
            faults=tuple(self.faults),
            name=name,
            dist_info=dist_info,
            metadata_member=f"{dist_info}/METADATA",
            metadata_text=metadata_text,
            wheel_text=wheel_text,
            entry_points=entry_points,
            entry_points_fault=entry_points_fault,
        )

    def _judge_directory(self, entries: list[zipfile.ZipInfo]) -> None:
        """Find what makes it unsafe or pointless to unpack anything."""
        unpacked = sum(entry.file_size for entry in entries)
        longest = max((len(entry.orig_filename) for entry in entries), default=0)
        if excess := model.limit_excess(len(entries), unpacked, longest):
            self.faults.append(rules.LIMIT.finding(excess, self.file))
        elif unpacked > _RATIO_LIMIT_FROM and unpacked > _RATIO_LIMIT * self.size:
            cause = f"it unpacks to {format_size(unpacked)}, over {_RATIO_LIMIT} times its size"
            self.faults.append(rules.LIMIT.finding(cause, self.file))
        for entry in entries:
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                cause = f"it is packed with method {entry.compress_type}, not stored or deflated"
                self.faults.append(rules.ZIP_FORMAT.finding(cause, self.file, entry.filename))
                break

    def _dist_info(self, names: list[str]) -> str:
        """The folder that the file's name promises, or else the one that it has."""
        expected = "-".join(self.file.split("-")[:2]) + ".dist-info"
        tops = {name.partition("/")[0] for name in names}
        found = sorted(top for top in tops if top.endswith(".dist-info"))
        for folder in found:
            if folder != expected:
                cause = f"the one dist-info folder must be {expected}, as in the file's name"
                self.faults.append(rules.DIST_INFO.finding(cause, self.file, folder))
        return found[0] if found and expected not in found else expected

    def _document(self, archive: zipfile.ZipFile, name: str) -> bytes | None:
        if name not in archive.NameToInfo:
            self.faults.append(rules.DIST_INFO.finding("it is missing", self.file, name))
            return None
        if archive.getinfo(name).file_size > model.MAX_DOCUMENT:
            cause = f"it is past the limit of {model.MAX_DOCUMENT >> 20} MiB for metadata"
            self.faults.append(rules.LIMIT.finding(cause, self.file, name))
            return None
        self.member = name
        return model.read_member(archive, name)

    def _record(self, archive: zipfile.ZipFile, name: str) -> Record | None:
        text = self._document(archive, name)
        try:
            record = None if text is None else Record(name, text)
        except ValueError as error:
            self.faults.append(rules.RECORD.finding(f"it is malformed: {error}", self.file, name))
            return None
        for absent in record.absent_from(archive.namelist()) if record else ():
            cause = "RECORD lists it, but the wheel lacks it"
            self.faults.append(rules.RECORD.finding(cause, self.file, absent))
        return record

    def _judge_data_folder(self, dist_info: str, members: tuple[model.Member, ...]) -> None:
        folder = dist_info.removesuffix("dist-info") + "data"
        places = tuple(f"{folder}/{scheme}/" for scheme in _SCHEMES)
        for name in (member.name for member in members):
            if name.partition("/")[0].endswith(".data") and not name.startswith(places):
                cause = f"data must lie in one of these folders of {folder}: {', '.join(_SCHEMES)}"
                self.faults.append(rules.DIST_INFO.finding(cause, self.file, name))

    def _entry_points(
        self, archive: zipfile.ZipFile, dist_info: str
    ) -> tuple[tuple[EntryPoint, ...], str | None]:
        name = f"{dist_info}/entry_points.txt"
        text = self._document(archive, name) if name in archive.NameToInfo else None
        try:
            return parse_entry_points(text or b""), None
        except ValueError as error:
            return (), str(error)

    def _members(self, archive: zipfile.ZipFile, record: Record | None) -> tuple[model.Member, ...]:
        members = []
        binaries = BinaryReader()
        for entry in archive.infolist():
            name = self.member = sys.intern(entry.orig_filename)
            if name.endswith("/"):
                continue
            with archive.open(entry) as stream, content_of(stream, entry.file_size) as content:
                digest = hashlib.sha256(content).digest()
                if len(content) != entry.file_size:
                    raise zipfile.BadZipFile("a member is shorter than its stated size")
                for cause in record.faults(name, content, digest) if record else ():
                    self.faults.append(rules.RECORD.finding(cause, self.file, name))
                kind = binary_format(name, content)
                binary = binaries.read(kind, name, content) if kind else None
                scan = NOTHING if kind else self.scanner.scan(name, content, digest)
            if name.endswith(".py") and entry.file_size > model.MAX_DOCUMENT:
                cause = f"a module of over {model.MAX_DOCUMENT >> 20} MiB cannot be checked"
                self.faults.append(rules.LIMIT.finding(cause, self.file, name))
            mode = entry.external_attr >> 16
            place = entry.header_offset, entry.compress_type, entry.compress_size
            members.append(model.Member(name, entry.file_size, mode, digest, scan, binary, place))
        if record and record.is_hexadecimal:
            cause = "its hashes are in hexadecimal, not in URL-safe base64"
            self.faults.append(rules.RECORD.finding(cause, self.file, record.name))
        return tuple(
            replace(each, binary=binaries.bind(each.binary)) if each.binary else each
            for each in members
        )


def _is_also_tar(stream: IO[bytes]) -> bool:
    stream.seek(0)
    return tarfile.is_tarfile(stream)
