"""Leaks in an installed wheel, where `dir()` tells the truth."""

import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from wheelgate._src.api import leaks, rules
from wheelgate._src.api.check import snapshot_for
from wheelgate._src.api.scopes import Binding, Bound
from wheelgate._src.api.settings import api_settings
from wheelgate._src.api.sources import DamagedWheelError, Module, is_generated, read_wheel
from wheelgate._src.api.subject import Subject
from wheelgate._src.base.process import Completed
from wheelgate._src.base.report import Finding, Severity
from wheelgate._src.project.settings import Settings


def installed_faults(
    wheel: Path, python: Callable[[Sequence[str]], Completed], settings: Settings
) -> Iterator[Finding]:
    """Ask `dir()`. It imports public packages only, as a plain module may be a script."""
    try:
        subject = Subject(read_wheel(wheel))
    except DamagedWheelError as error:
        yield rules.DAMAGED.finding(str(error), wheel.name)
        return
    strict = subject.uses_marks or snapshot_for(subject, api_settings(settings)) is not None
    severity = Severity.ERROR if strict else Severity.WARNING
    modules = subject.public_modules
    wanted = {
        "import": [each.name for each in modules if each.is_package or "." not in each.name],
        "describe": {each.name: is_generated(each.source) for each in modules},
    }
    with tempfile.TemporaryDirectory(prefix="wheelgate-api-") as folder:
        request, answer = Path(folder, "request.json"), Path(folder, "answer.json")
        request.write_text(json.dumps(wanted), encoding="utf-8")
        ended = python([str(Path(__file__).with_name("probe.py")), str(request), str(answer)])
        if not answer.exists():
            message = f"importing its public packages together {ended.ending}\n{ended.tail(3)}"
            fix = "Import them in one interpreter to find the one at fault."
            yield rules.UNREADABLE.finding(message.strip(), wheel.name, severity=severity, fix=fix)
            return
        described = json.loads(answer.read_text(encoding="utf-8"))
    for module in modules:
        if module.name in described:
            faults = _faults(module, described[module.name], subject)
            yield from leaks.as_findings(faults, wheel.name, severity, settings)


def _faults(module: Module, seen: dict[str, Any], subject: Subject) -> leaks.Faults:
    """What shows is a fact here; whether it is meant to still depends on how it got there."""
    scope, modules = subject.scopes.of(module.name), subject.sources.modules
    kinds = subject.exposed_in(module.name)
    for name in seen["shown"]:
        binding = scope.names.get(name, Binding(Bound.DEFINITION))
        if name in seen["features"]:
            binding = Binding(Bound.FROM_IMPORT, f"__future__.{name}")
        elif (origin := seen["modules"].get(name)) == f"{module.name}.{name}":
            continue  # Python itself binds a submodule that has been imported
        elif origin and not binding.reexported and (binding.origin or name not in scope.names):
            binding = Binding(Bound.MODULE_IMPORT, origin)
        if kind := leaks.leak_kind(name, binding, module, subject.scopes, seen["exports"]):
            kinds[name] = kind
    # `import *` loads a submodule that __all__ lists.
    missing = [name for name in seen["missing"] if f"{module.name}.{name}" not in modules]
    return leaks.Faults(module, kinds, missing)
