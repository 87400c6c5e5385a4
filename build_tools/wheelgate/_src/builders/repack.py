"""Change what a wheel holds."""

import base64
import csv
import hashlib
import io
import shutil
import time
import zipfile
from pathlib import Path

from wheelgate._src.builders.job import source_date_epoch

Members = dict[str, tuple[int, bytes]]  # by name, each file's mode and content

_FIRST_ZIP_TIME = 315532800  # 1980


def read_members(wheel: Path) -> Members:
    """Without RECORD."""
    with zipfile.ZipFile(wheel) as archive:
        files = [each for each in archive.infolist() if not each.is_dir()]
        members = {each.filename: (each.external_attr >> 16, archive.read(each)) for each in files}
    members.pop(f"{info_folder(members)}/RECORD", None)
    return members


def info_folder(members: Members) -> str:
    return next(top for each in members if (top := each.partition("/")[0]).endswith(".dist-info"))


def write_wheel(wheel: Path, members: Members) -> Path:
    wheel.write_bytes(wheel_bytes(members, source_date_epoch()))
    return wheel


def wheel_bytes(members: Members, seconds: int = 0) -> bytes:
    """With a new RECORD. They depend on the members and their time alone."""
    info = info_folder(members)
    names = sorted(members, key=lambda name: (name.startswith(f"{info}/"), name))
    record = io.StringIO()
    rows = [(name, _digest(members[name][1]), len(members[name][1])) for name in names]
    csv.writer(record, lineterminator="\n").writerows([*rows, (f"{info}/RECORD", "", "")])
    files = {name: members[name] for name in names}
    files[f"{info}/RECORD"] = 0, record.getvalue().encode()
    when, stream = time.gmtime(max(seconds, _FIRST_ZIP_TIME))[:6], io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, (mode, content) in files.items():
            entry = zipfile.ZipInfo(name, when)
            entry.create_system = 3  # Unix, whose modes these are
            entry.external_attr = (0o100755 if mode & 0o100 else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return stream.getvalue()


def add_member(wheel: Path, info: str, place: str, content: bytes, folder: Path) -> Path:
    """A copy in `folder`, with one more file in its dist-info. All else stays as it was built."""
    name, copy = f"{info}/{place}", folder / wheel.name
    with zipfile.ZipFile(wheel) as source, zipfile.ZipFile(copy, "w") as archive:
        for entry in source.infolist():
            if entry.filename == f"{info}/RECORD":
                row = f"{name},{_digest(content)},{len(content)}\n".encode()
                archive.writestr(_like(entry, name), content)
                archive.writestr(_like(entry, entry.filename), row + source.read(entry))
            else:
                own = _like(entry, entry.filename)
                with source.open(entry) as reading, archive.open(own, "w") as writing:
                    shutil.copyfileobj(reading, writing)
    return copy


def _like(entry: zipfile.ZipInfo, name: str) -> zipfile.ZipInfo:
    own = zipfile.ZipInfo(name, entry.date_time)
    own.create_system, own.external_attr = entry.create_system, entry.external_attr
    own.compress_type, own.file_size = entry.compress_type, entry.file_size
    return own


def _digest(content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest())
    return f"sha256={digest.rstrip(b'=').decode()}"
