"""The release as a whole: one name and version, no rival files, every target."""

import re
from collections.abc import Iterator

from wheelgate._src.archives import Wheel
from wheelgate._src.archives.names import is_public, pythons_of
from wheelgate._src.base.report import Severity
from wheelgate._src.base.wording import dotted
from wheelgate._src.check import source
from wheelgate._src.check.release import Release
from wheelgate._src.check.rule import Fault, release_rule
from wheelgate._src.project.platforms import Platform, parse_platform
from wheelgate._src.project.targets import parse_target

_FULL_MATRIX = 3  # with wheels for fewer Pythons, it is a rehearsal or one job's share
_OLDEST_PYTHON_IN_USE = (3, 8)
_NAMES_A_PYTHON = re.compile(r"(?:py|python|_)3_?\d")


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
    "There is a second sdist, or two wheels have the same tags and build tag, so that the "
    "installer's choice is chance. A warning if each also has tags of its own, or one has more.",
    "Keep one of the files.",
)
def duplicates(release: Release) -> Iterator[Fault]:
    for sdist in release.sdists[1:]:
        yield Fault(f"{release.sdists[0].file} is an sdist too", file=sdist.file)
    first: dict[object, Wheel] = {}
    for wheel in release.wheels:
        rivals = {first.setdefault((tag, wheel.name.build), wheel) for tag in _meanings(wheel)}
        for rival in sorted(rivals - {wheel}, key=lambda each: each.file):
            severity = None if _meanings(wheel) == _meanings(rival) else Severity.WARNING
            yield Fault(f"it shares a tag with {rival.file}", file=wheel.file, severity=severity)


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
    "Requires-Python excludes the Python of a wheel's tag, or admits one that is too old for the "
    "code. A warning if it is missing, or if only a module that is not always imported is too new.",
    "Make `requires-python` agree with the Pythons that you write and build for.",
)
def requires_python(release: Release) -> Iterator[Fault]:
    served: set[tuple[int, int]] = set()
    for wheel in release.wheels:
        pythons = [python for tag in wheel.name.tags for python in pythons_of(tag)]
        served.update(pythons)
        if admitted := list(filter(wheel.allows_python, pythons)):
            yield from _too_new(wheel, min(admitted))
        elif pythons:
            cause = f"Requires-Python {wheel.requires_python} excludes the Python of its tag"
            yield Fault(cause, file=wheel.file)
    file = release.files[0]
    interpreters = {tag.interpreter for wheel in release.wheels for tag in wheel.name.tags}
    if not file.metadata.get("requires_python"):
        cause = "there is no Requires-Python, so Pythons that are too old take this release"
        yield Fault(cause, file=file.file, severity=Severity.WARNING)
    elif served and len(interpreters) >= _FULL_MATRIX:
        oldest = min(served)
        if oldest > (3, 0) and file.allows_python(before := (3, oldest[1] - 1)):
            cause = (
                f"Requires-Python {file.requires_python} admits Python {dotted(before)}, "
                f"but the wheels start at {dotted(oldest)}"
            )
            yield Fault(cause, severity=Severity.WARNING)


def _too_new(wheel: Wheel, oldest: tuple[int, int]) -> Iterator[Fault]:
    for module, found in source.outlines(wheel, wheel.shipped_modules).items():
        if found.oldest_python <= oldest or found.newest_feature in wheel.modules:
            continue
        is_certain = module in source.imported_at_start(wheel)
        is_harmful = is_certain and found.oldest_python > _OLDEST_PYTHON_IN_USE
        is_likely = is_certain or (is_public(module) and not _NAMES_A_PYTHON.search(module))
        if is_harmful or (is_likely and wheel.requires_python):
            yield Fault(
                f"it uses {found.newest_feature}, of Python {dotted(found.oldest_python)}, "
                f"but Requires-Python admits {dotted(oldest)}",
                wheel.modules[module],
                file=wheel.file,
                severity=None if is_harmful else Severity.WARNING,
            )


def _meanings(wheel: Wheel) -> set[tuple[str, str, Platform]]:
    """Its tags, in which manylinux2014 is manylinux_2_17."""
    return {(tag.interpreter, tag.abi, parse_platform(tag.platform)) for tag in wheel.name.tags}
