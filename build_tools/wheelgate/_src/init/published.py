"""The wheels of a project's last release, told from their names."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.tags import Tag
from packaging.version import Version

from wheelgate._src.api.releases import LATEST, Baseline, last_release, released_files
from wheelgate._src.archives.names import FileName, python_version
from wheelgate._src.base.progress import progress
from wheelgate._src.project.platforms import Platform, parse_platform
from wheelgate._src.project.targets import Target

_IMPLEMENTATIONS = {"pp": "pp", "gr": "gp"}  # by the start of a tag; the rest suit CPython

Kind = tuple[str, bool]  # the implementation, and whether it is free-threaded


@dataclass(frozen=True)
class Served:
    """One Python on one platform, of those that a wheel is for."""

    tag: Tag
    kind: Kind
    python: tuple[int, int]
    platform: Platform  # with no version

    def heir(self, targets: Iterable[Target]) -> Target | None:
        """The target that gives such a wheel again: the oldest, where it is abi3."""
        own = [it for it in targets if (kind_of(it), it.platform) == (self.kind, self.platform)]
        covered = (each for each in own if each.covered_by([self.tag]))
        return min(covered, key=lambda each: each.python, default=None)


@dataclass(frozen=True)
class PublishedWheel:
    file: str
    name: FileName
    serves: tuple[Served, ...]


@dataclass(frozen=True)
class Published:
    version: Version
    wheels: tuple[PublishedWheel, ...]

    @property
    def native(self) -> list[PublishedWheel]:
        return [each for each in self.wheels if not each.name.is_pure]


def kind_of(target: Target) -> Kind:
    return target.implementation, target.free_threaded


def find_published(
    project: str, previous: Path | str | None, index_url: str | None
) -> Published | None:
    progress(f"reading the last release of {project}")
    with released_files(project, Baseline(previous or LATEST, index_url)) as files:
        last = last_release(files, None)
    wheels = [PublishedWheel(it.file, it.name, _serves(it.name)) for it in last if it.name.tags]
    return Published(last[0].name.version, tuple(wheels)) if wheels else None


def _serves(name: FileName) -> tuple[Served, ...]:
    """A universal2 wheel may name each of its halves too, and is still one build."""
    platforms = {replace(each, version=()) for each in name.platforms}
    widest = {it for it in platforms if not any(each.serves(it) for each in platforms - {it})}
    return tuple(
        Served(
            tag,
            (_IMPLEMENTATIONS.get(tag.interpreter[:2], "cp"), tag.abi.endswith("t")),
            python_version(tag.interpreter) or (3, 0),
            platform,
        )
        for tag in sorted(name.tags, key=str)
        if (platform := replace(parse_platform(tag.platform), version=())) in widest
        if not tag.interpreter.startswith("py2")
    )
