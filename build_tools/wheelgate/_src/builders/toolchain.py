"""Compilers behind small scripts, which is the one way to add flags that every backend obeys."""

import os
import shlex
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelgate._src.base.process import find_program, run


@dataclass(frozen=True)
class Toolchain:
    """The variables that select some compilers, and those compilers' versions."""

    variables: Mapping[str, str]
    versions: Mapping[str, str]


def host_toolchain(folder: Path, variables: Mapping[str, str]) -> Toolchain:
    """The machine's compilers, or those that CC and CXX name."""
    if sys.platform != "linux":
        return Toolchain({}, {})
    commands = {
        name: shlex.split(variables.get(name) or usual)
        for name, usual in [("CC", "cc"), ("CXX", "c++")]
    }
    versions = {name.lower(): program_version(command) for name, command in commands.items()}
    scripts = {name: [*command, prefix_map(folder)] for name, command in commands.items()}
    return Toolchain(wrap(scripts, folder / "bin", variables), versions)


def wrap(
    commands: Mapping[str, Sequence[str]], folder: Path, variables: Mapping[str, str]
) -> dict[str, str]:
    """Write a script for each of CC, CXX and the like, and return the variables that name them.

    They are found through PATH, since backends split CC at spaces.
    """
    folder.mkdir(parents=True, exist_ok=True)
    names = {variable: f"wheelgate-{variable.lower()}" for variable in commands}
    for variable, command in commands.items():
        script = folder / names[variable]
        script.write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n', encoding="utf-8")
        script.chmod(0o755)
    return {
        **names,
        # setuptools would link with the interpreter's own flags, which may hold an RPATH.
        "LDSHARED": f"{names['CC']} -shared -s",
        "LDCXXSHARED": f"{names['CXX']} -shared -s",
        "PATH": os.pathsep.join([str(folder), variables.get("PATH", os.defpath)]),
    }


def prefix_map(folder: Path) -> str:
    """The flag that keeps a temporary folder's name out of __FILE__ and debug information."""
    return f"-ffile-prefix-map={folder}=."


def program_version(command: Sequence[str], path: str | None = None) -> str:
    """The first line of its --version, or nothing if there is no such program."""
    if not (program := find_program(command[0], path)):
        return ""
    answer = run([program, *command[1:], "--version"], check=False, timeout=60)
    return answer.output.strip().partition("\n")[0]


def with_own_scripts(path: str) -> str:
    """A PATH that also reaches the programs installed beside wheelgate, such as patchelf."""
    return os.pathsep.join([sysconfig.get_path("scripts"), path])
