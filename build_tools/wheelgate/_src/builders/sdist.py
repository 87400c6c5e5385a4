"""Build an sdist whose bytes depend on its files' content alone, and unpack one."""

import gzip
import sys
import tarfile
import zlib
from contextlib import nullcontext
from itertools import filterfalse
from pathlib import Path

from wheelgate._src.base.errors import InputError, ToolError
from wheelgate._src.base.output import is_output
from wheelgate._src.builders.backend import Backend
from wheelgate._src.builders.job import Built, Job, source_date_epoch


def build_sdist(project: Path, job: Job) -> Built:
    folder = job.new_folder()
    backend = Backend(
        project,
        "sdist",
        python=Path(sys.executable),
        folder=folder,
        log=job.new_log("sdist"),
        constraints=job.constraints,
        variables={"PYTHONDONTWRITEBYTECODE": "1"},  # setup.py may import what it packs
    )
    raw = backend.build()
    _normalise(raw, folder / raw.name)
    return Built(folder / raw.name, "build", backend.versions)


def unpack(sdist: Path, folder: Path) -> Path:
    """The project's folder, unpacked inside `folder`."""
    if not hasattr(tarfile, "data_filter"):
        raise ToolError("Unpacking an sdist safely needs CPython 3.11.4 or later. Upgrade Python.")
    try:
        with tarfile.open(sdist, "r:gz") as archive:
            archive.extractall(folder / "source", filter="data")
    except (tarfile.TarError, EOFError, zlib.error) as error:
        raise InputError(f"{sdist} cannot be unpacked ({error}). Build it again.") from error
    tops = list(folder.glob("source/*"))
    if len(tops) != 1 or not tops[0].is_dir():
        raise InputError(f"{sdist} is not an sdist: it must hold exactly one folder.")
    return tops[0]


def source_files(source: Path) -> list[str]:
    """The files of an unpacked sdist, as the project names them."""
    files = (each for each in source.rglob("*") if each.is_symlink() or each.is_file())
    return sorted(each.relative_to(source).as_posix() for each in files)


def _normalise(raw: Path, result: Path) -> None:
    """Some backends, setuptools among them, record the time, the owner and the umask.

    Others pack whatever git does not ignore, which may be what an earlier run wrote.
    """
    source = unpack(raw, raw.parent)
    epoch = source_date_epoch()
    with (
        result.open("wb") as stream,
        gzip.GzipFile("", "wb", fileobj=stream, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w", format=tarfile.PAX_FORMAT) as archive,
    ):
        for name in filterfalse(is_output, source_files(source)):
            found = archive.gettarinfo(source / name, f"{source.name}/{name}")
            member = found.replace(mtime=epoch, uid=0, gid=0, uname="", gname="", deep=False)
            member.mode = 0o755 if found.mode & 0o100 else 0o644
            with (source / name).open("rb") if member.isfile() else nullcontext() as content:
                archive.addfile(member, content)
