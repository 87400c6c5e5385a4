"""Which interpreters a file runs under."""

import sys
from collections.abc import Sequence
from functools import cached_property

from wheelgate._src.archives import Distribution
from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.parallel import parallel_map
from wheelgate._src.base.progress import progress
from wheelgate._src.base.report import Finding, Severity
from wheelgate._src.project.selection import running_target
from wheelgate._src.project.targets import Target, parse_target, target_of
from wheelgate._src.provision.interpreters import (
    Interpreter,
    describe_interpreter,
    find_interpreters,
)
from wheelgate._src.runners.table import runner_for, why_not_run
from wheelgate._src.smoke import rules

_MINORS = range(8, 16)


class Interpreters:
    def __init__(self, only: Sequence[Sequence[str]], also: Sequence[Sequence[str]]) -> None:
        progress("looking for interpreters")
        commands = [[each] if isinstance(each, str) else each for each in (*only, *also)]
        self._named = parallel_map(describe_interpreter, commands)
        self._searches = not only
        self._provided: dict[Target, Interpreter] = {}
        self._failures: dict[Target, str] = {}

    @property
    def findings(self) -> list[Finding]:
        """They name the targets whose interpreter could not be fetched."""
        return [
            rules.NOT_RUN.finding(f"nothing ran on {target}: {cause}", severity=Severity.WARNING)
            for target, cause in self._failures.items()
        ]

    def for_file(self, file: Distribution, identifiers: Sequence[str]) -> list[Interpreter]:
        """Those of the targets, so that a Python which a machine gains changes no verdict."""
        named = [each for each in self._named if fits(each, file)]
        usual = self._usual(file, identifiers) if self._searches else []
        if self._searches and not usual and not named:
            usual = self._of_targets(_own_targets(file)[:1], file)
        return list({(each.label, each.platform): each for each in (*usual, *named)}.values())

    def why_none(self, file: Distribution, target: Target | None = None) -> str:
        """Why the file did not run on the target, or else on any."""
        target = target or next(iter(_own_targets(file)), None)
        if not self._searches:
            return "no interpreter that was named fits"
        if target in self._failures:
            return "its interpreter cannot be fetched"
        return why_not_run(target) if target and not runner_for(target) else "no interpreter fits"

    def _usual(self, file: Distribution, identifiers: Sequence[str]) -> list[Interpreter]:
        targets = [each for each in map(parse_target, identifiers) if is_for(file, each)]
        if not file.name.tags:  # an sdist, which this machine's compiler builds
            here = running_target().platform
            targets = [each for each in targets if each.platform == here][:1]
        if decided := self._of_targets(targets, file):
            return decided
        found = [each for each in self._found if fits(each, file)]
        return found[:1] if identifiers else found

    @cached_property
    def _found(self) -> list[Interpreter]:
        return find_interpreters()

    def _of_targets(self, targets: Sequence[Target], file: Distribution) -> list[Interpreter]:
        return [each for each in map(self._provide, targets) if each and fits(each, file)]

    def _provide(self, target: Target) -> Interpreter | None:
        is_new = target not in self._provided and target not in self._failures
        if is_new and (runner := runner_for(target)):
            try:
                self._provided[target] = runner.interpreter_for(target)
            except ToolError as error:
                self._failures[target] = str(error)
        return self._provided.get(target)


def fits(interpreter: Interpreter, file: Distribution) -> bool:
    return interpreter.takes(file.name.tags, file.requires_python)


def is_for(file: Distribution, target: Target) -> bool:
    tags = file.name.tags
    return file.allows_python(target.python) and (not tags or target.covered_by(tags))


def _own_targets(file: Distribution) -> list[Target]:
    """Those that its name allows: first what can run here, and the running Python's neighbours."""
    here = running_target()
    platforms = {each.platform for each in file.name.tags} - {"any"}
    minors = sorted(_MINORS, key=lambda each: abs(each - sys.version_info.minor))
    candidates = [
        target_of(f"cp3{minor}{threads}", platform)
        for threads in ("", "t")
        for minor in minors
        for platform in sorted(platforms) or [str(here).partition("-")[2]]
    ]
    targets = [each for each in candidates if each and is_for(file, each)]
    return sorted(targets, key=lambda each: not runner_for(each))
