"""Rules on what a wheel lacks, judged by its tag, its siblings, the sdist and the project."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator

from wheelgate._src.archives import Wheel
from wheelgate._src.archives.names import is_public, is_sample, module_name
from wheelgate._src.base.report import Severity
from wheelgate._src.base.wording import listing
from wheelgate._src.check import build_files
from wheelgate._src.check.loader import is_script
from wheelgate._src.check.release import Release
from wheelgate._src.check.rule import Fault, release_rule
from wheelgate._src.check.rules.agreement import looks_generated
from wheelgate._src.check.source import imported_at_start, is_optional

_BUNDLED = re.compile(r"(?:\.libs|\.dylibs)/")
_BUILD_INPUT = re.compile(r"\.(?:py|c|cc|cpp|cxx|h|hpp|pyx|pxd|pxi|rs|in|so|pyd|dll|dylib|lib|a)$")
_NAMES_A_SYSTEM = re.compile(r"[._](?:posix|unix|linux|darwin|macos|osx|win(?:32|dows)?)(?:[._]|$)")
_CODE = (".py", ".pyc", ".pyi", ".pth")
_SOURCE_MODULE = re.compile(r"(?P<home>(?:src|lib|python)/)?(?P<top>\w+)(?P<rest>(?:/\w+)*)\.pyi?")
_TOOLING = re.compile(
    r"_\w*|\w*(?:setup|build|version|release|test)\w*|conf|noxfile|tasks|dodo|fabfile|manage"
    r"|docs?|examples?|bench\w*|scripts?|tools?|ci"
)
_CPUS = {"amd64": "x86_64", "arm64": "aarch64", "x86": "i686"}


@release_rule(
    "empty-wheel",
    Severity.ERROR,
    "The wheel has no code, though the sdist, the checkout or another wheel has. A metapackage, "
    "which only pulls in dependencies, is sound; a warning if there is no source to tell by.",
    "Tell the build backend where the packages are.",
)
def empty_wheels(release: Release) -> Iterator[Fault]:
    for wheel in release.wheels:
        if _has_code(wheel):
            continue
        if place := _code_elsewhere(release, wheel):
            yield Fault(f"it has no code, but {place}", file=wheel.file)
        elif _is_empty(wheel) and not wheel.requirements:
            yield Fault("it holds nothing but metadata", file=wheel.file)
        elif _is_empty(wheel) and not release.sdist and not release.checkout_files:
            yield Fault("it holds nothing but metadata", file=wheel.file, severity=Severity.WARNING)


@release_rule(
    "extension-missing",
    Severity.ERROR,
    "A wheel lacks an extension that its tag, its siblings or its project declares. A warning "
    "where the platform may explain it.",
    "Look for a failed or skipped compile step in the build's log.",
)
def declared_extensions(release: Release) -> Iterator[Fault]:
    files = release.build_files
    yield from _lost_among_siblings(release, is_source=False)
    required = build_files.required_extensions(files)
    declaration = build_files.native_declaration(files)
    for wheel in release.native_wheels:
        if not _has_native_code(wheel):
            is_usual = 2 * sum(map(_has_native_code, release.wheels)) >= len(release.wheels)
            has_abi = any(tag.abi != "none" for tag in wheel.name.tags)
            yield Fault(
                "its tag is that of a native wheel, but it holds no extension or other binary",
                file=wheel.file,
                severity=None if has_abi or is_usual else Severity.WARNING,
            )
        for module in sorted(set(required) - _compiled(wheel)):
            yield Fault(f"pyproject.toml declares {module}, which it lacks", file=wheel.file)
    if declaration and not release.native_wheels and not release.unreadable:
        for wheel in release.wheels:
            if not _has_native_code(wheel):
                cause = f"{declaration} declares an extension, but no wheel has one"
                yield Fault(cause, file=wheel.file)


@release_rule(
    "module-missing",
    Severity.ERROR,
    "A wheel lacks a module or data file that its siblings or the sdist have. A warning where "
    "that may be meant.",
    "Build every wheel from one sdist, and see that the backend includes the file.",
)
def missing_modules(release: Release) -> Iterator[Fault]:
    yield from _lost_among_siblings(release, is_source=True)
    yield from _missing_from_all_wheels(release)
    wheels = [wheel for wheel in release.wheels if not _is_empty(wheel)]
    for path in release.sources:
        lacking = [wheel for wheel in wheels if path not in wheel.tree]
        if len(lacking) == 1 < len(wheels) and not _BUILD_INPUT.search(path):
            is_sure = len(wheels) > 2 and not lacking[0].name.is_pure and not is_sample(path)
            yield Fault(
                "the sdist and every other wheel have this file",
                path,
                file=lacking[0].file,
                severity=None if is_sure else Severity.WARNING,
            )


def _lost_among_siblings(release: Release, *, is_source: bool) -> Iterator[Fault]:
    wheels = [wheel for wheel in release.wheels if not _is_empty(wheel)]
    holders: defaultdict[str, list[Wheel]] = defaultdict(list)
    for wheel in wheels:
        for module in wheel.modules:
            holders[module].append(wheel)
    for wheel in wheels:
        for module in sorted(holders.keys() - wheel.modules.keys()):
            if holders[module][0].modules[module].endswith(".py") == is_source:
                yield from _missing_module(release, wheel, module, holders[module], wheels)


def _missing_from_all_wheels(release: Release) -> Iterator[Fault]:
    shipped = {module for wheel in release.wheels for module in wheel.modules}
    for path in sorted(release.sources):
        module = module_name(path) if path.endswith(".py") else None
        if not module or module in shipped or is_sample(path.partition("/")[2]):
            continue
        wheel = release.wheels[0]
        if module not in wheel.packages and module in imported_at_start(wheel):
            cause = "the package imports this module of the sdist, but no wheel has it"
            yield Fault(cause, path, file=wheel.file)
        elif is_public(module) and _has_place(wheel, module):
            # The classic slip: a list of packages that omits a new subpackage.
            is_package = path.endswith("/__init__.py")
            yield Fault(
                f"the sdist has the public module {module}, but no wheel does",
                path,
                file=wheel.file,
                severity=None if is_package else Severity.WARNING,
            )


@release_rule(
    "sdist-incomplete",
    Severity.ERROR,
    "The sdist lacks its build script or a file that pyproject.toml names. A warning for a "
    "module that only the wheels have.",
    "Include the file in the sdist, and build the wheels from the sdist.",
)
def missing_from_sdist(release: Release) -> Iterator[Fault]:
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
    stems = {path.rpartition("/")[2].partition(".")[0] for path in release.sdist.tree}
    absent = {
        path
        for wheel in release.wheels
        for path, member in wheel.tree.items()
        if path.endswith(".py") and path.rpartition("/")[2].partition(".")[0] not in stems
        if not looks_generated(path, member)
    }
    if absent:
        cause = f"unless its build generates them, it lacks these modules: {listing(absent)}"
        yield Fault(cause, file=release.sdist.file, severity=Severity.WARNING)


def _missing_module(
    release: Release, wheel: Wheel, module: str, holders: list[Wheel], peers: list[Wheel]
) -> Iterator[Fault]:
    path = holders[0].modules[module]
    is_source = path.endswith(".py")
    what, member = f"{module}, which {holders[0].file} has", path if is_source else None
    if module in imported_at_start(wheel):
        yield Fault(f"it imports but lacks {what}", member, file=wheel.file)
        return
    if not is_source:
        peers = [peer for peer in peers if not peer.name.is_pure]
    if wheel not in peers or (is_source and release.sdist and path not in release.sources):
        return  # a pure fallback, or a module that only some builds generate
    is_alone = len(peers) - len(holders) == 1 and len(holders) > 1
    if _has_twin(wheel, holders):
        is_lost = True
    elif _NAMES_A_SYSTEM.search(module):
        return
    elif is_source and path in release.sources:
        is_lost = is_alone or _family(wheel) in map(_family, holders)
    else:
        is_odd = is_alone and not _platform_explains(wheel, holders)
        is_lost = is_odd and not is_optional(wheel, module)
    is_usual = is_alone or (2 * len(holders) >= len(peers) and (is_source or len(peers) == 2))
    if is_lost or is_usual:
        severity = None if is_lost else Severity.WARNING
        yield Fault(f"it lacks {what}", member, file=wheel.file, severity=severity)


def _family(wheel: Wheel) -> str:
    return wheel.name.platforms[0].family


def _has_twin(wheel: Wheel, holders: list[Wheel]) -> bool:
    """Whether a wheel of the same platform and kind of Python, but another version, has it."""

    def kind(each: Wheel) -> set[tuple[str, str]]:
        return {(re.sub(r"\d", "", tag.abi), tag.platform) for tag in each.name.tags}

    return any(kind(holder) == kind(wheel) for holder in holders)


def _platform_explains(wheel: Wheel, holders: list[Wheel]) -> bool:
    """Whether a module could be meant just for the holders' systems, CPUs or Pythons."""

    def traits(each: Wheel) -> set[object]:
        tag, platform = min(each.name.tags, key=str), each.name.platforms[0]
        cpu = _CPUS.get(platform.architecture, platform.architecture)
        return {platform.family == "win", cpu, re.sub(r"\d", "", tag.abi)}

    shared = set().union(*map(traits, holders))
    families = set(map(_family, holders))
    is_linux_only = all(family.endswith("linux") for family in families)
    return not traits(wheel) <= shared or (is_linux_only and _family(wheel) not in families)


def _has_place(wheel: Wheel, module: str) -> bool:
    """Whether the wheel has the package that the module belongs in, or modules that belong in it.

    A folder with only packages in it is a namespace, whose __init__.py is left out on purpose.
    """
    parent = module.rpartition(".")[0]
    return wheel.modules.get(parent, "").endswith("/__init__.py") or any(
        name.rpartition(".")[0] == module and "/__init__." not in path
        for name, path in wheel.modules.items()
    )


def _is_empty(wheel: Wheel) -> bool:
    return all(member.name.startswith(f"{wheel.dist_info}/") for member in wheel.members)


def _has_code(wheel: Wheel) -> bool:
    return any(
        each.binary or is_script(each.name) or each.name.endswith(_CODE) for each in wheel.members
    ) or bool(wheel.extensions)


def _code_elsewhere(release: Release, wheel: Wheel) -> str | None:
    """Beside a wheel of data, only the package of that data or of the project's name counts."""
    if sibling := next(filter(_has_code, release.wheels), None):
        return f"{sibling.file} has" if _is_empty(wheel) else None
    if build_files.declares_no_code(release.build_files):
        return None
    own = {release.project.replace("-", "_"), *(path.partition("/")[0] for path in wheel.tree)}
    own.add(release.project.partition("-")[0])  # a namespace
    sdist_files = release.sdist.tree if release.sdist else {}
    for where, paths in (("sdist", sdist_files), ("checkout", release.checkout_files)):
        for path in paths:
            if not (match := _SOURCE_MODULE.fullmatch(path)):
                continue
            is_importable = match["home"] or match["rest"] in ("", "/__init__")
            is_likely = _is_empty(wheel) and is_importable and not _TOOLING.fullmatch(match["top"])
            if match["top"].lower() in own or is_likely:
                return f"the {where} has {path}"
    return None


def _has_native_code(wheel: Wheel) -> bool:
    """Whether it has a binary of its own, and not just the libraries bundled for one."""
    own = (member for member in wheel.members if not _BUNDLED.search(member.name))
    return bool(wheel.extensions) or any(member.binary for member in own)


def _compiled(wheel: Wheel) -> set[str | None]:
    return {module_name(path) for path in wheel.tree if not path.endswith(".py")}
