"""How the workflow's release would differ from what the project publishes today."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from wheelgate._src.archives.names import admits, pythons_of
from wheelgate._src.base.report import Finding, Severity
from wheelgate._src.base.wording import dotted
from wheelgate._src.check.rules.history import dropped_platforms, planned_losses
from wheelgate._src.init.builds import Builds
from wheelgate._src.init.published import Published, PublishedWheel
from wheelgate._src.init.service import Service
from wheelgate._src.init.targets import asked_for, in_order
from wheelgate._src.init.template import Shape
from wheelgate._src.project.cibuildwheel import cibw_options
from wheelgate._src.project.folder import declared_python, read_if_there
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.targets import Target

_IMAGE_LIBC = re.compile(r"/(?:many|musl)linux_(\d+)_(\d+)_")
# `targets` take the place of those that select.
_CIBW_VARIABLE = re.compile(r"\bCIBW_(?!ARCHS|BUILD\b|ENABLE|PLATFORM|SKIP|PRERELEASE|FREE_)\w+")
_PUBLISHES = re.compile(r"gh-action-pypi-publish|twine upload|(uv|poetry|flit|hatch|pdm) publish")


@dataclass(frozen=True)
class Comparison:
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    lost: tuple[str, ...] = ()
    acceptances: tuple[str, ...] = ()  # entries for `ignore`


@dataclass(frozen=True)
class _Loss:
    """A published wheel that the workflow would not give again."""

    wheel: PublishedWheel
    cause: str
    refuses: bool  # the next release, unless `ignore` names it


def compare(
    published: Published,
    shape: Shape,
    builds: Builds,
    settings: Settings,
    service: Service,
) -> Comparison:
    targets = shape.targets
    wheels = published.native if shape.has_fallback else published.wheels
    losses = _find_losses(wheels, targets, builds, settings, service)
    acceptances = _acceptances(published, losses)
    possible = [it for it in builds.selected if not service.refusal(settings, it, builds)]
    notes = tuple(_describe(published, targets, replace(builds, selected=tuple(possible)), losses))
    if settings.targets:
        fix = f"A release is refused until it has them, or `ignore` has {json.dumps(acceptances)}."
    else:
        fix = "`ignore` now accepts that. To keep them, build them in a job of your own."
    findings = (
        dropped_platforms.finding(it.cause, it.wheel.file, severity=Severity.WARNING, fix=fix)
        for it in losses
        if it.refuses
    )
    lost = tuple(each.wheel.file for each in losses)
    return Comparison(tuple(findings), notes, lost, tuple(acceptances))


def _find_losses(
    wheels: Sequence[PublishedWheel],
    targets: Sequence[Target],
    builds: Builds,
    settings: Settings,
    service: Service,
) -> list[_Loss]:
    requires_python = declared_python(settings.project)
    foreseen = planned_losses((each.file for each in wheels), map(str, targets), requires_python)
    refusing = {each.file for each in foreseen if each.severity is Severity.ERROR}
    losses = []
    for wheel in wheels:
        if missed := [each for each in wheel.serves if not each.heir(targets)]:
            pythons = (python for tag in wheel.name.tags for python in pythons_of(tag))
            if wheel.name.is_pure:
                cause = "a build with no compiler gives no pure wheel"
            elif not any(admits(SpecifierSet(requires_python), each) for each in pythons):
                cause = "the project no longer allows that Python"
            elif heir := missed[0].heir(builds.buildable):
                cause = service.refusal(settings, heir, builds) or "`targets` leave it out"
            else:
                cause = "cibuildwheel builds no such wheel"
            refuses = wheel.file in refusing or wheel.name.is_pure
            losses.append(_Loss(wheel, cause, refuses and not is_dropped(wheel, settings)))
    return losses


def is_dropped(wheel: PublishedWheel, settings: Settings) -> bool:
    """Whether the project has accepted its loss already."""
    return settings.ignores(dropped_platforms.finding("", wheel.file))


def _acceptances(published: Published, losses: Sequence[_Loss]) -> list[str]:
    """A few entries for `ignore`, which hold for this one release and spare every other wheel."""
    lost = {each.wheel.file for each in losses}
    kept = [_split(each.file) for each in published.wheels if each.file not in lost]
    patterns = set()
    for release, python, platform in (_split(it.wheel.file) for it in losses if it.refuses):
        if all(python != each[1] for each in kept):
            platform = "*"
        elif all(platform != each[2] for each in kept):
            python = "*"
        patterns.add(f"{dropped_platforms.name}:{release}-{python}-{platform}.whl")
    return sorted(patterns)


def _describe(
    published: Published, targets: Sequence[Target], builds: Builds, losses: Sequence[_Loss]
) -> Iterator[str]:
    total = len(published.wheels)
    yield f"The targets give {total - len(losses)} of the {total} wheels of {published.version}."
    for cause in dict.fromkeys(each.cause for each in losses):
        parts = (_split(each.wheel.file) for each in losses if each.cause == cause)
        pairs = ((python, platform.rpartition(".")[2]) for _, python, platform in parts)
        yield f"Lost, as {cause}: {_table(pairs)}."
    tags = [tag for wheel in published.native for tag in wheel.name.tags]
    if new := [each for each in targets if not each.covered_by(tags)]:
        yield f"New since {published.version}: {name_targets(new)}."
    if skipped := [each for each in targets if each not in builds.selected]:
        yield f"Among them, though cibuildwheel's settings do not select: {name_targets(skipped)}."
    lacking = [it for it in asked_for(builds) if it not in targets and not it.covered_by(tags)]
    if lacking:
        yield f"Left out, as {published.version} had no such wheel: {name_targets(lacking)}."


def newer_images(published: Published, targets: Sequence[Target], project: Path) -> Iterator[str]:
    """auditwheel tags a wheel with its image's libc too, so the newest tag tells the image."""
    first = {each.platform: each for each in reversed(targets) if each.platform.is_linux}
    options = cibw_options(project, list(first.values()), with_images=True)
    rises = defaultdict(list)
    for platform, target in first.items():
        versions = [
            each.version
            for wheel in published.native
            for each in wheel.name.platforms
            if each.serves(platform)
        ]
        image = _IMAGE_LIBC.search(options[target].image)
        if versions and image and (new := tuple(map(int, image.groups()))) > max(versions):
            rises[platform.family, max(versions), new].append(platform.architecture)
    for (family, old, new), architectures in rises.items():
        yield (
            f"{family} {dotted(old)} may become {dotted(new)} on {', '.join(architectures)}. "
            "To keep older systems, name their image in [tool.cibuildwheel]."
        )


def other_workflows(root: Path, own: Path, project: Path) -> Iterator[str]:
    """What the new workflow does not take over. It may be about to replace one of them."""
    files = [*sorted(root.glob(".github/workflows/*.y*ml")), root / ".gitlab-ci.yml"]
    for file in files:
        text = read_if_there(file)
        if names := sorted(set(_CIBW_VARIABLE.findall(text))):
            yield f"{file.name} sets {', '.join(names)}. Move those to [tool.cibuildwheel]."
        if file != own and _PUBLISHES.search(text):
            yield f"{file.name} publishes too. If that is this project, take it out."
    for file in sorted(project.glob("*cibuildwheel*.toml")):
        yield f"{file.name} is not read. Move its settings to pyproject.toml."


def name_targets(targets: Iterable[Target]) -> str:
    parts = (str(each).partition("-") for each in in_order(targets))
    return _table((python, platform) for python, _, platform in parts)


def _table(pairs: Iterable[tuple[str, str]]) -> str:
    """Platforms with the same Pythons share a phrase."""
    pythons: dict[str, dict[str, None]] = defaultdict(dict)
    for python, platform in pairs:
        pythons[platform][python] = None
    platforms = defaultdict(list)
    for platform, own in pythons.items():
        platforms[", ".join(own)].append(platform)
    return "; ".join(f"{own} on {', '.join(names)}" for own, names in platforms.items())


def _split(file: str) -> tuple[str, str, str]:
    """As it is spelt, since `ignore` matches text: the release, the Python, the platform."""
    release, python, abi, platform = file.removesuffix(".whl").rsplit("-", 3)
    return release, f"{python}-{abi}", platform
