"""Faults of a checkout that no later stage could see, and files that an sdist leaves out."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from wheelgate._src.base.process import find_program, run
from wheelgate._src.base.report import Finding, Severity
from wheelgate._src.base.wording import listing
from wheelgate._src.build import rules
from wheelgate._src.project.folder import UNSHIPPED_FOLDER, read_if_there
from wheelgate._src.project.git import repository_root
from wheelgate._src.project.settings import Settings

_POINTER = re.compile(rb"version https?://\S+\s+(ext-.*\s+)*oid sha256:[0-9a-f]{64}\s+size \d+\s*")
_LONGEST_POINTER = 1024
_GITLINK = "160000 "
_BUILD_FILES = ("*.toml", "*.in", "*.cmake", "*.py", "setup.cfg", "CMakeLists.txt", "meson.build")
_FILE_NAME = re.compile(r"[\w./+-]*\w\.\w+|\b[A-Z]{4,}\b")


def judge_submodules(settings: Settings) -> list[Finding]:
    project = settings.project.resolve()
    findings = []
    for folder in _empty_submodules(repository_root(project) or project):
        if folder.is_relative_to(project) or _reaches(project, folder):
            name = Path(os.path.relpath(folder, project)).as_posix()
            findings.append(
                rules.EMPTY_SUBMODULE.finding("is empty", name, severity=_severity(name))
            )
    return [each for each in findings if not settings.ignores(each)]


def judge_pointers(source: Path, shipped: Collection[str], settings: Settings) -> list[Finding]:
    """In an unpacked sdist, as only what that holds can reach the release."""
    names = [
        name
        for name in shipped
        if _is_pointer(source / name) and not settings.ignores(rules.LFS_POINTER.finding("", name))
    ]
    if not names:
        return []
    first, *rest = sorted(names, key=lambda name: _severity(name) is Severity.WARNING)
    cause = "is a pointer, without its content" + (f", and so are {listing(rest)}" if rest else "")
    return [rules.LFS_POINTER.finding(cause, first, severity=_severity(first))]


def left_out_files(cause: str, checkout: Path, shipped: Collection[str]) -> list[str]:
    """The files that a failure names, that the checkout has and that the sdist has not."""

    def is_named(word: str, name: str) -> bool:
        return f"/{name}".endswith(f"/{word}") or word.endswith(f"/{name}")

    words = {re.sub(r"^(\.+/)+", "", each) for each in _FILE_NAME.findall(cause)}
    missing = [word for word in words if not any(is_named(word, name) for name in shipped)]
    names = (
        Path(folder, name).relative_to(checkout).as_posix()
        for folder, _, names in os.walk(checkout)
        for name in names
    )
    sources = (name for name in names if ".git/" not in name)
    return sorted(name for name in sources if any(is_named(word, name) for word in missing))


def _severity(name: str) -> Severity:
    """No wheel is likely to miss what lies among the tests or the docs."""
    top = name.partition("/")[0]
    return Severity.WARNING if top != ".." and UNSHIPPED_FOLDER.fullmatch(top) else Severity.ERROR


def _is_pointer(file: Path) -> bool:
    is_small = file.is_file() and file.stat().st_size < _LONGEST_POINTER
    return is_small and _POINTER.fullmatch(file.read_bytes()) is not None


def _empty_submodules(root: Path) -> Iterator[Path]:
    for folder in sorted(_submodules(root)):
        if any(each.name != ".git" for each in folder.glob("*")):
            yield from _empty_submodules(folder)
        else:
            yield folder


def _submodules(root: Path) -> set[Path]:
    """An archive of a repository has only .gitmodules, and an empty folder for each."""
    paths = re.findall(r'^\s*path\s*=\s*"?(.+?)"?\s*$', read_if_there(root / ".gitmodules"), re.M)
    listed = [root / each for each in paths if (root / each).is_dir()]
    found = {each for each in listed if root.resolve() in each.resolve().parents}
    if (root / ".git").exists() and find_program("git"):
        index = run(["git", "ls-files", "-z", "--stage"], cwd=root, check=False, split_stderr=True)
        links = [each for each in index.output.split("\0") if each.startswith(_GITLINK)]
        found.update(root / each.partition("\t")[2] for each in links)
    return found


def _reaches(project: Path, folder: Path) -> bool:
    """Whether a project's build files name a folder outside it, or one of its links leads there."""
    texts = [read_if_there(file) for pattern in _BUILD_FILES for file in project.glob(pattern)]
    branch = Path(os.path.relpath(folder, project)).as_posix().replace("../", "").split("/")[0]
    mention = re.compile(rf"\b{re.escape(folder.name)}\b|\.\./{re.escape(branch)}\b")
    links = (each.resolve() for each in project.rglob("*") if each.is_symlink())
    return any(map(mention.search, texts)) or any(
        each.is_relative_to(folder) or folder.is_relative_to(each) for each in links
    )
