"""Compilers behind small scripts, which is the one way to add flags that every backend obeys."""

import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from wheelgate._src.base.process import find_program, run
from wheelgate._src.builders.backend import Backend
from wheelgate._src.evidence.records import Provisioned, Role
from wheelgate._src.provision.conda import Package, installed_packages


class Part:
    """Something beside the compilers that a build is given. `members` are the wheel's."""

    def building(self, backend: Backend) -> AbstractContextManager[None]:
        return nullcontext()

    def licences(self, members: Sequence[str]) -> Iterator[tuple[str, Path]]:
        """The files that the wheel must carry, by their names in its folder of licences."""
        return iter(())

    def packages(self, members: Sequence[str]) -> list[Provisioned]:
        return []


@dataclass(frozen=True)
class Toolchain:
    """The variables that select some compilers, and those compilers' versions."""

    variables: Mapping[str, str] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    config_settings: Mapping[str, Sequence[str]] = field(default_factory=dict)
    parts: Sequence[Part] = ()
    library_folder: Path | None = None  # from which the repair bundles
    system_libraries: Sequence[str] = ()  # of the target, which this machine lacks
    newest_glibc: tuple[int, int] | None = None  # a wheel that needs more has linked a stranger
    reads: Path | None = None  # where the compilers list all that they read, if they do
    variant: object = None  # what else decides the result, as JSON
    slow_start: str = ""  # why a build may be long before its first file


def provisioned(prefix: Path, role: Role) -> list[Provisioned]:
    return [described(each, role) for each in installed_packages(prefix)]


def described(package: Package, role: Role) -> Provisioned:
    return Provisioned(
        name=package.name,
        version=package.version,
        build=package.build,
        subdir=package.subdir,
        sha256=package.sha256,
        license=package.license,
        role=role,
    )


def wrap(
    commands: Mapping[str, Sequence[str]],
    folder: Path,
    variables: Mapping[str, str],
    preamble: str = "",
) -> dict[str, str]:
    """Write a script for each of CC, CXX and the like, and return the variables that name them.

    They are found through PATH, since backends split CC at spaces.
    """
    names = {variable: f"wheelgate-{variable.lower()}" for variable in commands}
    for variable, command in commands.items():
        write_script(folder / names[variable], f'{preamble}\nexec {shlex.join(command)} "$@"')
    return {
        **names,
        # setuptools would link with the interpreter's own flags, which may hold an RPATH.
        "LDSHARED": f"{names['CC']} -shared -s",
        "LDCXXSHARED": f"{names['CXX']} -shared -s",
        "PATH": path_with(folder, variables),
    }


def write_script(script: Path, text: str) -> None:
    script.parent.mkdir(parents=True, exist_ok=True)
    script.write_text(f"#!/bin/sh\n{text}\n", encoding="utf-8")
    script.chmod(0o755)


def path_with(folder: Path, variables: Mapping[str, str]) -> str:
    return os.pathsep.join([str(folder), variables.get("PATH", os.defpath)])


def prefix_map(folder: Path) -> str:
    """The flag that keeps a temporary folder's name out of __FILE__ and debug information."""
    return f"-ffile-prefix-map={folder}=."


def program_version(command: Sequence[str], path: str | None = None) -> str:
    """The first line of its --version, or nothing if there is no such program."""
    if not (program := find_program(command[0], path)):
        return ""
    answer = run([program, *command[1:], "--version"], check=False, timeout=60)
    return answer.output.strip().partition("\n")[0]
