"""Rules on what a wheel lacks, judged by its tag, its siblings, the sdist and the project."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator

from wheelgate._src.archives import Wheel
from wheelgate._src.archives.archive import parents
from wheelgate._src.archives.names import is_kept_apart, is_public, is_sample, module_name
from wheelgate._src.base.report import Severity
from wheelgate._src.check import build_files
from wheelgate._src.check.loader import is_script
from wheelgate._src.check.own_imports import unresolved_imports
from wheelgate._src.check.release import Release
from wheelgate._src.check.rule import Fault, release_rule
from wheelgate._src.check.rules.sources import is_data
from wheelgate._src.check.siblings import NAMES_A_SYSTEM, lost_modules
from wheelgate._src.check.source import imported_at_start

_BUNDLED = re.compile(r"(?:\.libs|\.dylibs)/")
_CODE = (".py", ".pyc", ".pyi", ".pth")
_SOURCE_MODULE = re.compile(r"(?P<home>(?:src|lib|python)/)?(?P<top>\w+)(?P<rest>(?:/\w+)*)\.pyi?")
_TOOLING = re.compile(
    r"_\w*|\w*(?:setup|build|version|release|test)\w*|conf|noxfile|tasks|dodo|fabfile|manage"
    r"|docs?|examples?|bench\w*|scripts?|tools?|ci"
)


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
    "where the platform or a condition in setup.py may explain it.",
    "Look for a failed or skipped compile step in the build's log.",
)
def declared_extensions(release: Release) -> Iterator[Fault]:
    bare = [wheel for wheel in release.native_wheels if not _has_native_code(wheel)]
    is_usual = 2 * sum(map(_has_native_code, release.wheels)) >= len(release.wheels)
    required = set(build_files.required_extensions(release.build_files))
    lost = list(lost_modules(release, is_source=False))
    for wheel in release.wheels:
        own = [fault for fault in lost if fault.file == wheel.file]
        if wheel not in bare:
            yield from own
        elif not _is_empty(wheel):
            has_abi = any(tag.abi != "none" for tag in wheel.name.tags)
            is_certain = has_abi or is_usual or required or any(not it.severity for it in own)
            yield Fault(
                "its tag is that of a native wheel, but it holds no extension or other binary",
                file=wheel.file,
                severity=None if is_certain else Severity.WARNING,
            )
        if wheel not in bare and not wheel.name.is_pure:
            named = {fault.member for fault in own if fault.severity is not Severity.WARNING}
            paths = {module.replace(".", "/") for module in required - _compiled(wheel)}
            for path in sorted(paths - named):
                yield Fault("pyproject.toml declares it, but it is missing", path, file=wheel.file)
    declaration = build_files.native_declaration(release.build_files)
    if declaration and not release.native_wheels and not release.unreadable:
        for wheel in release.wheels:
            if not _has_native_code(wheel):
                cause = f"{declaration} declares an extension, but no wheel has one"
                is_optional = declaration == "setup.py" and build_files.may_be_pure(
                    release.build_files
                )
                yield Fault(
                    cause, file=wheel.file, severity=Severity.WARNING if is_optional else None
                )


@release_rule(
    "module-missing",
    Severity.ERROR,
    "A wheel lacks a module that it imports, or a module or data file that its siblings, the "
    "sdist or the checkout have. A warning where that may be meant.",
    "See that the backend includes it, and build every wheel from one sdist.",
)
def missing_modules(release: Release) -> Iterator[Fault]:
    yield from lost_modules(release, is_source=True)
    yield from _in_no_wheel(release)
    wheels = [wheel for wheel in release.wheels if not _is_empty(wheel)]
    for path in filter(is_data, release.sources):
        lacking = [wheel for wheel in wheels if path not in wheel.tree]
        if len(lacking) == 1 < len(wheels):
            is_sure = len(wheels) > 2 and not lacking[0].name.is_pure and not is_sample(path)
            yield Fault(
                "the sdist and every other wheel have this file",
                path,
                file=lacking[0].file,
                severity=None if is_sure else Severity.WARNING,
            )


def _in_no_wheel(release: Release) -> Iterator[Fault]:
    in_sdist = _modules_among(release.sources)
    known = _modules_among(release.checkout_sources) | in_sdist
    shipped = {module for wheel in release.wheels for module in wheel.modules}
    expects_native = build_files.native_declaration(release.build_files)
    imported: set[str] = set()
    for wheel in release.wheels:
        # `extension-missing` names the cause where an extension was not built.
        is_unbuilt = (expects_native or not wheel.name.is_pure) and not _has_native_code(wheel)
        for importer, module in unresolved_imports(wheel, known):
            if module not in shipped and (module in known or not is_unbuilt):
                imported.add(module)
                yield from _unresolved(wheel, importer, module, known)
    c_files = (path for path in release.sources if path.endswith((".c", ".cc", ".cpp", ".h")))
    c_folders = {posixpath.dirname(path).replace("/", ".") for path in c_files}
    for wheel in [each for each in release.wheels if each.modules][:1]:
        for module, path in sorted(known.items()):
            is_named = not imported.isdisjoint([module, *parents(module)])
            if module in shipped or is_named or not is_public(module) or is_kept_apart(path):
                continue
            if _has_place(wheel, module, known, c_folders):
                is_slip = module in in_sdist and _is_slip(release, path)
                where = "sdist" if module in in_sdist else "checkout"
                yield Fault(
                    f"the {where} has this public module, but no wheel does",
                    path,
                    file=wheel.file,
                    severity=None if is_slip else Severity.WARNING,
                )


def _unresolved(wheel: Wheel, importer: str, module: str, known: dict[str, str]) -> Iterator[Fault]:
    is_needed = importer in imported_at_start(wheel)
    is_for_users = is_public(importer) and not importer.endswith(".setup")
    if not is_needed and NAMES_A_SYSTEM.search(f"{importer}.{module}"):
        return
    if module in known:
        is_certain = is_needed or is_for_users
    else:
        is_certain = is_needed and not _shares_package(wheel, module)
    if is_certain or is_for_users or is_needed:
        yield Fault(
            "the package imports this module, but no wheel has it",
            known.get(module) or module.replace(".", "/"),
            file=wheel.file,
            severity=None if is_certain else Severity.WARNING,
        )


def _is_slip(release: Release, path: str) -> bool:
    """The classic one: a list of packages omits a new subpackage, and no build file knows of it."""
    folder, _, file = path.rpartition("/")
    inside = {name: each for name, each in release.sources.items() if name.startswith(f"{folder}/")}
    code = [each for name, each in inside.items() if name.endswith(".py")]
    is_for_the_build = len(code) < len(inside) and not any(each.size for each in code)
    spellings = (folder.encode(), folder.replace("/", ".").encode())
    is_named = "/" in folder and any(
        each in text for each in spellings for text in release.build_files.values()
    )
    return file == "__init__.py" and not is_for_the_build and not is_named


def _shares_package(wheel: Wheel, module: str) -> bool:
    """Whether a dependency is named as if it installed into the same package."""
    top = module.partition(".")[0].lower()
    return any(
        top in each.name.lower().replace("-", "_")
        for each in wheel.requirements
        if each.name != wheel.name.project
    )


def _modules_among(paths: Iterable[str]) -> dict[str, str]:
    return {name: path for path in paths if path.endswith(".py") and (name := module_name(path))}


def _has_place(wheel: Wheel, module: str, known: Collection[str], c_folders: set[str]) -> bool:
    """Whether the wheel has the package that the module belongs in, or modules that belong in it.

    A folder with only packages in it is a namespace, whose __init__.py is left out on purpose.
    """
    parent = module.rpartition(".")[0]
    if parent not in known and parent not in c_folders:
        parent = parent.rpartition(".")[0] or parent  # a subpackage without an __init__.py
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
