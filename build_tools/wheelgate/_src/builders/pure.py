"""The pure builder: the backend with no compiler. It also finds out whether one is needed."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from wheelgate._src.base.progress import progress
from wheelgate._src.builders.failure import BuildFailure
from wheelgate._src.builders.job import Built, Job, is_pure
from wheelgate._src.builders.local import has_steps, prepare
from wheelgate._src.builders.toolchain import Toolchain, path_with, write_script
from wheelgate._src.project.folder import looks_native
from wheelgate._src.project.settings import Settings, tool_table
from wheelgate._src.project.targets import Target

_COMPILERS = ("c++", "cargo", "cc", "clang", "clang++", "g++", "gcc", "gfortran", "go", "rustc")


class NotPure(BuildFailure):
    """The project has something to compile."""


def refusal(settings: Settings, target: Target) -> str | None:
    return None


def obstacle(settings: Settings, targets: Sequence[Target]) -> str | None:
    return None


def omissions(settings: Settings, targets: Sequence[Target]) -> list[str]:
    return []


def gather(settings: Settings, targets: Sequence[Target]) -> None:
    pass


def build(sdist: Path, targets: Sequence[Target], job: Job) -> list[Built]:
    """An optional extension is left out."""
    mark = job.new_folder() / "asked"
    built = _build(sdist, targets[0], replace(job, plain=True), mark)
    if mark.exists():
        job.note("The backend asked for a compiler, and fell back to pure Python without one.")
    return [built]


def try_pure(sdist: Path, source: Path, target: Target, job: Job) -> list[Built]:
    """Nothing if the project is native, even if it could do without its extension."""
    if has_steps(source, [target]):  # they may add what a wheel would lack in silence
        return []
    mark = job.new_folder() / "asked"
    try:
        built = _build(sdist, target, job, mark)
    except NotPure:
        return []
    except BuildFailure:
        # It may lack what only another builder prepares, and that one reports a true fault too.
        if looks_native(source) or tool_table(source, "cibuildwheel") is not None:
            return []
        raise
    return [] if mark.exists() else [built]


def _build(sdist: Path, target: Target, job: Job, mark: Path) -> Built:
    def no_compilers(
        _: Target, source: Path, folder: Path, variables: Mapping[str, str]
    ) -> Toolchain:
        if os.name == "nt":  # its compiler is not found through PATH, so the tag alone decides
            return Toolchain()
        for name in _COMPILERS:
            write_script(folder / "bin" / name, f": > {shlex.quote(str(mark))}; exit 1")
        return Toolchain({"CC": "cc", "CXX": "c++", "PATH": path_with(folder / "bin", variables)})

    progress("building the wheel, with no compiler")
    advice = "so the project is not pure Python. Pass --builder auto."
    try:
        prepared = prepare(sdist, target, no_compilers, job, is_trial=True)
        wheel = prepared.backend.build("wheel")
    except BuildFailure as failure:
        if mark.exists():
            raise NotPure(f"The backend needs a compiler, {advice}") from failure
        raise
    if not is_pure(wheel):
        raise NotPure(f"{wheel.name} is for one platform, {advice}")
    return Built(wheel, "pure", prepared.tools)
