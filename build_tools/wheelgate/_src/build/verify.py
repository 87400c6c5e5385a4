"""Build a second time, elsewhere and later, and name what differs."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from wheelgate._src.archives import differing_members
from wheelgate._src.base.files import file_digest
from wheelgate._src.base.report import Finding
from wheelgate._src.build import rules
from wheelgate._src.builders.job import Built, Job


def copy_project(project: Path, job: Job) -> Path:
    """The same files under another path and with new times, less environments and caches."""

    def passed_over(folder: str, names: list[str]) -> list[str]:
        return [name for name in names if _is_no_source(Path(folder, name), job)]

    copy = job.new_folder() / "second copy"
    shutil.copytree(project, copy, symlinks=True, ignore=passed_over, copy_function=shutil.copy)
    return copy


def differences(first: Sequence[Built], second: Sequence[Built]) -> Iterator[Finding]:
    ours, theirs = ({each.path.name: each.path for each in files} for files in (first, second))
    for name in sorted(ours.keys() ^ theirs.keys()):
        yield rules.NOT_REPRODUCIBLE.finding("only one of two builds gave this file", name)
    for name in sorted(ours.keys() & theirs.keys()):
        if file_digest(ours[name]) == file_digest(theirs[name]):
            continue
        members = differing_members(ours[name], theirs[name])
        for member in members:
            yield rules.NOT_REPRODUCIBLE.finding("differs between two builds", name, member)
        if not members:
            cause = "the members are the same in two builds, but their order, times or modes differ"
            yield rules.NOT_REPRODUCIBLE.finding(cause, name)


def _is_no_source(path: Path, job: Job) -> bool:
    if path.is_dir():
        marked = any((path / marker).exists() for marker in ("pyvenv.cfg", "CACHEDIR.TAG"))
        return marked or path.resolve() == job.scratch
    return not (path.is_file() or path.is_symlink())  # a socket or a pipe
