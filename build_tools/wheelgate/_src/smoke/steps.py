"""The steps of one trial."""

import os
import re
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgate._src.api.hooks import check_installed
from wheelgate._src.archives import Wheel, read_archives
from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.files import file_digest
from wheelgate._src.base.process import Completed, find_program
from wheelgate._src.base.report import Finding, Severity
from wheelgate._src.base.wording import listing
from wheelgate._src.project.settings import Settings
from wheelgate._src.runners.environment import Environment, NotRunError
from wheelgate._src.runners.table import runner_of
from wheelgate._src.smoke import rules
from wheelgate._src.smoke.cibuildwheel_tests import CibuildwheelTests
from wheelgate._src.smoke.command import run_smoke_command
from wheelgate._src.smoke.imports import try_imports
from wheelgate._src.smoke.old_cpu import illegal_instructions
from wheelgate._src.smoke.previous import compare_extensions
from wheelgate._src.smoke.programs import start_programs
from wheelgate._src.smoke.trials import Trial

_OLD_CPU_SECONDS = 60
_QEMU_SLOWDOWN = 5  # by which the default time limit grows
_NO_INDEX = re.compile(
    r"Failed to fetch|Request failed after|network was disabled|Network connectivity"
)


def run_trial(trial: Trial, log: Path) -> tuple[str, list[Finding]]:
    """The digest of the bytes that ran, and the findings. It stops after a step with an error."""
    with tempfile.TemporaryDirectory(prefix="wheelgate-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        copy = Path(shutil.copyfile(trial.file.path, scratch / trial.file.file))
        digest = file_digest(copy)
        environment = runner_of(trial.interpreter).environment(trial.interpreter, scratch, log)
        steps = _Steps(trial, copy, environment)
        findings: list[Finding] = []
        for step in steps.in_order():
            findings += (each for each in step if not trial.project.settings.ignores(each))
            if steps.is_stuck or any(each.severity is Severity.ERROR for each in findings):
                break
        if trial.old_cpus and isinstance(trial.file, Wheel):
            if steps.is_stuck:  # an emulated interpreter takes no dependency without a wheel
                raise NotRunError("it cannot be installed for an emulated CPU")
            findings = illegal_instructions(findings, trial.file, environment, steps.seconds)
        return digest, [each for each in findings if not trial.project.settings.ignores(each)]


class _Steps:
    def __init__(self, trial: Trial, copy: Path, environment: Environment) -> None:
        if trial.old_cpus:  # tests that are cut short there have not failed
            settings = replace(trial.project.settings, smoke_timeout=_OLD_CPU_SECONDS)
            trial = replace(trial, project=replace(trial.project, settings=settings))
        self.trial, self.settings, self.environment = trial, trial.project.settings, environment
        self.file = trial.file.file
        self.path = copy  # of what gets installed
        self.wheel = trial.file
        self.seconds = self.settings.smoke_timeout
        if trial.interpreter.emulator == "qemu" and self.seconds == Settings.smoke_timeout:
            self.seconds *= _QEMU_SLOWDOWN
        self.is_stuck = False  # even if `ignore` silences the finding

    def in_order(self) -> Iterator[Iterator[Finding]]:
        if not isinstance(self.wheel, Wheel):
            yield self._build()
        assert isinstance(self.wheel, Wheel)
        yield self._install_alone()
        yield try_imports(self.wheel, self.file, self.environment, self.seconds, self.trial.extra)
        yield start_programs(self.wheel, self.file, self.environment, self.trial.extra)
        if self.trial.confirms_api:
            yield check_installed(self.path, self._python, self.settings)
            last = self.trial.last_release
            yield compare_extensions(self.wheel, last, self.environment, self.settings)
        if self.trial.tests.words:
            yield self._smoke_command()
        if self.trial.tests.cibuildwheel:
            yield from self._cibuildwheel_tests()

    def _build(self) -> Iterator[Finding]:
        built = self.path.with_name("built")
        arguments = ["--wheel", "--no-sources", f"--python={self.environment.python}"]
        arguments += self._sibling_constraints("--build-constraints")
        ended = self.environment.uv("build", *arguments, "-o", built, self.path)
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

    def _install_alone(self) -> Iterator[Finding]:
        # uv lowers only what it is asked for directly, so the dependencies are named again.
        floors = ["--resolution=lowest-direct", *self._bounded_requirements()]
        yield from self._install("it", floors if self.trial.lowest else [])
        if not self.is_stuck and (ended := self.environment.check_dependencies()) and not ended.ok:
            yield self._stuck("checking its dependencies", ended)

    def _python(self, arguments: Sequence[str]) -> Completed:
        command = [str(self.environment.python), "-I", *arguments]
        return self.environment.run(command, self.seconds, split_stderr=True)

    def _smoke_command(self) -> Iterator[Finding]:
        if self.settings.smoke_requires:
            yield from self._install("smoke-requires", self.settings.smoke_requires)
        if not self.is_stuck:
            yield from run_smoke_command(self.settings, self.file, self.environment, self.seconds)

    def _cibuildwheel_tests(self) -> Iterator[Iterator[Finding]]:
        """In cibuildwheel's order, so that `before-test` cannot replace the wheel."""
        tests = CibuildwheelTests(self.trial, self.path, self.environment)
        if tests.need_pip:
            yield self._install("pip", ["pip"])
        yield tests.prepare()
        requirements = [*tests.requirements, *self.settings.smoke_requires]
        yield self._install("test-requires", requirements, tests.extras)
        yield tests.run()

    def _install(
        self, what: str, arguments: Sequence[str], extras: Sequence[str] = ()
    ) -> Iterator[Finding]:
        """The file is named each time, so that no other requirement replaces it."""
        chosen = ",".join(filter(None, [self.trial.extra, *extras]))
        own = f"{self.wheel.name.project}{f'[{chosen}]' if chosen else ''} @ {self.path.as_uri()}"
        siblings = self._sibling_constraints("--constraints")
        ended = self.environment.install([own, *arguments, *siblings])
        if not ended.ok and _NO_INDEX.search(ended.output):
            raise ToolError(f"Cannot reach the index to install {self.file}.\n{ended.tail(4)}")
        if not ended.ok:
            yield self._stuck(f"installing {what}", ended)

    def _sibling_constraints(self, option: str) -> list[str]:
        """An index may hold a sibling's earlier version, or a stranger of its name."""
        lines = [
            f"{each.name.project} @ {each.path.absolute().as_uri()}\n"
            for each in self.trial.siblings
        ]
        (self.environment.scratch / "siblings.txt").write_text("".join(lines), encoding="utf-8")
        return [option, "siblings.txt"] if lines else []  # uv splits a whole path at its spaces

    def _bounded_requirements(self) -> list[str]:
        """Those with a lower bound. Without one, the lowest is a release from long ago."""
        return [
            str(each)
            for each in self.wheel.requirements
            if any(clause.operator in (">=", ">", "~=", "==") for clause in each.specifier)
        ]

    def _stuck(self, doing: str, ended: Completed) -> Finding:
        self.is_stuck = True
        cause = f"{doing} failed: uv {ended.ending}\n{ended.tail()}"
        return rules.INSTALL.finding(cause, self.file)


def _has_compiler() -> bool:
    compiler = os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc"
    return sys.platform == "win32" or any(map(find_program, [*compiler.split()[:1], "cc"]))
