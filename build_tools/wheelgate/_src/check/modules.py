"""Rules on what a wheel lacks, judged by its tag, its siblings, the sdist and the project."""

import re
from collections import defaultdict
from collections.abc import Iterator

from wheelgate._src.archives import Wheel
from wheelgate._src.archives import rules as archive_rules
from wheelgate._src.archives.names import is_public, is_sample, module_name
from wheelgate._src.base.report import Finding, Severity
from wheelgate._src.base.wording import listing
from wheelgate._src.check import project
from wheelgate._src.check.agreement import looks_generated
from wheelgate._src.check.release import Release
from wheelgate._src.check.rules import contents as contents_rules
from wheelgate._src.check.rules import release as rules
from wheelgate._src.check.source import imported_at_start, is_optional

_BUNDLED = re.compile(r"(?:\.libs|\.dylibs)/")
_BUILD_INPUT = re.compile(r"\.(?:py|c|cc|cpp|cxx|h|hpp|pyx|pxd|pxi|rs|in|so|pyd|dll|dylib|lib|a)$")
_NAMES_A_SYSTEM = re.compile(r"[._](?:posix|unix|linux|darwin|macos|osx|win(?:32|dows)?)(?:[._]|$)")
_CPUS = {"amd64": "x86_64", "arm64": "aarch64", "x86": "i686"}


def empty_wheels(release: Release) -> Iterator[Finding]:
    for wheel in filter(_is_empty, release.wheels):
        is_meta = wheel.name.is_pure and wheel.requirements and not _has_own_package(release)
        severity = Severity.WARNING if is_meta else None
        cause = "it holds nothing but metadata"
        yield contents_rules.EMPTY.finding(cause, wheel.file, severity=severity)


def declared_extensions(release: Release) -> Iterator[Finding]:
    rule = contents_rules.EXTENSION_MISSING
    files = release.sdist.build_files if release.sdist else {}
    files = files or project.build_files_in(release.settings.project, release.project)
    required = project.required_extensions(files)
    declaration = project.native_declaration(files)
    for wheel in release.native_wheels:
        if not _has_native_code(wheel):
            is_usual = 2 * sum(map(_has_native_code, release.wheels)) >= len(release.wheels)
            has_abi = any(tag.abi != "none" for tag in wheel.name.tags)
            yield rule.finding(
                "its tag is that of a native wheel, but it holds no extension or other binary",
                wheel.file,
                severity=None if has_abi or is_usual else Severity.WARNING,
            )
        for module in sorted(set(required) - _compiled(wheel)):
            yield rule.finding(f"pyproject.toml declares {module}, which it lacks", wheel.file)
    if declaration and not release.native_wheels and not release.unreadable:
        for wheel in release.wheels:
            if not _has_native_code(wheel):
                cause = f"{declaration} declares an extension, but no wheel has one"
                yield rule.finding(cause, wheel.file)


def missing_from_siblings(release: Release) -> Iterator[Finding]:
    wheels = [wheel for wheel in release.wheels if not _is_empty(wheel)]
    holders: defaultdict[str, list[Wheel]] = defaultdict(list)
    for wheel in wheels:
        for module in wheel.modules:
            holders[module].append(wheel)
    for wheel in wheels:
        for module in sorted(holders.keys() - wheel.modules.keys()):
            yield from _missing_module(release, wheel, module, holders[module], wheels)
    for path in release.sources:
        lacking = [wheel for wheel in wheels if path not in wheel.tree]
        if len(lacking) == 1 < len(wheels) and not _BUILD_INPUT.search(path):
            is_sure = len(wheels) > 2 and not lacking[0].name.is_pure and not is_sample(path)
            yield rules.MODULE_MISSING.finding(
                "the sdist and every other wheel have this file",
                lacking[0].file,
                path,
                severity=None if is_sure else Severity.WARNING,
            )


def missing_from_all_wheels(release: Release) -> Iterator[Finding]:
    shipped = {module for wheel in release.wheels for module in wheel.modules}
    for path in sorted(release.sources):
        module = module_name(path) if path.endswith(".py") else None
        if not module or module in shipped or is_sample(path.partition("/")[2]):
            continue
        wheel = release.wheels[0]
        if module not in wheel.packages and module in imported_at_start(wheel):
            cause = "the package imports this module of the sdist, but no wheel has it"
            yield rules.MODULE_MISSING.finding(cause, wheel.file, path)
        elif is_public(module) and _has_place(wheel, module):
            # The classic slip: a list of packages that omits a new subpackage.
            is_package = path.endswith("/__init__.py")
            yield rules.MODULE_MISSING.finding(
                f"the sdist has the public module {module}, but no wheel does",
                wheel.file,
                path,
                severity=None if is_package else Severity.WARNING,
            )


def missing_from_sdist(release: Release) -> Iterator[Finding]:
    """Only a warning, as nothing tells for sure what a build generates."""
    if not release.sdist or not release.wheels:
        return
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
        yield archive_rules.SDIST_INCOMPLETE.finding(
            cause, release.sdist.file, severity=Severity.WARNING
        )


def _missing_module(
    release: Release, wheel: Wheel, module: str, holders: list[Wheel], peers: list[Wheel]
) -> Iterator[Finding]:
    path = holders[0].modules[module]
    is_source = path.endswith(".py")
    rule = rules.MODULE_MISSING if is_source else contents_rules.EXTENSION_MISSING
    what, member = f"{module}, which {holders[0].file} has", path if is_source else None
    if module in imported_at_start(wheel):
        yield rule.finding(f"it imports but lacks {what}", wheel.file, member)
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
        yield rule.finding(f"it lacks {what}", wheel.file, member, severity=severity)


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


def _has_own_package(release: Release) -> bool:
    """Whether another wheel installs something, or the sdist has a package of this name."""
    package = f"/{release.project.replace('-', '_')}/__init__.py"
    in_sdist = release.sdist and any(f"/{path}".endswith(package) for path in release.sdist.tree)
    return bool(in_sdist) or not all(map(_is_empty, release.wheels))


def _has_native_code(wheel: Wheel) -> bool:
    """Whether it has a binary of its own, and not just the libraries bundled for one."""
    own = (member for member in wheel.members if not _BUNDLED.search(member.name))
    return bool(wheel.extensions) or any(member.binary for member in own)


def _compiled(wheel: Wheel) -> set[str | None]:
    return {module_name(path) for path in wheel.tree if not path.endswith(".py")}
