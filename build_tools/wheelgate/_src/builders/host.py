"""The host builder: this machine's compilers and libraries, for its own platform."""

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelgate._src.base.process import find_program
from wheelgate._src.builders import local
from wheelgate._src.builders.job import Built, Job
from wheelgate._src.builders.toolchain import Toolchain, prefix_map, program_version, wrap
from wheelgate._src.project.selection import running_target
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.targets import Target

omissions = local.omissions


def refusal(settings: Settings, target: Target) -> str | None:
    is_own = target.implementation == "cp" and target.platform == running_target().platform
    return None if is_own else "it builds only for CPython on this machine's platform"


def obstacle(settings: Settings, targets: Sequence[Target]) -> str | None:
    if sys.platform == "linux" and not find_program(_compilers(os.environ)["CC"][0]):
        return "this machine has no C compiler"
    return None


def gather(settings: Settings, targets: Sequence[Target]) -> None:
    pass


def build(sdist: Path, targets: Sequence[Target], job: Job) -> list[Built]:
    return local.build_each(
        targets, lambda it: local.build_wheel("host", _toolchain, sdist, it, job)
    )


def _toolchain(
    target: Target, source: Path, folder: Path, variables: Mapping[str, str]
) -> Toolchain:
    if sys.platform != "linux":
        return Toolchain()
    commands = _compilers(variables)
    versions = {name.lower(): program_version(command) for name, command in commands.items()}
    scripts = {name: [*command, prefix_map(folder)] for name, command in commands.items()}
    return Toolchain(wrap(scripts, folder / "bin", variables), versions)


def _compilers(variables: Mapping[str, str]) -> dict[str, list[str]]:
    usual = {"CC": "cc", "CXX": "c++"}
    return {name: shlex.split(variables.get(name, "")) or [usual[name]] for name in usual}
