"""Which interpreters a file runs under."""

from collections.abc import Sequence
from functools import cached_property

from wheelgate._src.archives import Distribution
from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.parallel import parallel_map
from wheelgate._src.base.progress import progress
from wheelgate._src.base.report import Finding, Severity
from wheelgate._src.project.targets import Target, parse_target
from wheelgate._src.provision.interpreters import (
    Interpreter,
    describe_interpreter,
    find_interpreters,
)
from wheelgate._src.runners.table import runner_for
from wheelgate._src.smoke import rules


class Interpreters:
    """`findings` name the targets whose interpreter could not be fetched."""

    def __init__(self, only: Sequence[Sequence[str]], also: Sequence[Sequence[str]]) -> None:
        progress("looking for interpreters")
        commands = [[each] if isinstance(each, str) else each for each in (*only, *also)]
        self._named = parallel_map(describe_interpreter, commands)
        self._searches = not only
        self._provided: dict[Target, Interpreter | None] = {}
        self.findings: list[Finding] = []

    def for_file(self, file: Distribution, identifiers: Sequence[str]) -> list[Interpreter]:
        """Those of the targets, so that a Python which a machine gains changes no verdict."""
        usual = self._usual(file, identifiers) if self._searches else []
        every = [*usual, *(each for each in self._named if fits(each, file))]
        return list({(each.label, each.platform): each for each in every}.values())

    def _usual(self, file: Distribution, identifiers: Sequence[str]) -> list[Interpreter]:
        targets = [
            each
            for each in map(parse_target, identifiers)
            if file.allows_python(each.python) and runner_for(each)
            if not file.name.tags or each.covered_by(file.name.tags)
        ]
        provided = map(self._provide, targets if file.name.tags else targets[:1])
        if decided := [each for each in provided if each and fits(each, file)]:
            return decided
        found = [each for each in self._found if fits(each, file)]
        return found[:1] if identifiers else found

    @cached_property
    def _found(self) -> list[Interpreter]:
        return find_interpreters()

    def _provide(self, target: Target) -> Interpreter | None:
        if target not in self._provided and (runner := runner_for(target)):
            try:
                self._provided[target] = runner.interpreter_for(target)
            except ToolError as error:
                self._provided[target] = None
                cause = f"nothing ran on {target}: {error}"
                self.findings.append(rules.NOT_RUN.finding(cause, severity=Severity.WARNING))
        return self._provided.get(target)


def fits(interpreter: Interpreter, file: Distribution) -> bool:
    return interpreter.takes(file.name.tags, file.requires_python)
