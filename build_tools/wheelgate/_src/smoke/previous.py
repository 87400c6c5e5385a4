"""A wheel's extensions against its stubs, and against the last release's."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from wheelgate._src.api import rules
from wheelgate._src.api.hooks import check_extensions
from wheelgate._src.api.releases import (
    LATEST,
    Baseline,
    ReleasedFile,
    last_release,
    released_files,
    wheel_for,
)
from wheelgate._src.archives import Archive, Wheel, read_archives
from wheelgate._src.base.errors import InputError
from wheelgate._src.base.report import Finding
from wheelgate._src.project.settings import Settings
from wheelgate._src.runners.environment import Environment

_TELLING_FIELDS = (
    *("summary", "home_page", "project_urls"),
    *("author", "author_email", "maintainer", "maintainer_email"),
)


@dataclass(frozen=True)
class LastRelease:
    """One that `is_implied` was found on the index, and not named by the user."""

    files: list[ReleasedFile]
    is_implied: bool


def find_last_release(
    archives: Sequence[Archive], baseline: Baseline | None, downloads: ExitStack
) -> LastRelease | None:
    name = next((each.name for each in archives if isinstance(each, Wheel)), None)
    if baseline is None or name is None:
        return None
    if str(baseline.where).lower() == LATEST and not baseline.is_local:
        baseline = replace(baseline, is_implied=True)
    files = downloads.enter_context(released_files(name.project, baseline))
    last = last_release(files, name.version, only_earlier=baseline.is_implied)
    return LastRelease(last, baseline.is_implied) if last else None


def compare_extensions(
    wheel: Wheel, last: LastRelease | None, environment: Environment, settings: Settings
) -> Iterator[Finding]:
    earlier = None
    try:
        earlier = _earlier_wheel(wheel, last, environment) if last else None
    except InputError as error:
        yield rules.NOT_COMPARED.finding(f"its extensions were not compared: {error}", wheel.file)
    has_stubs = any(path.endswith(".pyi") for path in wheel.tree)
    if earlier or (wheel.extensions and has_stubs):
        previous = earlier.path if earlier else None
        yield from check_extensions(wheel.path, previous, environment, settings)


def _earlier_wheel(wheel: Wheel, last: LastRelease, environment: Environment) -> Wheel | None:
    """None if neither release has an extension, as `check` then sees all."""
    found = wheel_for(environment.interpreter, last.files)
    if not wheel.extensions and (found is None or found.name.is_pure):
        return None
    if found is None:
        version = last.files[0].name.version
        raise InputError(f"{version} has no wheel for {environment.interpreter.label}.")
    [earlier] = read_archives([found.fetch()])
    if not isinstance(earlier, Wheel):
        raise InputError(f"{earlier.file} is of no use: {earlier.faults[-1].message}.")
    if last.is_implied and not _are_related(earlier, wheel):
        raise InputError(
            f"{earlier.file} may be somebody else's, so it was not run. If it is yours, pass "
            f"--previous {earlier.name.version}."
        )
    return earlier if earlier.extensions or wheel.extensions else None


def _are_related(first: Wheel, second: Wheel) -> bool:
    """Until a first upload is refused, nothing else tells that a stranger holds the name."""
    ours, theirs = dict(first.metadata), dict(second.metadata)
    shares_a_field = any(ours.get(it) and ours[it] == theirs.get(it) for it in _TELLING_FIELDS)
    stems = [{path.partition(".")[0] for path in each.extensions} for each in (first, second)]
    return shares_a_field or bool(stems[0] & stems[1])
