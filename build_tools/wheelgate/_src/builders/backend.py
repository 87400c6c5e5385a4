"""A project's build backend, called through `build` in an environment that uv makes."""

import json
import os
import shutil
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import build
from pyproject_hooks import BuildBackendWarning
from uv import find_uv_bin

from wheelgate._src.base.process import run
from wheelgate._src.builders.job import UMASK, BuildFailure, source_date_epoch
from wheelgate._src.project.cibuildwheel import ConfigSettings


class Backend:
    """Ready to build one kind of file. `versions` are those of its build requirements."""

    def __init__(
        self,
        source: Path,
        kind: Literal["sdist", "wheel"],
        *,
        python: Path,
        folder: Path,
        log: Path,
        constraints: Path | None,
        variables: Mapping[str, str] | None = None,
        config_settings: ConfigSettings | None = None,
    ) -> None:
        self._source, self._kind, self._folder, self._log = source, kind, folder, log
        self._config_settings = config_settings
        scripts = folder / "env" / ("Scripts" if os.name == "nt" else "bin")
        own_python = str(scripts / ("python.exe" if os.name == "nt" else "python"))
        (folder / "tmp").mkdir()
        given = {**os.environ, **(variables or {})}
        self._variables: dict[str, str | None] = {
            **given,
            "PATH": os.pathsep.join([str(scripts), given.get("PATH", os.defpath)]),
            "VIRTUAL_ENV": str(scripts.parent),
            "PYTHONPATH": None,
            "PYTHONHASHSEED": "0",
            "SOURCE_DATE_EPOCH": str(source_date_epoch()),
            "TMPDIR": str(folder / "tmp"),
        }
        run([find_uv_bin(), "venv", "--python", python, "env"], cwd=folder, log=log)
        into_env = ["--python", own_python]
        with self._failures():
            self._builder = build.ProjectBuilder(source, own_python, self._run_hook)
            install(self._builder.build_system_requires, into_env, folder, constraints, log)
            further = self._builder.get_requires_for_build(kind, config_settings)
            install(further, into_env, folder, constraints, log)
        listing = run([find_uv_bin(), "pip", "list", "--format=json", *into_env], split_stderr=True)
        self.versions = {each["name"]: each["version"] for each in json.loads(listing.output)}

    def build(self) -> Path:
        with self._failures():
            return Path(
                self._builder.build(self._kind, self._folder / "out", self._config_settings)
            )

    def _run_hook(
        self,
        cmd: Sequence[str],
        cwd: str | None = None,
        extra_environ: Mapping[str, str] | None = None,
    ) -> None:
        variables = {**self._variables, **(extra_environ or {})}
        child = run(cmd, cwd=self._source, env=variables, log=self._log, check=False, umask=UMASK)
        if not child.ok:
            raise BuildFailure.of("the build backend", child, self._log, self._source)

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
    command = [find_uv_bin(), "pip", "install", *destination]
    if constraints:  # by a plain name, as uv splits this option's value at spaces
        shutil.copyfile(constraints, folder / "constraints.txt")
        command += ["--constraints", "constraints.txt"]
    run([*command, "--", *wanted], cwd=folder, log=log)
