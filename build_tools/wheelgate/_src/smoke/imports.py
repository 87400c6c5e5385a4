"""What smoke tries with no settings: imports, `__version__` and the entry points."""

import json
import re
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path

from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from wheelgate._src.archives import Wheel
from wheelgate._src.archives.archive import parents
from wheelgate._src.archives.names import is_public, is_sample, module_name
from wheelgate._src.base.process import Arguments, without_tracebacks
from wheelgate._src.base.report import Finding, Severity
from wheelgate._src.base.secrets import mask
from wheelgate._src.runners.environment import Environment
from wheelgate._src.smoke import rules

_PROBE = Path(__file__).with_name("probe.py")
_ERROR_LINES = 8
_FOR_SOME_SYSTEMS = re.compile(
    r"win|darwin|mac|osx|bsd|cuda|gpu|rocm|py2|java|jython", re.IGNORECASE
)
_BUILD_SCRIPT = re.compile(r"(?:^|\.)(?:setup|conftest|build_\w+|\w+_build)$")


class _Kind(StrEnum):
    ROOT = "package"
    COMPANION = "companion"  # a top-level package beside the one with the project's name
    EXTENSION = "extension"
    SCRIPT = "script"
    PLUGIN = "plugin"
    SUBPACKAGE = "subpackage"
    MODULE = "module"  # may be a script, or for those who have some other package


@dataclass(frozen=True)
class _Step:
    kind: _Kind
    module: str
    attribute: str = ""
    wants_version: bool = False

    def __str__(self) -> str:
        if self.kind in (_Kind.SCRIPT, _Kind.PLUGIN):
            return f"loading the entry point {self.module}:{self.attribute}".rstrip(":")
        return f"importing {self.module}"


@dataclass(frozen=True)
class _Answer:
    """A line of probe.py's output."""

    file: str | None = None
    version: str | None = None
    is_callable: bool = False
    error: str | None = None
    is_import_error: bool = False
    is_absent: bool = False
    about: str | None = None  # the module that an ImportError names
    flushes_to_zero: bool = False
    has_gil: bool = True


def try_imports(
    wheel: Wheel, file: str, environment: Environment, seconds: float, extra: str | None
) -> Iterator[Finding]:
    """Findings for `file`, which is the installed `wheel` or the sdist that it was built from."""
    steps = list(_steps(wheel, extra))
    steps_file, answers_file = (environment.folder / name for name in ("steps", "answers"))
    steps_file.write_text(json.dumps([asdict(step) for step in steps]), encoding="utf-8")
    answers_file.touch()
    python: Arguments = [environment.python, "-I", "-X", "faulthandler"]
    ended = environment.run([*python, _PROBE, steps_file, answers_file], seconds)
    answers = [_Answer(**json.loads(line)) for line in answers_file.read_bytes().splitlines()]

    taken = list(zip(steps, answers, strict=False))
    failed: set[str] = set()
    doubtful = []
    for step, answer in taken:
        if not answer.error:
            yield from _flaws(wheel, file, step, answer, environment)
        elif failed.isdisjoint([step.module, *parents(step.module)]):
            failed.add(step.module if not step.attribute else "")
            if step.kind is _Kind.MODULE and not _is_broken(wheel, step, answer):
                if not _lacks_an_extra(wheel, answer):
                    doubtful.append((step, answer))
            else:
                yield _failure(wheel, file, step, answer, extra)
    yield from _doubtful_modules(file, doubtful)
    yield from _side_effects(wheel, file, taken, environment.interpreter.abi.endswith("t"))
    if len(answers) < len(steps):
        step = steps[len(answers)]
        cause = f"Python {ended.ending} while {step}"
        is_script = step.kind is _Kind.MODULE and not ended.crashed
        severity = Severity.WARNING if is_script else None
        yield rules.CRASH.finding(cause, file, wheel.modules.get(step.module), severity=severity)
    elif not ended.ok:
        yield rules.CRASH.finding(f"after the imports, Python {ended.ending} on shutdown", file)


def _steps(wheel: Wheel, extra: str | None) -> Iterator[_Step]:
    namesakes = [root for root in wheel.roots if canonicalize_name(root) == wheel.name.project]
    public = [root for root in wheel.roots if is_public(root) and not is_sample(f"{root}/")]
    # Beside regular packages, a module in a folder without __init__.py is likely data or a script.
    proper = [root for root in public if "." not in root or _is_package(wheel, root)] or public
    roots = list(dict.fromkeys([*namesakes, *proper]))
    for root in roots:
        kind = _Kind.COMPANION if namesakes and root not in namesakes else _Kind.ROOT
        # One of several packages may be vendored, with a version of its own.
        yield _Step(kind, root, wants_version=len(roots) == 1 or root in namesakes)
    for path, member in wheel.extensions.items():
        # A sound library without an init function is for ctypes, and is never imported.
        is_library = member.binary and member.binary.images and not member.binary.init_names
        if not is_library and (module := module_name(path)) and module not in roots:
            yield _Step(_Kind.EXTENSION, module)
    for entry in wheel.entry_points:
        if entry.module and all(canonicalize_name(each) == extra for each in entry.extras):
            yield _Step(
                _Kind.SCRIPT if entry.is_script else _Kind.PLUGIN, entry.module, entry.attribute
            )
    inner = [
        each
        for each in sorted(filter(is_public, wheel.modules))
        if any(parent in roots for parent in parents(each))
    ]
    yield from (_Step(_Kind.SUBPACKAGE, each) for each in inner if _is_package(wheel, each))
    for module in inner:
        is_source = wheel.modules[module].endswith(".py") and not _is_package(wheel, module)
        # In a folder with no __init__.py, it is likely a template or data.
        if (
            is_source
            and next(parents(module)) in wheel.modules
            and not _BUILD_SCRIPT.search(module)
        ):
            yield _Step(_Kind.MODULE, module)


def _is_package(wheel: Wheel, module: str) -> bool:
    return "/__init__." in wheel.modules[module]


def _failure(wheel: Wheel, file: str, step: _Step, answer: _Answer, extra: str | None) -> Finding:
    rule = rules.ENTRY_POINT if step.kind in (_Kind.SCRIPT, _Kind.PLUGIN) else rules.IMPORT
    cause = "\n".join(f"{step} fails with {_error(answer)}".splitlines()[:_ERROR_LINES])
    severity = Severity.WARNING if _may_be_optional(wheel, step, answer, extra) else None
    return rule.finding(cause, file, wheel.modules.get(step.module), severity=severity)


def _is_broken(wheel: Wheel, step: _Step, answer: _Answer) -> bool:
    """Whether a plain module fails for everyone. A private one that it lacks may be optional."""
    if _FOR_SOME_SYSTEMS.search(f"{step.module.partition('.')[2]} {answer.about}"):
        return False
    missing = answer.about if answer.is_absent and answer.about else ""
    is_own = any(each in wheel.modules for each in parents(missing))
    return is_own and is_public(missing)


def _lacks_an_extra(wheel: Wheel, answer: _Answer) -> bool:
    """Whether a module only wants a package that the wheel declares for one of its extras."""
    optional = (each for each in wheel.requirements if "extra" in str(each.marker))
    missing = canonicalize_name(answer.about or "")
    return answer.is_absent and any(canonicalize_name(each.name) == missing for each in optional)


def _doubtful_modules(file: str, failures: list[tuple[_Step, _Answer]]) -> Iterator[Finding]:
    if failures:
        lines = [f"{step.module}: {_error(answer).splitlines()[0]}" for step, answer in failures]
        more = [f"and {len(lines) - _ERROR_LINES} more"] * (len(lines) > _ERROR_LINES)
        cause = "\n".join(["some modules do not import:", *lines[:_ERROR_LINES], *more])
        fix = "If they are not optional, declare what they need. The log has each traceback."
        yield rules.IMPORT.finding(cause, file, severity=Severity.WARNING, fix=fix)


def _side_effects(
    wheel: Wheel, file: str, taken: list[tuple[_Step, _Answer]], is_free_threaded: bool
) -> Iterator[Finding]:
    """A pure wheel can have either only from a dependency."""
    if wheel.name.is_pure:
        return
    if step := next((step for step, answer in taken if answer.flushes_to_zero), None):
        cause = f"after {step}, the whole process flushes subnormal floats to zero"
        yield rules.SIDE_EFFECT.finding(cause, file)
    step = next((step for step, answer in taken if answer.has_gil), None)
    if step and is_free_threaded:
        fix = "Declare Py_mod_gil in each extension, once it is safe without the GIL."
        cause = f"{step} turns the GIL back on"
        yield rules.SIDE_EFFECT.finding(cause, file, severity=Severity.WARNING, fix=fix)


def _error(answer: _Answer) -> str:
    return mask(without_tracebacks(answer.error or ""))


def _may_be_optional(wheel: Wheel, step: _Step, answer: _Answer, extra: str | None) -> bool:
    """Whether the part just lacks something that only some users are meant to have."""
    if not answer.is_import_error or step.kind in (_Kind.ROOT, _Kind.SCRIPT):
        return False
    other_extras = set(map(canonicalize_name, wheel.metadata.get("provides_extra", []))) - {extra}
    markers = [str(each.marker) for each in wheel.requirements if each.marker]
    has_options = bool(other_extras) or any(not extra or "extra" not in each for each in markers)
    if answer.about is None:  # raised on purpose, as in "this needs Windows"
        return step.kind is _Kind.SUBPACKAGE or (step.kind is _Kind.COMPANION and has_options)
    about = [answer.about, *parents(answer.about)]
    if not answer.is_absent or any(name in wheel.modules for name in about):
        return False
    is_of_another_system = about[-1] in sys.stdlib_module_names and step.kind is _Kind.SUBPACKAGE
    return step.kind is _Kind.PLUGIN or is_of_another_system or has_options


def _flaws(
    wheel: Wheel, file: str, step: _Step, answer: _Answer, environment: Environment
) -> Iterator[Finding]:
    path = wheel.modules.get(step.module)
    if path and answer.file and not _is_from(wheel, answer.file, environment):
        cause = f"{step.module} comes from {answer.file}, not from the installed wheel"
        yield rules.IMPORT.finding(cause, file, path, fix="Give the module a name of its own.")
    if answer.version is not None and not _agrees(answer.version, wheel.name.version):
        cause = f"{step.module}.__version__ is {answer.version!r}, not {wheel.name.version}"
        yield rules.VERSION.finding(cause, file, path)
    if step.kind is _Kind.SCRIPT and not answer.is_callable:
        yield rules.ENTRY_POINT.finding(
            f"{step.module}:{step.attribute} cannot be called", file, path
        )


def _is_from(wheel: Wheel, file: str, environment: Environment) -> bool:
    """A package may put a stand-in in a module's place, so any of the wheel's files will do."""
    origin, home = environment.local_path(file), environment.folder
    inner = origin.as_posix().rpartition("/site-packages/")[2]
    return origin.resolve().is_relative_to(home.resolve()) and inner in wheel.tree


def _agrees(reported: str, version: Version) -> bool:
    """A local part, or a remark after a space, describes the build and not the version."""
    try:
        return Version(Version(reported.strip().partition(" ")[0]).public) == Version(
            version.public
        )
    except InvalidVersion:
        return False
