"""What git knows about a project's folder. A copy with no git has no commit, which is allowed."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from wheelgate._src.base.process import find_program, run


@dataclass(frozen=True)
class Checkout:
    commit: str
    tags: tuple[str, ...]  # those of the commit
    uncommitted: tuple[str, ...]


def read_checkout(project: Path, shipped: Iterable[str] = ()) -> Checkout | None:
    """An untracked file counts as uncommitted only if it is among the `shipped` ones."""
    if not find_program("git") or not repository_root(project):
        return None
    head = run(["git", "rev-parse", "--verify", "--quiet", "HEAD"], cwd=project, check=False)
    if head.returncode == 1:  # no commit yet
        return None
    changed = _git(project, "diff", "-z", "--name-only", "--relative", "HEAD").split("\0")
    untracked = _git(project, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
    uncommitted = {*changed, *set(untracked).intersection(shipped)} - {""}
    return Checkout(
        _git(project, "rev-parse", "HEAD").strip(),
        tuple(_git(project, "tag", "--points-at", "HEAD").split()),
        tuple(sorted(uncommitted)),
    )


def all_tags(project: Path) -> list[str]:
    """The newest first."""
    if not find_program("git") or not repository_root(project):
        return []
    return _git(project, "tag", "--sort=-creatordate").split()


def pushed_tag() -> str | None:
    """The tag that GitHub or GitLab runs this job for."""
    if os.environ.get("GITHUB_REF_TYPE") == "tag":
        return os.environ.get("GITHUB_REF_NAME")
    return os.environ.get("CI_COMMIT_TAG")


def repository_root(folder: Path) -> Path | None:
    upwards = [folder.resolve(), *folder.resolve().parents]
    return next((each for each in upwards if (each / ".git").exists()), None)


def _git(project: Path, *arguments: str) -> str:
    return run(["git", *arguments], cwd=project, timeout=120, split_stderr=True).output
