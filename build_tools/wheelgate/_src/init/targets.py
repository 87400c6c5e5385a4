"""Derive a project's targets from its cibuildwheel settings and its last release."""

from collections.abc import Iterable, Sequence

from wheelgate._src.init.builds import Builds
from wheelgate._src.init.published import PublishedWheel, Served, kind_of
from wheelgate._src.project.targets import Target

_PLATFORMS_OF_PURE = ("manylinux_x86_64", "macosx_arm64", "win_amd64")


def native_targets(builds: Builds, wheels: Sequence[PublishedWheel]) -> list[Target]:
    """Whatever gives the last release's wheels again, and what the settings add to those."""
    past = [each for wheel in wheels for each in wheel.serves]
    if not past:
        return in_order(asked_for(builds))
    heirs = [heir for each in past if (heir := each.heir(builds.buildable))]
    return in_order([*heirs, *(it for it in builds.selected if _is_new(it, past, builds))])


def pure_targets(builds: Builds) -> list[Target]:
    """Where the one wheel is run."""
    plain = (each for each in builds.selected if kind_of(each) == ("cp", False))
    return in_order(each for each in plain if each.platform_name in _PLATFORMS_OF_PURE)


def asked_for(builds: Builds) -> list[Target]:
    return [each for each in builds.selected if each.platform in builds.named | builds.automatic]


def in_order(targets: Iterable[Target]) -> list[Target]:
    def place(target: Target) -> tuple[object, ...]:
        return target.platform_name, target.implementation, target.python, target.identifier

    return sorted(set(targets), key=place)


def _is_new(target: Target, past: Sequence[Served], builds: Builds) -> bool:
    """A gap in the last release was most likely meant: workflows narrow the settings."""
    alike = [each for each in past if each.kind == kind_of(target)]
    if target.free_threaded and not alike:  # such builds need work of their own
        return False
    if target.platform not in {each.platform for each in past}:
        skips_its_libc = target.platform.is_linux and _has_only_other_libc(target, past)
        return target.platform in builds.named and not skips_its_libc
    if not alike:  # PyPy or GraalPy, which only `enable` brings
        return True
    newest = max(each.python for each in alike)
    there = [each for each in alike if each.platform == target.platform]
    follows = target.python > newest and any(each.python == newest for each in there)
    return follows or target.covered_by(each.tag for each in there)  # an abi3 wheel runs on it


def _has_only_other_libc(target: Target, past: Sequence[Served]) -> bool:
    linux = [each.platform for each in past if each.platform.is_linux]
    families = {each.family for each in linux}
    had_its_cpu = any(each.architecture == target.platform.architecture for each in linux)
    return had_its_cpu or bool(families and target.platform.family not in families)
