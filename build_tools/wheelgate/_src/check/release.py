"""The release as the rules see it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.version import Version

from wheelgate._src.archives import Archive, Distribution, Member, Sdist, Wheel
from wheelgate._src.check.build_files import BuildFiles, build_files_in
from wheelgate._src.check.checkout import source_files
from wheelgate._src.check.previous import Previous
from wheelgate._src.project.discovery import Project
from wheelgate._src.project.settings import Settings

_DEEPEST_HOME = 4


@dataclass(frozen=True, eq=False)
class Release:
    """The readable files of one project and version, and what lies around them."""

    project: str
    version: Version
    wheels: list[Wheel]
    sdists: list[Sdist]
    outsiders: list[Distribution]  # of another project or version
    unreadable: list[Archive]
    settings: Settings
    checkout: Path | None
    previous: Previous | None = None

    @property
    def files(self) -> list[Wheel | Sdist]:
        return [*self.wheels, *self.sdists]

    @property
    def sdist(self) -> Sdist | None:
        return self.sdists[0] if self.sdists else None

    @cached_property
    def native_wheels(self) -> list[Wheel]:
        return [wheel for wheel in self.wheels if not wheel.name.is_pure]

    @cached_property
    def build_files(self) -> BuildFiles:
        if self.sdist:
            return self.sdist.build_files
        return build_files_in(self.checkout) if self.checkout else {}

    @cached_property
    def checkout_files(self) -> list[str]:
        return source_files(self.checkout) if self.checkout else []

    @cached_property
    def sources(self) -> dict[str, Member]:
        """The sdist's files of the wheels' packages, by the path that a wheel would give them."""
        tree = self.sdist.tree if self.sdist else {}
        return {installed: tree[path] for installed, path in self._as_installed(tree).items()}

    @cached_property
    def checkout_sources(self) -> dict[str, str]:
        """Likewise for the checkout."""
        return self._as_installed(self.checkout_files)

    def _as_installed(self, paths: Collection[str]) -> dict[str, str]:
        """Of a source tree's files, those of the wheels' packages, by their path in a wheel."""
        installed = {path for wheel in self.wheels for path in wheel.tree if path.endswith(".py")}
        # The folder, such as src/, under which the tree has most of each top-level package.
        votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for path in sorted(paths, key=lambda path: (len(path), path)):
            for prefix, rest in _splits(path):
                if rest in installed:
                    votes[rest.partition("/")[0]][prefix] += 1
        homes = {top: prefixes.most_common(1)[0][0] for top, prefixes in votes.items()}
        return {
            rest: path
            for path in paths
            for prefix, rest in _splits(path)
            if homes.get(rest.partition("/")[0]) == prefix
        }


def gather(archives: list[Archive], project: Project) -> Release | None:
    """The project's newest version, unless none of its files can be read."""
    files = [each for each in archives if isinstance(each, Distribution)]
    named = [each for each in files if each.name.project == project.name]
    if not named:
        return None
    version = max(each.name.version for each in named)
    own = [each for each in named if each.name.version == version]
    return Release(
        project.name,
        version,
        [each for each in own if isinstance(each, Wheel)],
        [each for each in own if isinstance(each, Sdist)],
        [each for each in files if each not in own],
        [each for each in archives if not isinstance(each, Distribution)],
        project.settings,
        project.checkout,
    )


def _splits(path: str) -> Iterator[tuple[str, str]]:
    """The path cut before each of its first few parts."""
    parts = path.split("/")
    for cut in range(min(len(parts), _DEEPEST_HOME + 1)):
        yield "/".join(parts[:cut]), "/".join(parts[cut:])
