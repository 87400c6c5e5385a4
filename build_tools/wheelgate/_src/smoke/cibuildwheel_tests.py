"""The tests that a project has set up for cibuildwheel, run as it would run them."""

import os
import re
import shutil
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from uv import find_uv_bin

from wheelgate._src.base.errors import SettingsError
from wheelgate._src.base.report import Finding
from wheelgate._src.builders.job import Job
from wheelgate._src.builders.mirror import mirror
from wheelgate._src.project.cibuildwheel import cibw_variables
from wheelgate._src.project.git import repository_root
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.steps import (
    for_this_machine,
    guarded_commands,
    script_texts,
    simple_commands,
    write_guards,
)
from wheelgate._src.runners.environment import Environment
from wheelgate._src.smoke import rules
from wheelgate._src.smoke.command import belongs_to_another_python
from wheelgate._src.smoke.trials import Trial

_SUITE_SECONDS = 3600  # a whole suite needs more than smoke-timeout's default
_FILE_OPTION = re.compile(r"-[rce]|--(?:requirement|constraint|editable)s?=?")


class CibuildwheelTests:
    """They get a copy of the checkout, as in a container, so what they write stays out of it."""

    def __init__(self, trial: Trial, wheel: Path, environment: Environment) -> None:
        assert trial.tests.cibuildwheel
        assert trial.project.checkout
        self._trial, self._options, self._environment = trial, trial.tests.cibuildwheel, environment
        checkout, dist = trial.project.checkout.resolve(), trial.file.path.resolve().parent
        scratch, logs = environment.scratch, environment.log.parent
        self._package = mirror(
            Job(project=checkout, into=dist, scratch=scratch, logs=logs, constraints=None)
        )
        self._project = self._find_project(checkout)
        self._places = {"project": self._project, "package": self._package, "wheel": wheel}
        self._variables: dict[str, str] = {"CIBUILDWHEEL": "1"}

    @property
    def need_pip(self) -> bool:
        commands = f"{self._options.before_test} {self._options.test_command}"
        texts = [commands, *script_texts(commands, self._project)]
        return any(re.search(r"\bpip3?\b", each) for each in texts)

    @property
    def extras(self) -> list[str]:
        return re.findall(r"[\w.-]+", self._options.test_extras)

    @property
    def requirements(self) -> list[str]:
        """They are pip's arguments, whose paths start from the project."""
        words = []
        for before, word in pairwise(["", *self._options.test_requires]):
            option = found[0] if (found := _FILE_OPTION.match(word)) else ""
            path = word.removeprefix(option).strip()
            if path and (option or _FILE_OPTION.fullmatch(before) or path.startswith(".")):
                words += [option.rstrip("="), str(self._project / path)]
            else:
                words.append(word)
        return list(filter(None, words))

    def prepare(self) -> Iterator[Finding]:
        yield from self._set_variables()
        yield from self._run("before-test", self._options.before_test, self._project)

    def run(self) -> Iterator[Finding]:
        for name in self._options.test_sources:
            source, copy = self._project / name, self._environment.workplace / name
            if not source.exists():
                yield self._failure(f"test-sources names {name}, which the project lacks")
                return
            copy.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, copy, dirs_exist_ok=True)
            else:
                shutil.copy(source, copy)
        command = self._options.test_command
        for program in (each.split()[0] for each in simple_commands(command)):
            if belongs_to_another_python(program, self._environment):
                cause = f"`{program}` is not in the fresh environment; add it to test-requires"
                yield self._failure(cause)
                return
        yield from self._run("test-command", command, self._environment.workplace)

    def _find_project(self, checkout: Path) -> Path:
        """Where cibuildwheel would be started: in the package's folder, or at the top."""
        depth = len(checkout.relative_to(repository_root(checkout) or checkout).parts)
        top = [self._package, *self._package.parents][depth]
        commands = f"{self._options.before_test} {self._options.test_command}"
        names = [*re.findall(r"\{project}/([\w./-]+)", commands), *self._options.test_sources]
        only_there = any((top / it).exists() and not (self._package / it).exists() for it in names)
        return top if only_there or "{package}" in commands else self._package

    def _set_variables(self) -> Iterator[Finding]:
        guards = write_guards(self._environment.scratch / "guards")
        first = os.pathsep.join(map(str, [self._environment.scripts, guards]))
        path = os.pathsep.join([first, *os.get_exec_path(), str(Path(find_uv_bin()).parent)])
        self._variables["PATH"] = path
        for setting in ("environment", "test_environment"):
            if getattr(self._options, setting) and self._trial.target:
                active = {**self._environment.variables, **self._variables}
                try:
                    changed = cibw_variables(self._package, self._trial.target, setting, active)
                except SettingsError as error:  # such as a $(command) that only the image has
                    yield self._left_out(setting.replace("_", "-"), str(error).rpartition(": ")[2])
                else:
                    self._variables |= changed
        self._variables["PATH"] = os.pathsep.join([first, self._variables["PATH"]])

    def _run(self, setting: str, command: str, folder: Path) -> Iterator[Finding]:
        step = for_this_machine(command, self._project)
        yield from (self._left_out(setting, each) for each in step.left_out)
        if not step.command:
            if command and setting == "test-command":
                yield self._failure("no part of test-command may run outside a container")
            return
        seconds = self._trial.project.settings.smoke_timeout
        ended = self._environment.run(
            self._environment.shell_command(step.command, self._places),
            _SUITE_SECONDS if seconds == Settings.smoke_timeout else seconds,
            cwd=folder,
            variables=self._variables,
        )
        yield from (self._left_out(setting, each) for each in guarded_commands(ended.output))
        if not ended.ok:
            yield self._failure(
                f"{setting} `{step.command}` {ended.ending}\n{ended.tail()}".strip()
            )

    def _left_out(self, setting: str, command: str) -> Finding:
        cause = f"left out of {setting}, as it is written for a container's system: {command}"
        return rules.LEFT_OUT.finding(cause, self._trial.file.file)

    def _failure(self, cause: str) -> Finding:
        return rules.TESTS.finding(cause, self._trial.file.file)
