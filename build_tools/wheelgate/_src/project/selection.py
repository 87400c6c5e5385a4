"""Which targets a run builds."""

import platform
import sys
import sysconfig
from collections.abc import Sequence
from fnmatch import fnmatchcase

from packaging.specifiers import SpecifierSet
from packaging.tags import platform_tags

from wheelgate._src.base.errors import InputError
from wheelgate._src.project.targets import Target, expand_braces, is_pattern, parse_target

_MINORS = range(8, 30)


def running_target() -> Target:
    """The identifier of the CPython that runs wheelgate."""
    if sys.platform == "linux":
        tags = list(platform_tags())
        family = "musllinux" if any(each.startswith("musl") for each in tags) else "manylinux"
        where = f"{family}_{platform.machine()}"
    elif sys.platform == "darwin":
        where = f"macosx_{platform.machine()}"
    else:
        where = sysconfig.get_platform().replace("-", "_")
    threads = "t" if sysconfig.get_config_var("Py_GIL_DISABLED") else ""
    return _parse(f"cp3{sys.version_info.minor}{threads}-{where}")


def default_target(requires_python: str) -> Target:
    """This machine's, for the version nearest to the running CPython's that is allowed."""
    running, allowed = running_target(), SpecifierSet(requires_python)
    minors = [each for each in _MINORS if any(allowed.filter([f"3.{each}.0", f"3.{each}.99"]))]
    nearest = min(minors, key=lambda each: abs(each - running.python[1]), default=None)
    if nearest in (None, running.python[1]):
        return running
    return _parse(f"cp3{nearest}-{running.identifier.partition('-')[2]}")


def select_targets(
    choices: Sequence[str], configured: Sequence[str], requires_python: str = ""
) -> list[Target]:
    """Each choice holds identifiers, shell patterns over the configured targets, or "all".

    The oldest Python comes first, as its abi3 wheel may serve the later ones.
    """
    try:
        expanded = expand_braces(" ".join(choices))
    except ValueError as error:
        raise InputError(f"--targets: {error}") from error
    words = [word for each in expanded for word in each.split(",") if word]
    chosen = {_parse(each) for word in words for each in _matches(word, configured)}
    ordered = sorted(chosen, key=lambda each: (each.python, each.identifier))
    return ordered or [default_target(requires_python)]


def _matches(word: str, configured: Sequence[str]) -> Sequence[str]:
    if word != "all" and not is_pattern(word):
        return [word]
    if not configured:
        raise InputError(
            f"{word!r} selects among `targets` in [tool.wheelgate], and there are none. "
            "List them there, or name whole identifiers."
        )
    if matches := [each for each in configured if word == "all" or fnmatchcase(each, word)]:
        return matches
    raise InputError(f"{word!r} matches none of the project's targets: {', '.join(configured)}.")


def _parse(identifier: str) -> Target:
    try:
        return parse_target(identifier)
    except ValueError as error:
        raise InputError(str(error)) from error
