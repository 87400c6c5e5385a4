"""Lend an unpacked sdist the files of the repository that cibuildwheel's settings name.

It gets no others, so that a source which the sdist leaves out still fails the build.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelgate._src.base.process import find_program, run
from wheelgate._src.base.wording import listing
from wheelgate._src.builders.job import Job
from wheelgate._src.builders.mirror import mirror, overlook
from wheelgate._src.project.folder import UNSHIPPED_FOLDER, read_if_there
from wheelgate._src.project.git import repository_root

_WORD = re.compile(r"[\w.+@-]+(?:[/\\][\w.+@-]+)*")
_CALLS_GIT = re.compile(r"""(?<![\w./-])git["',\s]+[a-z-]""")
_SCRIPTS = (".bash", ".bat", ".cmd", ".ps1", ".py", ".sh")
_READ_UNASKED = {
    "make": ["Makefile"],
    "pytest": ["conftest.py", "pytest.ini", "pytest.toml", "tox.ini", ".coveragerc"],
}


@dataclass(frozen=True)
class Places:
    """cibuildwheel's {project} and {package}, and what they hold beyond the sdist."""

    project: Path
    package: Path
    lent: Sequence[str] = ()


def lend(source: Path, texts: Iterable[str], job: Job, folder: Path) -> Places:
    """If the texts need more than the project's folder, `source` moves below a top in `folder`."""
    texts = list(texts)
    if not any(texts):
        return Places(source, source)
    checkout = mirror(job, with_ignored=False)
    inner = job.project.relative_to(repository_root(job.project) or job.project)
    top = Path(*checkout.parts[: len(checkout.parts) - len(inner.parts)])
    named, scripts = _named(texts, checkout, top)
    uses_git = (top / ".git").is_dir() and any(map(_CALLS_GIT.search, [*texts, *scripts]))
    if checkout != top and (uses_git or not all(each.is_relative_to(checkout) for each in named)):
        root = folder / "repository"
        (root / inner).parent.mkdir(parents=True)
        source = source.rename(root / inner)
    else:
        top, root = checkout, source

    lent = []
    for each in sorted(named):
        relative = each.relative_to(top)
        if _holds_sources(root / relative):
            continue
        # With the highest folder that is missing, as a script's neighbours go unnamed.
        steps = [*reversed(relative.parents), relative]
        whole = next((step for step in steps if not (root / step).exists()), relative)
        lent += [whole.as_posix()] * _add_missing(top / whole, root / whole)
    if uses_git:
        _lend_history(top, root)
        lent.append(".git")
    if lent:
        job.note(f"cibuildwheel's settings got from the repository: {listing(lent)}.")
    return Places(root, source, lent)


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings_in(each)
    elif isinstance(value, str):
        yield value


def _named(texts: list[str], project: Path, top: Path) -> tuple[set[Path], list[str]]:
    """The paths in the texts and in the scripts that those name, and the scripts' texts."""
    found: set[Path] = set()
    scripts = []
    pending = [(text, False) for text in texts]
    while pending:
        text, is_script = pending.pop()
        # In a script, a bare word such as "include" is seldom a path.
        words = {each for each in _WORD.findall(text) if not (is_script and each.isalpha())}
        words.update(name for word in list(words) for name in _READ_UNASKED.get(word, []))
        for path in {_resolve(word, project, top) for word in words} - found:
            if path:
                found.add(path)
                if path.suffix in _SCRIPTS and path.name not in ("setup.py", "conftest.py"):
                    scripts.append(read_if_there(path))
                    pending.append((scripts[-1], True))
    return found, scripts


def _resolve(word: str, project: Path, top: Path) -> Path | None:
    """Its first part may be a variable, or the container's /project."""
    word = word.replace("\\", "/")
    first, _, rest = word.partition("/")
    for name in [word, rest] if first == "project" or first.isupper() else [word]:
        for base in (project, top):
            path = Path(os.path.normpath(base / name))
            is_inside = path.is_relative_to(top) and not project.is_relative_to(path)
            if is_inside and ".git" not in path.relative_to(top).parts and os.path.lexists(path):
                return path
    return None


def _holds_sources(folder: Path) -> bool:
    """A word such as `--pyargs name` asks for none of a package's files."""
    is_code = (folder.name == "src" and folder.is_dir()) or (folder / "__init__.py").exists()
    return is_code and not UNSHIPPED_FOLDER.fullmatch(folder.name)


def _lend_history(original: Path, place: Path) -> None:
    """With its submodules'. What the sdist drops or rewrites must not make a version dirty."""
    if not find_program("git"):
        return
    for marker in original.rglob(".git"):
        folder = place / marker.parent.relative_to(original)
        if folder.is_dir() and marker.is_dir():
            shutil.copytree(marker, folder / ".git", symlinks=True)
            borrowed = folder / ".git/objects/info/alternates"  # which no container could reach
            objects = os.fsdecode(borrowed.read_bytes())
            borrowed.unlink()
            shutil.copytree(objects, folder / ".git/objects", dirs_exist_ok=True)
            overlook(folder, _changed(folder) - _changed(marker.parent))


def _changed(root: Path) -> set[str]:
    listed = run(["git", "ls-files", "-z", "--modified"], cwd=root, split_stderr=True)
    return set(listed.output.split("\0"))


def _add_missing(original: Path, place: Path) -> bool:
    """Whether anything was."""
    if original.is_dir() and not original.is_symlink():
        place.mkdir(exist_ok=True)
        entries = [each for each in original.iterdir() if each.name != ".git"]
        return sum(_add_missing(each, place / each.name) for each in entries) > 0
    if is_missing := not os.path.lexists(place):
        shutil.copy2(original, place, follow_symlinks=False)
    return is_missing
