"""Who had a wheel in the last release and gets none in this one, told from tags alone."""

from collections.abc import Collection, Iterable

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag

from wheelgate._src.archives.names import admits, pythons_of
from wheelgate._src.base.report import Severity
from wheelgate._src.base.wording import dotted
from wheelgate._src.project.platforms import FIRST_ARM64_MACOS, Platform, parse_platform

Loss = tuple[str, Severity]


def worst_loss(
    old: Iterable[Tag], new: Collection[Tag], requires_python: SpecifierSet
) -> Loss | None:
    """For the users of one old wheel, who would have to compile, or get slower code."""
    losses = [
        loss
        for tag in sorted(old, key=str)
        for architecture in sorted(parse_platform(tag.platform).architectures)
        if (loss := _loss(tag, architecture, new, requires_python))
    ]
    return min(losses, key=lambda loss: loss[1] is not Severity.ERROR, default=None)


def _loss(
    tag: Tag, architecture: str, new: Collection[Tag], requires_python: SpecifierSet
) -> Loss | None:
    # A Python that Requires-Python now excludes keeps getting the old release.
    pythons = [each for each in pythons_of(tag) if admits(requires_python, each)]
    if not pythons:
        return None
    before = parse_platform(tag.platform)
    machine = Platform(before.family, architecture)
    serving = [each for each in new if parse_platform(each.platform).serves(machine)]
    if not serving:
        return f"no wheel follows for {tag.platform}", Severity.ERROR
    heirs = _heirs(tag, serving, pythons[0])
    if not heirs:
        return f"no wheel follows for {_python_name(tag, pythons[0])}", Severity.ERROR
    native = [heir for heir in heirs if heir.family != "any" or before.family == "any"]
    if not native:
        return f"only the pure wheel follows for {tag.platform}", Severity.WARNING
    oldest = min(heir.version for heir in native)
    if oldest > max(before.version, FIRST_ARM64_MACOS if architecture == "arm64" else ()):
        cause = f"{before.family} {dotted(oldest)} follows {dotted(before.version)}"
        return f"older systems lose their wheel, as {cause}", Severity.WARNING
    if not _heirs(tag, serving, pythons[-1]):
        return "it served every later Python, and the new wheels do not", Severity.WARNING
    return None


def _heirs(old: Tag, tags: list[Tag], python: tuple[int, int]) -> list[Platform]:
    heirs = (tag for tag in tags if python in pythons_of(tag) and _same_kind(old, tag))
    return [parse_platform(tag.platform) for tag in heirs]


def _same_kind(old: Tag, new: Tag) -> bool:
    """Whether both are for one implementation, and both or neither free-threaded."""
    if "py" in (old.interpreter[:2], new.interpreter[:2]):
        return True
    same_threading = old.abi.endswith("t") == new.abi.endswith("t") or new.abi == "none"
    return old.interpreter[:2] == new.interpreter[:2] and same_threading


def _python_name(tag: Tag, python: tuple[int, int]) -> str:
    name = {"pp": "PyPy", "gr": "GraalPy"}.get(tag.interpreter[:2], "Python")
    return f"{'free-threaded ' * tag.abi.endswith('t')}{name} {dotted(python)}"
