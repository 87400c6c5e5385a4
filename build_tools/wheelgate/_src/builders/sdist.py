"""Build an sdist whose bytes depend on its files' content alone, and unpack one."""

import gzip
import tarfile
import zlib
from contextlib import nullcontext
from pathlib import Path

from wheelgate._src.base.errors import InputError, ToolError
from wheelgate._src.builders.backend import Backend
from wheelgate._src.builders.job import Built, Job, source_date_epoch
from wheelgate._src.builders.mirror import mirror
from wheelgate._src.project.folder import declared_python
from wheelgate._src.provision.interpreters import Interpreter
from wheelgate._src.provision.provide import provide_interpreter


def build_sdist(job: Job) -> Built:
    backend = checkout_backend(job)
    backend.install_requirements("sdist")
    raw = backend.build("sdist")
    _normalise(raw, backend.folder / raw.name)
    return Built(backend.folder / raw.name, "build", backend.versions)


def checkout_backend(job: Job) -> Backend:
    """For a copy of the checkout, under a Python that the project allows."""
    return Backend(
        mirror(job),
        python=allowed_python(job.project, job).executable,
        folder=job.new_folder(),
        log=job.log("sdist"),
        constraints=job.constraints,
        variables={"PYTHONDONTWRITEBYTECODE": "1"},  # setup.py may import what it packs
    )


def allowed_python(source: Path, job: Job) -> Interpreter:
    """For work that compiles nothing, which most backends do under any Python."""
    try:
        return provide_interpreter(None, declared_python(source))
    except (InputError, ToolError) as error:
        cause = str(error).partition("\n")[0].rstrip(".:")
        job.note(f"{cause}: building with wheelgate's own Python.")
        return provide_interpreter()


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
    """Some backends, setuptools among them, record the time, the owner and the umask."""
    source = unpack(raw, raw.parent)
    epoch = source_date_epoch()
    with (
        result.open("wb") as stream,
        gzip.GzipFile("", "wb", fileobj=stream, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w", format=tarfile.PAX_FORMAT) as archive,
    ):
        for name in source_files(source):
            found = archive.gettarinfo(source / name, f"{source.name}/{name}")
            member = found.replace(mtime=epoch, uid=0, gid=0, uname="", gname="", deep=False)
            member.mode = 0o755 if found.mode & 0o100 else 0o644
            with (source / name).open("rb") if member.isfile() else nullcontext() as content:
                archive.addfile(member, content)
