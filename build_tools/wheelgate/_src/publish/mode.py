"""What sets a real release apart from a rehearsal."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from wheelgate._src.api.releases import LATEST, Baseline
from wheelgate._src.base.errors import InputError, SettingsError
from wheelgate._src.indexes.repository import Repository, find_repository
from wheelgate._src.project.selection import select_targets
from wheelgate._src.project.settings import Settings, declared

# What setuptools-scm, hatch-vcs, versioneer and their like put after the + of an untagged commit.
_FROM_GIT = re.compile(r"(?:^|\.)(?:g[0-9a-f]{4,}|[0-9a-f]{7,}|d\d{8}|dirty|untagged)(?:\.|$)")
FIRST_READ_PATIENCE = 15  # an index that is down before anything was sent is not waited for


def real_repository(
    name: str | None, index_url: str | None, targets: Sequence[str]
) -> Repository | None:
    """The repository of a real release, once the arguments allow one. None for a rehearsal."""
    if name is None:
        return None
    if targets:
        raise InputError("A real release needs every target. Drop --targets, or --repository.")
    return find_repository(name, index_url)


def real_baseline(previous: Path | str | None, repository: Repository, patience: float) -> Baseline:
    """Unless another is named, a real release compares with the last one."""
    patience = min(patience, FIRST_READ_PATIENCE)
    return Baseline(previous or LATEST, repository, is_implied=not previous, patience=patience)


def require_targets(settings: Settings, file_names: Sequence[str]) -> None:
    """One pure wheel serves everyone, so only platform wheels need them."""
    native = [it for it in file_names if it.endswith(".whl") and not it.endswith("-any.whl")]
    if native and not settings.targets:
        raise SettingsError(
            f"A real release of {native[0]} needs `targets` in [tool.wheelgate] of "
            f"{settings.project}, so that no platform goes missing unnoticed. `wheelgate init` "
            "writes a list."
        )


def rehearsal_settings(settings: Settings, targets: Sequence[str], version: Version) -> Settings:
    """It requires only `targets`, and takes the version that git gives an untagged commit."""
    requires_python = declared(settings.project, "requires-python") or ""
    chosen = map(str, select_targets(targets, settings.targets, requires_python))
    required = tuple(each for each in chosen if targets or each in settings.targets)
    index = settings.index
    if is_untagged_build(settings, version):
        index = replace(index, local_versions=True)
    return replace(settings, targets=required, index=index)


def is_untagged_build(settings: Settings, version: Version) -> bool:
    is_dynamic = declared(settings.project, "version") is None
    return is_dynamic and bool(_FROM_GIT.search(version.local or ""))
