"""The release as a whole: one name and version, no rival files, every target."""

from collections.abc import Iterator

from wheelgate._src.archives import Wheel
from wheelgate._src.archives.names import pythons_of
from wheelgate._src.base.report import Severity
from wheelgate._src.base.wording import dotted, listing
from wheelgate._src.check.release import Release
from wheelgate._src.check.rule import Fault, release_rule
from wheelgate._src.project.targets import parse_target


@release_rule(
    "mixed-release",
    Severity.ERROR,
    "The files are of more than one project or version.",
    "Sort them with `wheelgate collect`, and build what is then missing.",
)
def outsiders(release: Release) -> Iterator[Fault]:
    for each in release.outsiders:
        cause = f"it is of {each.name.project} {each.name.version}"
        yield Fault(f"{cause}, not {release.project} {release.version}", file=each.file)


@release_rule(
    "duplicate",
    Severity.ERROR,
    "There is a second sdist, or two wheels share a tag and a build tag, so that the "
    "installer's choice is chance.",
    "Keep one of the files.",
)
def duplicates(release: Release) -> Iterator[Fault]:
    for sdist in release.sdists[1:]:
        yield Fault(f"{release.sdists[0].file} is an sdist too", file=sdist.file)
    first: dict[object, Wheel] = {}
    for wheel in release.wheels:
        rivals = {first.setdefault((tag, wheel.name.build), wheel) for tag in wheel.name.tags}
        for rival in sorted(rivals - {wheel}, key=lambda each: each.file):
            cause = f"it shares {listing(wheel.name.tags & rival.name.tags)} with {rival.file}"
            yield Fault(cause, file=wheel.file)


@release_rule(
    "partial-release",
    Severity.WARNING,
    "The release has no sdist, or no wheel.",
    "Add it, so that every user has something to install.",
)
def completeness(release: Release) -> Iterator[Fault]:
    if not release.unreadable and not (release.wheels and release.sdists):
        yield Fault(f"the release has no {'sdist' if release.wheels else 'wheel'}")


@release_rule(
    "target-missing",
    Severity.ERROR,
    "No wheel covers one of `targets`.",
    "Find the job that should have built it, or take it out of `targets`.",
)
def targets(release: Release) -> Iterator[Fault]:
    # A pure fallback installs anywhere, but it is not the wheel that a target stands for.
    wheels = release.native_wheels or release.wheels
    for target in map(parse_target, release.settings.targets):
        covering = [wheel for wheel in wheels if target.covered_by(wheel.name.tags)]
        if not covering:
            yield Fault("no wheel covers this target", file=target.identifier)
        elif not any(wheel.allows_python(target.python) for wheel in covering):
            cause = f"Requires-Python {covering[0].requires_python} excludes this target"
            yield Fault(cause, file=target.identifier)


@release_rule(
    "requires-python",
    Severity.ERROR,
    "Requires-Python excludes the Python of a wheel's tag. A warning if it admits a Python "
    "older than every wheel's.",
    "Make `requires-python` agree with the Pythons that you build for.",
)
def requires_python(release: Release) -> Iterator[Fault]:
    for wheel in release.wheels:
        pythons = [python for tag in wheel.name.tags for python in pythons_of(tag)]
        if pythons and not any(map(wheel.allows_python, pythons)):
            cause = f"Requires-Python {wheel.requires_python} excludes the Python of its tag"
            yield Fault(cause, file=wheel.file)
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
            yield Fault(cause, severity=Severity.WARNING)
