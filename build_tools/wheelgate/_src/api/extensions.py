"""A wheel's API with its extensions described by importing them."""

import json
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from wheelgate._src.api.extension_stubs import Node, as_imported
from wheelgate._src.api.subject import Subject
from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.progress import progress
from wheelgate._src.provision.interpreters import Interpreter
from wheelgate._src.runners.environment import Environment, NotRunError
from wheelgate._src.runners.table import runner_of

_PROBE = Path(__file__).with_name("extension_probe.py")


@dataclass(frozen=True)
class Imported:
    """`failures` says why each of the other extensions is not among `modules`."""

    subject: Subject
    modules: dict[str, Node] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def view(self, *others: "Imported") -> Subject:
        """What could not be imported from one of the `others` is left out here too."""
        failed = {name for each in others for name in each.failures}
        kept = {name: node for name, node in self.modules.items() if name not in failed}
        return Subject(as_imported(self.subject.scopes, kept))

    @property
    def gaps(self) -> list[str]:
        names: dict[str, list[str]] = {}
        for name, cause in self.failures.items():
            names.setdefault(cause, []).append(name)
        return [
            f"{first}{f' and {len(rest)} more' * bool(rest)} of {self.subject.name} "
            f"{'were' if rest else 'was'} not compared: {cause}"
            for cause, (first, *rest) in names.items()
        ]


def extensions_of(subject: Subject) -> list[str]:
    """One that was compiled from a module beside it is read from that source."""
    return [
        name
        for name, module in subject.sources.modules.items()
        if module.is_extension and module.source is None
        if not module.is_test and not name.endswith("__mypyc")
    ]


def _to_import(subject: Subject, other: Subject | None) -> list[str]:
    """A package is described in the same way as in the `other` release."""
    both = filter(None, (subject, other))
    filled = {_package_filled_by(name, each) for each in both for name in extensions_of(each)}
    return [*extensions_of(subject), *(name for name in subject.sources.modules if name in filled)]


def _package_filled_by(extension: str, subject: Subject) -> str | None:
    """One that imports its extension and binds nothing gets its names from the native code."""
    package = subject.sources.modules.get(extension.rpartition(".")[0])
    if not package or package.source is None or extension not in package.imports:
        return None
    scope = subject.scopes.of(package.name)
    return None if scope.names or scope.may_have_more else package.name


def import_extensions(
    subject: Subject, other: Subject | None, environment: Environment, seconds: float
) -> Imported:
    """In an environment that has the wheel installed."""
    names = _to_import(subject, other)
    if not names:
        return Imported(subject)
    request, answer = (environment.scratch / f"extensions.{each}" for each in ("in", "out"))
    wanted = {"extensions": names, "packages": sorted(subject.sources.packages)}
    request.write_text(json.dumps(wanted), encoding="utf-8")
    ended = environment.run([environment.python, "-I", _PROBE, request, answer], seconds)
    if not answer.exists():
        return _failed(subject, names, f"Python {ended.ending} while importing\n{ended.tail(3)}")
    reply = json.loads(answer.read_bytes())
    failures = {
        name: cause.strip().partition("\n")[0]
        for name, cause in reply["failures"].items()
        if "does not define module export function" not in cause  # a library, as for ctypes
    }
    return Imported(subject, reply["modules"], failures)


def install_and_import(
    subject: Subject, other: Subject, interpreter: Interpreter, seconds: float
) -> Imported:
    """In an environment of its own."""
    if not (names := _to_import(subject, other)):
        return Imported(subject)
    progress(f"importing the extensions of {subject.name}")
    with tempfile.TemporaryDirectory(prefix="wheelgate-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        wheel = Path(shutil.copyfile(subject.sources.origin, scratch / subject.name))
        try:
            environment = runner_of(interpreter).environment(interpreter, scratch, scratch / "log")
            ended = environment.install([wheel.as_uri()])
        except (ToolError, NotRunError) as error:
            return _failed(subject, names, str(error))
        if not ended.ok:
            return _failed(subject, names, f"it cannot be installed here\n{ended.tail(3)}")
        return import_extensions(subject, other, environment, seconds)


def _failed(subject: Subject, names: list[str], cause: str) -> Imported:
    return Imported(subject, failures=dict.fromkeys(names, cause.strip()))
