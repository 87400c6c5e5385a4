"""A copy of a checkout, in which a backend sees no release's output and may write what it likes."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, pairwise
from pathlib import Path

from wheelgate._src.base.files import file_digest
from wheelgate._src.base.output import EXTRA_FOLDER
from wheelgate._src.base.process import find_program, run
from wheelgate._src.base.state import STATE_FOLDER
from wheelgate._src.builders.job import Job
from wheelgate._src.evidence.records import read_record
from wheelgate._src.project.git import repository_root

_LEVELS_ABOVE = 3
_NAMES_AT_ONCE = 200
_MOST_FILES = 2000
_MOST_BYTES = 100 * 2**20
_ARCHIVES = (".whl", ".tar.gz")
_BESIDE_ARCHIVES = (
    ".asc",
    ".attestation",
    ".gitignore",
    ".partial",
    ".sigstore.json",
    "SHA256SUMS",
)
_CACHE_MARKERS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")


def mirror(job: Job, *, with_ignored: bool = True) -> Path:
    """The project's folder in a new copy of its repository. Links stand for what lies around."""
    top = repository_root(job.project) or job.project
    place = job.new_folder() / "checkout"
    chain = [*reversed(top.parents[:_LEVELS_ABOVE]), top]
    for folder, inner in pairwise(chain):
        place.mkdir()
        with suppress(OSError):  # a folder that cannot be listed, or a system without links
            for entry in folder.iterdir():
                if entry.name not in (inner.name, ".git"):
                    (place / entry.name).symlink_to(entry)
        place /= inner.name
    _Copier(job, with_ignored).copy_folder(top, place, untracked=True)
    return place / job.project.relative_to(top)


def overlook(copy: Path, tracked: Iterable[str]) -> None:
    """Make git take these files of a copy for unchanged."""
    names = sorted(filter(None, tracked))
    for start in range(0, len(names), _NAMES_AT_ONCE):
        some = names[start : start + _NAMES_AT_ONCE]
        run(["git", "update-index", "--assume-unchanged", "--", *some], cwd=copy)


class _Copier:
    def __init__(self, job: Job, with_ignored: bool) -> None:
        self._job, self._with_ignored = job, with_ignored
        named = [job.project / "dist", job.project / "wheelhouse", job.into]
        self._outputs = [each for each in named if not job.project.is_relative_to(each)]
        self._untracked: set[Path] = set()
        self._ignored: set[Path] = set()
        self._hidden: list[Path] = []  # though git tracks them
        self._linked: list[Path] = []

    def copy_folder(self, folder: Path, copy: Path, *, untracked: bool) -> None:
        entries = [each for each in folder.iterdir() if each.name != ".git"]
        copy.mkdir()
        is_repository = (folder / ".git").exists()
        if is_repository:
            _copy_repository(folder / ".git", copy / ".git")
            untracked = not self._ask_git(folder)
        for entry in entries:
            is_untracked = untracked or entry in self._untracked
            try:
                self._copy(entry, copy / entry.name, is_untracked)
            except (PermissionError, FileNotFoundError):
                if not is_untracked:
                    raise
        if is_repository and not untracked:
            self._keep_clean(folder, copy)

    def _copy(self, entry: Path, copy: Path, untracked: bool) -> None:
        if self._job.project.is_relative_to(entry):
            self.copy_folder(entry, copy, untracked=untracked)
        elif self._is_output(entry):
            self._hidden += [] if untracked else [entry]
        elif entry in self._ignored and not self._with_ignored:
            return
        elif entry.is_symlink():
            copy.symlink_to(entry.readlink(), entry.is_dir())
        elif untracked and self._is_leftover(entry):
            return
        elif untracked and self._needs_no_copy(entry) and _link(entry, copy):
            self._linked += [entry] * (entry in self._ignored)
        elif entry.is_dir():
            self.copy_folder(entry, copy, untracked=untracked)
            if not any(copy.iterdir()) and (entry in self._outputs or any(entry.iterdir())):
                copy.rmdir()
        elif entry.is_file():
            shutil.copy2(entry, copy)

    def _is_output(self, entry: Path) -> bool:
        own = (self._job.scratch, self._job.logs, self._job.project / EXTRA_FOLDER)
        if entry.name == STATE_FOLDER or entry in own:
            return True
        if not entry.name.endswith(_ARCHIVES + _BESIDE_ARCHIVES) or entry.is_dir():
            return False
        if any(map(entry.is_relative_to, self._outputs)):
            return True
        # What an earlier run has put into some other folder.
        receipts = entry.parent.parent / STATE_FOLDER / "receipts"
        is_known = entry.name.endswith(_ARCHIVES) and entry.is_file() and receipts.is_dir()
        return is_known and read_record(receipts, file_digest(entry)) is not None

    def _is_leftover(self, entry: Path) -> bool:
        project = self._job.project
        if entry.suffix == ".egg-info":
            # setuptools packs whatever an old one lists. An unpacked sdist counts on that.
            return project in entry.parents[:2] and not (project / "PKG-INFO").exists()
        is_marked = entry.is_dir() and any((entry / each).exists() for each in _CACHE_MARKERS)
        return is_marked or entry.name == "__pycache__"

    def _needs_no_copy(self, entry: Path) -> bool:
        """Some backends do not follow a link, so nothing in a package is ever one."""
        project = self._job.project
        if not entry.is_relative_to(project):
            return True
        inside = [each for each in [entry, *entry.parents] if each.is_relative_to(project)][:-1]
        if any((each / "__init__.py").exists() for each in inside):
            return False
        is_aside = (entry.is_file() or entry in self._ignored) and entry not in self._outputs
        is_aside = is_aside and all(each.name != "src" for each in inside)
        return (is_aside or entry.name == "node_modules") and _is_huge(entry)

    def _ask_git(self, root: Path) -> bool:
        """Whether git could tell which entries it does not track."""
        if not find_program("git"):
            return False
        for found, options in [
            (self._untracked, []),
            (self._ignored, ["--ignored", "--exclude-standard"]),
        ]:
            command = ["git", "ls-files", "-z", "--others", "--directory", *options]
            if not (ended := run(command, cwd=root, check=False, split_stderr=True)).ok:
                return False
            found.update(root / name for name in ended.output.split("\0") if name)
        return True

    def _keep_clean(self, root: Path, copy: Path) -> None:
        """What is hidden or linked must not make a version from git a dirty one."""
        hidden, linked = (
            [each.relative_to(root).as_posix() for each in paths if each.is_relative_to(root)]
            for paths in (self._hidden, self._linked)
        )
        (copy / ".git/info").mkdir(exist_ok=True)
        with (copy / ".git/info/exclude").open("ab") as rules:
            for name in linked:
                rules.write(os.fsencode("\n/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", name)))
        if hidden:
            command = ["git", "--literal-pathspecs", "ls-files", "-z", "--", *hidden]
            overlook(copy, run(command, cwd=copy, split_stderr=True).output.split("\0"))


def _copy_repository(marker: Path, copy: Path) -> None:
    """An ordinary repository that borrows the objects of a clone, a worktree or a submodule."""
    own = marker if marker.is_dir() else marker.parent / _text(marker).removeprefix("gitdir: ")
    if not own.is_dir():
        return
    common = own / _text(own / "commondir") if (own / "commondir").is_file() else own
    (copy / "objects/info").mkdir(parents=True)
    (copy / "objects/info/alternates").write_bytes(os.fsencode((common / "objects").resolve()))
    for entry in [each for folder in dict.fromkeys([common, own]) for each in folder.iterdir()]:
        if entry.name in ("info", "refs") or entry == common / "reftable":
            shutil.copytree(entry, copy / entry.name, dirs_exist_ok=True)
        elif entry.name == "lfs":  # `git archive` would fetch its files again
            _link(entry.resolve(), copy / entry.name)
        elif entry.is_file() and not re.fullmatch(r"commondir|gitdir|.*\.lock", entry.name):
            shutil.copy2(entry, copy)
    for config in copy.glob("config*"):  # they may name the user's folder, or none
        pointer = rb"(?mi)^\s*(worktree|bare|fsmonitor)\s*=.*"
        config.write_bytes(re.sub(pointer, b"", config.read_bytes()))


def _text(file: Path) -> str:
    return os.fsdecode(file.read_bytes()).strip()


def _link(entry: Path, copy: Path) -> bool:
    with suppress(OSError):  # Windows grants few users that right
        copy.symlink_to(entry, entry.is_dir())
    return copy.is_symlink()


def _is_huge(entry: Path) -> bool:
    sizes = list(islice(_sizes(entry), _MOST_FILES + 1))
    return len(sizes) > _MOST_FILES or sum(sizes) > _MOST_BYTES


def _sizes(entry: Path) -> Iterator[int]:
    yield entry.lstat().st_size
    for folder, subfolders, names in os.walk(entry):
        yield from (Path(folder, name).lstat().st_size for name in subfolders + names)
