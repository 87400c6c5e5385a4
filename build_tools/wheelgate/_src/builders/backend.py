"""A project's build backend, called through `build` in an environment that uv makes."""

import os
import shutil
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Literal

import build
from packaging.utils import canonicalize_name
from pyproject_hooks import BuildBackendWarning

from wheelgate._src.base.process import Arguments, Completed, run
from wheelgate._src.base.tools import python_of, uv
from wheelgate._src.builders.failure import BuildFailure
from wheelgate._src.builders.job import UMASK, source_date_epoch
from wheelgate._src.project.cibuildwheel import ConfigSettings

Kind = Literal["sdist", "wheel"]

# They tell shells apart and nothing else. No build gets them, so none depends on them.
SESSION_VARIABLES = ("_", "OLDPWD", "PWD", "SHLVL")


class Backend:
    """A new environment in `folder`. `output` is all that the backend has printed."""

    def __init__(
        self,
        source: Path,
        *,
        python: Path,
        folder: Path,
        log: Path,
        constraints: Path | None,
        variables: Mapping[str, str] | None = None,
        config_settings: ConfigSettings | None = None,
    ) -> None:
        self.source, self.folder, self.log, self.output = source, folder, log, ""
        self._constraints, self._config_settings = constraints, config_settings
        self._python = python_of(folder / "env")
        (folder / "tmp").mkdir()
        given = {**os.environ, **(variables or {})}
        self.path = os.pathsep.join([str(self._python.parent), given.get("PATH", os.defpath)])
        self._variables: dict[str, str | None] = {
            **given,
            **dict.fromkeys(SESSION_VARIABLES),
            "PATH": self.path,
            "VIRTUAL_ENV": str(folder / "env"),
            "PYTHONPATH": None,
            "PYTHONHASHSEED": "0",
            "SOURCE_DATE_EPOCH": str(source_date_epoch()),
            "TMPDIR": str(folder / "tmp"),
        }
        uv("venv", "--no-project", "--python", python, "env", cwd=folder, log=log)
        [self.site] = {each.resolve() for each in folder.glob("env/**/site-packages")}
        with self._failures():
            self._builder = build.ProjectBuilder(source, str(self._python), self._run_hook)

    @property
    def versions(self) -> dict[str, str]:
        """Of what is installed."""
        found = metadata.distributions(path=[str(self.site)])
        return dict(sorted((canonicalize_name(each.name), each.version) for each in found))

    def install(self, requirements: Iterable[str], options: Sequence[str] = ()) -> None:
        destination = [f"--python={self._python}", *options]
        install(requirements, destination, self.folder, self._constraints, self.log)

    def start_with(self, script: Path, argument: str) -> None:
        """Have each Python of the environment call the script's function of the same name."""
        module = f"_wheelgate_{script.stem}"
        # A .pth file runs twice in a virtual environment, and a module only once.
        text = f"{script.read_text(encoding='utf-8')}\n{script.stem}({argument!a})\n"
        (self.site / f"{module}.py").write_text(text, encoding="utf-8")
        (self.site / f"{module}.pth").write_text(f"import {module}\n", encoding="ascii")

    def install_requirements(self, kind: Kind) -> None:
        with self._failures():
            self.install(self._builder.build_system_requires)
            self.install(self._builder.get_requires_for_build(kind, self._config_settings))

    def build(self, kind: Kind) -> Path:
        with self._failures():
            return Path(self._builder.build(kind, self.folder / "out", self._config_settings))

    def prepare_metadata(self) -> Path | None:
        """The .dist-info folder, unless the backend has to build a wheel for it."""
        with self._failures():
            folder = self._builder.prepare("wheel", self.folder / "out", self._config_settings)
        return Path(folder) if folder else None

    def run(self, command: Arguments, variables: Mapping[str, str] | None, cwd: Path) -> Completed:
        """Run a command with the environment active."""
        env = {**self._variables, **(variables or {})}
        return run(command, cwd=cwd, env=env, log=self.log, check=False, umask=UMASK)

    def _run_hook(
        self,
        cmd: Sequence[str],
        cwd: str | None = None,
        extra_environ: Mapping[str, str] | None = None,
    ) -> None:
        child = self.run(cmd, extra_environ, self.source)
        self.output += child.output.replace(f"{self.source}{os.sep}", "")
        if not child.ok:
            raise BuildFailure.of("the build backend", child, self.log, self.source)

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            # They are advice on the project's packaging, and the library prints nothing.
            with warnings.catch_warnings(action="ignore", category=BuildBackendWarning):
                yield
        except build.BuildBackendException as error:
            if isinstance(error.exception, BuildFailure):
                raise error.exception from None
            raise BuildFailure(str(error)) from error
        except build.BuildException as error:
            raise BuildFailure(str(error)) from error


def install(
    requirements: Iterable[str],
    destination: Sequence[str],
    folder: Path,
    constraints: Path | None,
    log: Path | None,
) -> None:
    """Install with uv, at the versions and hashes of the constraints. `folder` is scratch."""
    if not (wanted := sorted(requirements)):
        return
    command = ["pip", "install", *destination]
    if constraints:  # by a plain name, as uv splits this option's value at spaces
        shutil.copyfile(constraints, folder / "constraints.txt")
        command += ["--constraints", "constraints.txt"]
    uv(*command, "--", *wanted, cwd=folder, log=log)
