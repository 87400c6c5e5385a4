"""A wheel or a source tree under judgement, and what can be said of it alone."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from wheelgate._src.api import leaks, rules
from wheelgate._src.api.layout import is_project, read_project
from wheelgate._src.api.plan import Plan, make_plan
from wheelgate._src.api.scopes import Scopes
from wheelgate._src.api.settings import ApiSettings
from wheelgate._src.api.sources import Module, Sources, is_generated, read_wheel
from wheelgate._src.api.surface import Surface
from wheelgate._src.base.errors import InputError
from wheelgate._src.base.report import Finding, Severity
from wheelgate._src.project.settings import Settings

_CALLS_EXPORT = re.compile(rb"export\(\s*[\"']")
_STALE_STATES = {
    "missing": "has not been generated",
    "outdated": "is not what the marks give",
    "obsolete": "is generated, but no mark needs it any more",
}


class Subject:
    """Each view of the sources is worked out once, and only if a check needs it."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.scopes = Scopes(sources)
        self.name = sources.origin.resolve().name

    @cached_property
    def version(self) -> Version | None:
        """A wheel's."""
        with suppress(InvalidWheelFilename):
            return parse_wheel_filename(self.name)[1]
        return None

    @cached_property
    def surface(self) -> Surface:
        return Surface(self.scopes)

    @cached_property
    def plan(self) -> Plan:
        """Empty unless the marks are wheelgate's: other packages have an `export` of their own."""
        modules = self.sources.modules
        if any(is_generated(module.source) for module in modules.values()):
            return make_plan(self.scopes)
        if any(_CALLS_EXPORT.search(module.source or b"") for module in modules.values()):
            plan = make_plan(self.scopes)
            # Until the first `api generate`, the module that the marks come from is missing.
            if any(package.marks.homes - modules.keys() for package in plan.packages):
                return plan
        return Plan(self.sources)

    @property
    def uses_marks(self) -> bool:
        return bool(self.plan.modules)

    @property
    def public_modules(self) -> list[Module]:
        """Outer namespaces first, as those are the ones that users see."""
        modules = (module for module in self.sources.modules.values() if module.is_public)
        return sorted(modules, key=lambda module: (module.name.count("."), module.name))

    def stale_files(self) -> Iterator[Finding]:
        for fault in self.plan.faults:
            in_wheel = replace(fault, file=self.name, member=fault.file)
            yield in_wheel if self.sources.is_wheel else fault
        if self.plan.faults:
            return
        for change in self.plan.changes():
            message = f"{self.sources.path_of(change.module)} {_STALE_STATES[change.state]}"
            yield rules.STALE.finding(message, self.sources.file_of(change.module))

    def leaks(self, severity: Severity, settings: Settings) -> Iterator[Finding]:
        for module in self.public_modules:
            if module.source is not None:
                faults = leaks.find_faults(module, self.scopes)
                faults = replace(faults, leaks={**faults.leaks, **self.exposed_in(module.name)})
                file = self.sources.file_of(module)
                yield from leaks.as_findings(faults, file, severity, settings)

    def exposed_in(self, namespace: str) -> dict[str, str]:
        """Hand-written submodules that show in a generated namespace, as it imports them."""
        modules = self.sources.modules
        if not is_generated(modules[namespace].source):
            return {}
        return {
            name.rpartition(".")[2]: leaks.IMPLEMENTATION
            for name, module in modules.items()
            if name.rpartition(".")[0] == namespace and module.is_public
            if not is_generated(module.source) and name not in self.plan.modules
            if any(f"{each}.".startswith(f"{name}.") for each in self._imported_with_package)
        }

    @cached_property
    def _imported_with_package(self) -> set[str]:
        """Whatever the generated modules import, directly or not."""
        modules = self.sources.modules
        pending, reached = list(self.plan.modules), set(self.plan.modules)
        while pending:
            if module := modules.get(pending.pop()):
                pending += module.imports - reached
                reached |= module.imports
        return reached

    def unreadable_modules(self, severity: Severity) -> Iterator[Finding]:
        """Among the public modules, and the private ones that the checks so far had to read."""
        for module in self.sources.modules.values():
            needed = module.is_public or self.scopes.has_read(module.name)
            if needed and isinstance(module.syntax, str):
                message = f"{self.sources.path_of(module)} cannot be parsed: {module.syntax}"
                file = self.sources.file_of(module)
                yield rules.UNREADABLE.finding(message, file, module.name, severity=severity)


def wheels_at(target: Path) -> list[Path]:
    """The wheel, or the wheels in a folder; none if the target is a source tree."""
    if not target.exists():
        raise InputError(
            f"{target} does not exist. Name a project folder, a wheel or a folder of wheels."
        )
    if target.is_dir():
        return [] if is_project(target) else sorted(target.glob("[!.]*.whl"))
    if target.suffix != ".whl":
        raise InputError(
            f"{target} is not a wheel. If it is an sdist, unpack it and name the folder."
        )
    return [target]


def read_subject(target: Path, settings: ApiSettings) -> Subject:
    if not target.is_dir():
        return Subject(read_wheel(target))
    sources = read_project(target.absolute(), settings)
    if not sources.modules and not is_project(target):
        raise InputError(
            f"{target} holds no wheel and no Python package. Name another folder, or set "
            "`packages` in [tool.wheelgate.api]."
        )
    return Subject(sources)
