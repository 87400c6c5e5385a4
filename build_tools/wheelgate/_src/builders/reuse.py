"""Earlier wheels, kept in the user's cache with a list of all that went into each."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from wheelgate._src.base.cache import cache_folder, filling, locked
from wheelgate._src.base.files import file_digest
from wheelgate._src.builders.backend import SESSION_VARIABLES, Backend
from wheelgate._src.project.folder import read_if_there

_BUILDS_KEPT = 64
_WATCH = Path(__file__).with_name("watch.py")
# In a list of headers, or in a compiler's arguments.
_ABSOLUTE_PATH = re.compile(r"(?:^\.* ?|^-[\w-]+|^@|[=,])(/[^,\n]*)", re.MULTILINE)
_NO_INPUT = re.compile(r"/(dev|proc|sys)/|.*/__pycache__/")
_CMAKE_DOWNLOADS = re.compile(r"FetchContent|ExternalProject|CPMAddPackage|\bDOWNLOAD\b")


def start_watching(backend: Backend, reads: Path) -> None:
    """Have each Python of the backend's environment list what it reads, as the compilers do."""
    backend.start_with(_WATCH, str(reads))


def reuse_or_build(
    backend: Backend,
    variables: Mapping[str, str],
    inputs: object,
    reads: Path,
    build: Callable[[], Path],
) -> tuple[Path, bool]:
    """The wheel, and whether it is an earlier one."""
    entry = cache_folder() / "wheels" / _key(backend, variables, inputs)
    with locked(entry.parent):
        if wheel := _if_current(entry):
            entry.touch()
            return Path(shutil.copy(wheel, backend.folder)), True

    wheel = build()
    listed = os.fsdecode(reads.read_bytes())
    changes = _last_changes([*_outside(listed, backend.folder), *os.get_exec_path(variables)])
    started = (backend.site / "_wheelgate_watch.pth").stat().st_ctime_ns
    is_settled = all(changed < started for _, changed in changes.values())
    if is_settled and "?" not in listed.splitlines() and not _downloads(backend.source):
        _keep(entry, wheel, changes)
    return wheel, False


def _key(backend: Backend, variables: Mapping[str, str], inputs: object) -> str:
    own_code = [file_digest(each) for each in sorted(Path(__file__).parent.rglob("*.py"))]
    given = {name: variables[name] for name in variables.keys() - SESSION_VARIABLES}
    # The scripts, which RECORD names from above, hold the environment's folder.
    installed = [
        line
        for record in sorted(backend.site.glob("*.dist-info/RECORD"))
        for line in read_if_there(record).splitlines()
        if not line.startswith("..")
    ]
    python = str((backend.folder / "env/bin/python").resolve())
    everything = json.dumps([own_code, given, installed, python, inputs], sort_keys=True)
    return hashlib.sha256(everything.encode()).hexdigest()


def _outside(listed: str, folder: Path) -> set[str]:
    paths = {*_ABSOLUTE_PATH.findall(listed), *re.findall(r"^/.*", listed, re.MULTILINE)}
    return {each for each in paths if not (each.startswith(str(folder)) or _NO_INPUT.match(each))}


def _last_changes(paths: Iterable[str]) -> dict[str, list[int]]:
    """For each, the number of its entries and the system's own time of their last change.

    Unlike the time of modification, no program can set that back.
    """

    def changed(path: Path) -> int:
        with suppress(OSError):
            found = path.stat()
            # Each new link to a file counts as a change, and uv installs by linking.
            own = found.st_mtime_ns if found.st_nlink > 1 else found.st_ctime_ns
            return max(own, path.lstat().st_ctime_ns) if path.is_symlink() else own
        return 0

    def summary(path: Path) -> list[int]:
        entries = [path]
        with suppress(OSError):
            entries = [each for each in path.iterdir() if each.name != "__pycache__"]
        return [len(entries), max(map(changed, entries), default=0)]

    return {each: summary(Path(each)) for each in paths}


def _downloads(source: Path) -> bool:
    scripts = [*source.rglob("CMakeLists.txt"), *source.rglob("*.cmake")]
    return any(_CMAKE_DOWNLOADS.search(read_if_there(each)) for each in scripts)


def _if_current(entry: Path) -> Path | None:
    with suppress(OSError, ValueError, LookupError, TypeError):  # a damaged entry is built again
        stored = json.loads((entry / "inputs.json").read_bytes())
        wheel: Path = entry / stored["wheel"]
        is_intact = file_digest(wheel) == stored["sha256"]
        if is_intact and _last_changes(stored["changes"]) == stored["changes"]:
            return wheel
    return None


def _keep(entry: Path, wheel: Path, changes: Mapping[str, list[int]]) -> None:
    stored = {"wheel": wheel.name, "sha256": file_digest(wheel), "changes": changes}
    with locked(entry.parent):
        with filling(entry) as folder:
            shutil.copy(wheel, folder)
            (folder / "inputs.json").write_text(json.dumps(stored), encoding="utf-8")
        entries = sorted(entry.parent.iterdir(), key=lambda each: each.stat().st_mtime)
        for stale in entries[:-_BUILDS_KEPT]:
            shutil.rmtree(stale)
