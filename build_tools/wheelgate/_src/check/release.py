"""The release as a whole: one name and version, no rival files, every target."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from packaging.tags import Tag
from packaging.version import Version

from wheelgate._src.archives import Archive, Distribution, Member, Sdist, Wheel
from wheelgate._src.archives.names import python_version
from wheelgate._src.base.report import Finding, Severity, format_size
from wheelgate._src.base.wording import dotted, listing
from wheelgate._src.check.rules import metadata as metadata_rules
from wheelgate._src.check.rules import release as rules
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.targets import parse_target


@dataclass(frozen=True, eq=False)
class Release:
    """The readable files of one project and version."""

    project: str
    version: Version
    wheels: list[Wheel]
    sdists: list[Sdist]
    unreadable: list[Archive]
    settings: Settings

    @property
    def files(self) -> list[Distribution]:
        return [*self.wheels, *self.sdists]

    @property
    def sdist(self) -> Sdist | None:
        return self.sdists[0] if self.sdists else None

    @cached_property
    def native_wheels(self) -> list[Wheel]:
        return [wheel for wheel in self.wheels if not wheel.name.is_pure]

    @cached_property
    def sources(self) -> dict[str, Member]:
        """The sdist's files of the wheels' packages, by the path that a wheel would give them."""
        if not self.sdist:
            return {}
        installed = {path for wheel in self.wheels for path in wheel.tree if path.endswith(".py")}
        # The folder, such as src/, under which the sdist has most of each top-level package.
        votes: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for path in sorted(self.sdist.tree, key=lambda path: (len(path), path)):
            for prefix, rest in _splits(path):
                if rest in installed:
                    votes[rest.partition("/")[0]][prefix] += 1
        homes = {top: prefixes.most_common(1)[0][0] for top, prefixes in votes.items()}
        return {
            rest: member
            for path, member in self.sdist.tree.items()
            for prefix, rest in _splits(path)
            if homes.get(rest.partition("/")[0]) == prefix
        }


def gather(archives: list[Archive], settings: Settings) -> Release | None:
    """The newest version of the project that has the most files."""
    files = [each for each in archives if isinstance(each, Distribution)]
    if not files:
        return None
    project = Counter(each.name.project for each in files).most_common(1)[0][0]
    version = max(each.name.version for each in files if each.name.project == project)
    own = [each for each in files if (each.name.project, each.name.version) == (project, version)]
    return Release(
        project,
        version,
        [each for each in own if isinstance(each, Wheel)],
        [each for each in own if isinstance(each, Sdist)],
        [each for each in archives if not isinstance(each, Distribution)],
        settings,
    )


def outsiders(release: Release, archives: list[Archive]) -> Iterator[Finding]:
    for each in archives:
        if isinstance(each, Distribution) and each not in release.files:
            cause = (
                f"it is of {each.name.project} {each.name.version}, unlike {release.files[0].file}"
            )
            yield rules.MIXED.finding(cause, each.file)


def duplicates(release: Release) -> Iterator[Finding]:
    for sdist in release.sdists[1:]:
        yield rules.DUPLICATE.finding(f"{release.sdists[0].file} is an sdist too", sdist.file)
    first: dict[object, Wheel] = {}
    for wheel in release.wheels:
        rivals = {first.setdefault((tag, wheel.name.build), wheel) for tag in wheel.name.tags}
        for rival in sorted(rivals - {wheel}, key=lambda each: each.file):
            cause = f"it shares {listing(wheel.name.tags & rival.name.tags)} with {rival.file}"
            yield rules.DUPLICATE.finding(cause, wheel.file)


def completeness(release: Release) -> Iterator[Finding]:
    if not release.unreadable and not (release.wheels and release.sdists):
        yield rules.PARTIAL.finding(f"the release has no {'sdist' if release.wheels else 'wheel'}")


def targets(release: Release) -> Iterator[Finding]:
    # A pure fallback installs anywhere, but it is not the wheel that a target stands for.
    wheels = release.native_wheels or release.wheels
    for target in map(parse_target, release.settings.targets):
        covering = [wheel for wheel in wheels if target.covered_by(wheel.name.tags)]
        if not covering:
            yield rules.TARGET.finding("no wheel covers this target", target.identifier)
        elif not any(wheel.allows_python(target.python) for wheel in covering):
            cause = f"Requires-Python {covering[0].requires_python} excludes this target"
            yield rules.TARGET.finding(cause, target.identifier)


def requires_python(release: Release) -> Iterator[Finding]:
    for wheel in release.wheels:
        pythons = [python for tag in wheel.name.tags for python in pythons_of(tag)]
        if pythons and not any(map(wheel.allows_python, pythons)):
            cause = f"Requires-Python {wheel.requires_python} excludes the Python of its tag"
            yield rules.REQUIRES_PYTHON.finding(cause, wheel.file)
    served = [
        each for wheel in release.wheels for tag in wheel.name.tags for each in pythons_of(tag)
    ]
    if served and (oldest := min(served)) > (3, 0):
        wheel, before = release.wheels[0], (3, oldest[1] - 1)
        if wheel.allows_python(before):
            cause = (
                f"Requires-Python {wheel.requires_python or 'is missing and so'} admits Python "
                f"{dotted(before)}, but the wheels start at {dotted(oldest)}"
            )
            yield rules.REQUIRES_PYTHON.finding(cause, severity=Severity.WARNING)


def total_size(release: Release) -> Iterator[Finding]:
    total, limit = sum(each.size for each in release.files), release.settings.index.max_project_size
    if total > limit:
        cause = f"the release has {format_size(total)}, and a project may have {format_size(limit)}"
        yield metadata_rules.SIZE.finding(cause)


def pythons_of(tag: Tag) -> list[tuple[int, int]]:
    """The versions of Python 3 that take this tag, looking well ahead."""
    python = (3, 0) if tag.interpreter == "py3" else python_version(tag.interpreter)
    if not python or python[0] != 3:
        return []
    is_open_ended = tag.abi.startswith("abi3") or tag.interpreter.startswith("py")
    return [(3, minor) for minor in range(python[1], 30)] if is_open_ended else [python]


def _splits(path: str) -> Iterator[tuple[str, str]]:
    """The path cut before each of its first few parts."""
    parts = path.split("/")
    for cut in range(min(len(parts), 5)):
        yield "/".join(parts[:cut]), "/".join(parts[cut:])
