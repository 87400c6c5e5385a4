"""Rules that hold the wheels' files against those of the sdist and the checkout."""

import posixpath
import re
from collections.abc import Iterator

from wheelgate._src.archives import Sdist, Wheel
from wheelgate._src.archives.names import is_kept_apart, is_sample, module_name
from wheelgate._src.base.report import Severity
from wheelgate._src.check import build_files, source
from wheelgate._src.check.release import Release
from wheelgate._src.check.rule import Fault, release_rule
from wheelgate._src.check.rules.agreement import looks_generated

# Code, the input of a build, and what is written for developers.
_NOT_DATA = re.compile(
    r"\.(?:py[cox]?|px[di]|[ch](?:c|h|pp|xx|\+\+)?|cuh?|mm?|[fF]\d*|pyf|[sS]|asm|rs|go|zig|i|in|inc|inl|src|tp"
    r"|so[.\d]*|pyd|dll|dylib|exe|lib|[ao]|def|cmake|build|mk|ba?z[e]?l|md|rst|orig|typed|pyi)$"
    r"|(?:^|/)(?:\.|(?:readme|licen[cs]e|copying|notice|authors|todo|change|makefile|cmakelists"
    r"|cargo\.|build$|requirements|pkg-info|pyproject)[^/]*$)",
    re.IGNORECASE,
)


@release_rule(
    "data-missing",
    Severity.WARNING,
    "No wheel has a data file that the code names, or the stubs or py.typed, though the sdist, "
    "the checkout or the previous release has. A note for other data of the sdist's packages.",
    "Declare it as package data, if the package needs it.",
)
def missing_data(release: Release) -> Iterator[Fault]:
    shipped = {path for wheel in release.wheels for path in wheel.tree}
    has_stubs = any(path.endswith(".pyi") for path in shipped)
    earlier = release.previous.sample if release.previous else None
    holders = {
        **dict.fromkeys(earlier.tree if earlier else (), "previous release"),
        **dict.fromkeys(release.checkout_sources, "checkout"),
        **dict.fromkeys(release.sources, "sdist"),
    }
    absent = [
        path
        for path in sorted(holders)
        if path not in shipped and not is_kept_apart(path)
        if is_data(path) or path.endswith("/py.typed") or (path.endswith(".pyi") and not has_stubs)
    ]
    if not absent or not release.wheels:
        return
    wheel = release.wheels[0]
    quoted = source.quoted_names(wheel, wheel.shipped_modules)
    code = (path for path in shipped if module_name(path) or path.endswith(".gz"))
    stems = {(posixpath.dirname(path), _stem(path)) for path in code}
    for path in absent:
        if _is_named(path, quoted) and is_data(path):
            cause = f"the code names this file of the {holders[path]}, but no wheel has it"
            yield Fault(cause, path, file=wheel.file)
        elif path in release.sources and _lies_among_code(wheel, path, quoted):
            is_twin = is_data(path) and (posixpath.dirname(path), _stem(path)) in stems
            if not is_twin:  # such as a module's input, or a file that is shipped compressed
                cause = "the sdist's package has it, but no wheel does"
                yield Fault(
                    cause, path, file=wheel.file, severity=Severity.NOTE if is_data(path) else None
                )


@release_rule(
    "sdist-incomplete",
    Severity.ERROR,
    "The sdist lacks its build script or a file that pyproject.toml names. A warning for a module "
    "or a data file that only the wheels have, and that the code uses.",
    "Include the file in the sdist, and build the wheels from the sdist.",
)
def incomplete_sdist(release: Release) -> Iterator[Fault]:
    if not (sdist := release.sdist):
        return
    if not sdist.tree.keys() & {"pyproject.toml", "setup.py"}:
        cause = "it has neither pyproject.toml nor setup.py, so it cannot be built"
        yield Fault(cause, file=sdist.file)
    # A C file may be made during the build, from a .pyx file of the same name.
    stems = {posixpath.splitext(path)[0] for path in sdist.tree if path.endswith((".pyx", ".in"))}
    for path in build_files.required_files(sdist.build_files):
        if path not in sdist.tree and not stems & {path, posixpath.splitext(path)[0]}:
            yield Fault("pyproject.toml names it, but it is missing", path, file=sdist.file)
    for wheel in release.wheels[:1]:
        extra = _beyond_sdist(release, sdist, wheel)
        used = _used(release, wheel, extra)
        for path in (each for each in extra if each in used):
            cause = "the wheel has it, and unless the build makes it, one from the sdist will not"
            yield Fault(cause, path, file=sdist.file, severity=Severity.WARNING)


@release_rule(
    "stale-module",
    Severity.ERROR,
    "A wheel has both x.py and a package x/. A warning for a module that neither the sdist has nor "
    "the package imports.",
    "Delete the build folder and any stale file, and build the wheels from the sdist.",
)
def stale_modules(release: Release) -> Iterator[Fault]:
    for wheel in release.wheels:
        for path in (each for each in wheel.tree if _is_hidden(wheel, each)):
            cause = "a package of the same name hides it, so one of the two is stale"
            yield Fault(cause, path, file=wheel.file)
        extra = _beyond_sdist(release, release.sdist, wheel) if release.sdist else []
        if modules := [path for path in extra if path.endswith(".py")]:
            used = _used(release, wheel, modules)
            for path in (each for each in modules if each not in used):
                cause = "the sdist lacks it, so it is possibly stale, from an old build folder"
                yield Fault(cause, path, file=wheel.file, severity=Severity.WARNING)


def is_data(path: str) -> bool:
    return not _NOT_DATA.search(path)


def _is_hidden(wheel: Wheel, path: str) -> bool:
    package = f"{path.removesuffix('.py')}/__init__.py"
    return path.endswith(".py") and package in wheel.tree and not is_kept_apart(path)


def _is_named(path: str, quoted: set[str]) -> bool:
    """A name without a suffix may be any word."""
    return "." in (name := posixpath.basename(path)) and name in quoted


def _lies_among_code(wheel: Wheel, path: str, quoted: set[str]) -> bool:
    """Whether its folder is one that the wheel has, or that the code names."""
    folder = posixpath.dirname(path)
    return folder.replace("/", ".") in wheel.packages or posixpath.basename(folder) in quoted


def _beyond_sdist(release: Release, sdist: Sdist, wheel: Wheel) -> list[str]:
    """The wheel's modules and data for which the sdist has neither a copy nor a template."""
    # maturin writes a package around a lone extension.
    shims = {f"{top}/__init__.py" for top in wheel.roots if f"{top}.{top}" in wheel.modules}
    candidates = {
        path: member
        for path, member in wheel.tree.items()
        if path not in release.sources and not member.binary and not _is_hidden(wheel, path)
        if path not in shims
        if not is_sample(path) and path != "setup.py"  # `top-level` names those
        if (not looks_generated(path, member) if module_name(path) else is_data(path))
    }
    if not candidates:
        return []
    digests = {each.scan.source_digest or each.digest for each in sdist.members}
    packaged = {member.name for member in release.sources.values()}
    others = (
        path
        for path, each in sdist.tree.items()
        if each.name not in packaged or not path.endswith(".py")
    )
    stems = set(map(_stem, others))
    return sorted(
        path
        for path, member in candidates.items()
        if (member.scan.source_digest or member.digest) not in digests and _stem(path) not in stems
    )


def _used(release: Release, wheel: Wheel, extra: list[str]) -> set[str]:
    """Those that the checkout has, or that the wheel's other modules import or name."""
    if not extra:
        return set()
    others = set(wheel.shipped_modules) - set(map(module_name, extra))
    imported = source.imported_by(wheel, others) | source.imported_at_start(wheel)
    has_data = any(not module_name(path) for path in extra)
    quoted = source.quoted_names(wheel, others) if has_data else set()
    return {
        path
        for path in extra
        if path in release.checkout_sources
        or module_name(path) in imported
        or _is_named(path, quoted)
    }


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]
