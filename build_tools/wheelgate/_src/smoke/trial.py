"""One file, under one interpreter, in one fresh environment."""

import os
import re
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile
from pathlib import Path

from wheelgate._src.api.hooks import check_installed
from wheelgate._src.archives import Distribution, Wheel, read_archives
from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.files import file_digest
from wheelgate._src.base.process import Completed, find_program
from wheelgate._src.base.report import Finding, Severity
from wheelgate._src.base.wording import listing
from wheelgate._src.project.settings import Settings
from wheelgate._src.provision.interpreters import Interpreter
from wheelgate._src.runners.environment import Environment
from wheelgate._src.smoke import rules
from wheelgate._src.smoke.imports import try_imports

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_NO_INDEX = re.compile(
    r"Failed to fetch|Request failed after|network was disabled|Network connectivity"
)


class NotRunError(Exception):
    """The machine, not the file, is why an sdist was not built."""


@dataclass(frozen=True)
class Trial:
    file: Distribution
    interpreter: Interpreter
    extra: str | None = None
    lowest: bool = False
    confirms_api: bool = False
    counterpart: Wheel | None = None  # of an sdist: the wheel that this interpreter would get

    @property
    def variant(self) -> str:
        return f"extra {self.extra}" if self.extra else "lowest dependencies" * self.lowest

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.interpreter.label, self.variant]))


def run_trial(trial: Trial, settings: Settings, log: Path) -> tuple[str, list[Finding]]:
    """The digest of the bytes that ran, and the findings. It stops after a step with an error."""
    with tempfile.TemporaryDirectory(prefix="wheelgate-", ignore_cleanup_errors=True) as scratch:
        copy = Path(shutil.copyfile(trial.file.path, Path(scratch, trial.file.file)))
        digest = file_digest(copy)
        steps = _Steps(trial, settings, copy, Environment(trial.interpreter, Path(scratch), log))
        findings: list[Finding] = []
        for step in (steps.build, steps.install, steps.imports, steps.api, steps.command):
            findings += (each for each in step() if not settings.ignores(each))
            if steps.is_stuck or any(each.severity is Severity.ERROR for each in findings):
                break
        return digest, findings


class _Steps:
    def __init__(
        self, trial: Trial, settings: Settings, copy: Path, environment: Environment
    ) -> None:
        self.trial, self.settings, self.environment = trial, settings, environment
        self.file = trial.file.file
        self.path = copy  # of what gets installed
        self.wheel = trial.file
        self.is_stuck = False  # even if `ignore` silences the finding
        self.seconds = settings.smoke_timeout

    def build(self) -> Iterator[Finding]:
        if isinstance(self.wheel, Wheel):
            return
        built = self.path.with_name("built")
        ended = self.environment.build_wheel(self.path, built)
        if not ended.ok:
            if _NO_INDEX.search(ended.output):
                raise NotRunError("the index with its build requirements cannot be reached")
            if not _has_compiler():
                raise NotRunError("its build failed, and this machine has no C compiler")
            yield self._stuck("building it", ended)
            return
        [wheel] = read_archives(built.glob("*.whl"))
        if not isinstance(wheel, Wheel) or wheel.name.version != self.trial.file.name.version:
            self.is_stuck = True
            cause = f"it builds {wheel.file}, which is not a sound wheel of its version"
            yield rules.INSTALL.finding(cause, self.file)
            return
        self.wheel, self.path = wheel, wheel.path
        if (other := self.trial.counterpart) and (lost := other.modules.keys() - wheel.modules):
            cause = f"it builds a wheel without {listing(lost)}, which {other.file} has"
            yield rules.SDIST_DIFFERS.finding(cause, self.file)

    def install(self) -> Iterator[Finding]:
        # uv lowers only what it is asked for directly, so the dependencies are named again.
        floors = self._bounded_requirements() if self.trial.lowest else []
        ended = self._install(floors, lowest=self.trial.lowest)
        if not ended.ok:
            yield self._stuck("installing it", ended)
        elif not self.trial.interpreter.launcher:
            ended = self.environment.check_dependencies()
            if not ended.ok:
                yield self._stuck("checking its dependencies", ended)

    def imports(self) -> Iterator[Finding]:
        assert isinstance(self.wheel, Wheel)
        yield from try_imports(
            self.wheel, self.file, self.environment, self.seconds, self.trial.extra
        )

    def api(self) -> Iterator[Finding]:
        def python(arguments: Sequence[str]) -> Completed:
            command = [str(self.environment.python), "-I", *arguments]
            return self.environment.run(command, self.seconds, split_stderr=True)

        if self.trial.confirms_api:
            yield from check_installed(self.path, python, self.settings)

    def command(self) -> Iterator[Finding]:
        if not self.settings.smoke_command:
            return
        if self.settings.smoke_requires:
            ended = self._install(self.settings.smoke_requires)
            if not ended.ok:
                yield self._stuck("installing smoke-requires", ended)
                return
        project = str(self.settings.project.absolute())
        for is_separator, group in groupby(self.settings.smoke_command, lambda word: word == "&&"):
            words = [word.replace("{project}", project) for word in group]
            if not is_separator and (cause := self._run(words)):
                yield rules.COMMAND.finding(cause, self.file)
                return

    def _run(self, words: list[str]) -> str | None:
        """How the command failed, if it did."""
        assignments = list(takewhile(_ASSIGNMENT.match, words[:-1]))
        variables = dict(each.split("=", 1) for each in assignments)
        words = words[len(assignments) :]
        if _belongs_to_another_python(words[0], self.environment.scripts):
            return f"`{words[0]}` is not in the fresh environment; add it to smoke-requires"
        try:
            ended = self.environment.run(words, self.seconds, variables=variables)
        except ToolError as error:
            return str(error)
        return None if ended.ok else f"`{ended.command}` {ended.ending}\n{ended.tail()}".strip()

    def _install(self, others: Sequence[str], *, lowest: bool = False) -> Completed:
        """The file is named each time, so that no other requirement replaces it."""
        extra = f"[{self.trial.extra}]" if self.trial.extra else ""
        own = f"{self.wheel.name.project}{extra} @ {self.path.as_uri()}"
        ended = self.environment.install([own, *others], lowest=lowest)
        if not ended.ok and _NO_INDEX.search(ended.output):
            raise ToolError(f"Cannot reach the index to install {self.file}.\n{ended.tail(4)}")
        return ended

    def _bounded_requirements(self) -> list[str]:
        """Those with a lower bound. Without one, the lowest is a release from long ago."""
        return [
            str(each)
            for each in self.wheel.requirements
            if any(clause.operator in (">=", ">", "~=", "==") for clause in each.specifier)
        ]

    def _stuck(self, doing: str, ended: Completed) -> Finding:
        self.is_stuck = True
        return rules.INSTALL.finding(
            f"{doing} failed: uv {ended.ending}\n{ended.tail()}", self.file
        )


def _has_compiler() -> bool:
    compiler = os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc"
    return sys.platform == "win32" or any(map(find_program, [*compiler.split()[:1], "cc"]))


def _belongs_to_another_python(program: str, scripts: Path) -> bool:
    """Such as a `pytest` on PATH, which would test whatever its own Python has installed."""
    if Path(program).name != program or shutil.which(program, path=scripts):
        return False
    if not (found := find_program(program)):
        return False
    with Path(found).open("rb") as stream:
        head = stream.read(300)
    return head.startswith(b"#!") and (b"python" in head or b"pyenv" in head)
