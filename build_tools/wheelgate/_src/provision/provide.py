"""A CPython that fits a target or a Requires-Python: found here, or else fetched."""

import os
import re
import runpy
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from packaging.specifiers import SpecifierSet

from wheelgate._src.base.errors import InputError, ToolError
from wheelgate._src.base.output import write_atomically
from wheelgate._src.base.wording import dotted
from wheelgate._src.project.selection import default_target
from wheelgate._src.project.targets import Target
from wheelgate._src.provision.conda import fill_prefix, provide_packages
from wheelgate._src.provision.interpreters import (
    Interpreter,
    describe_interpreter,
    every_interpreter,
    provisioned_folder,
)

_NEWEST_MICRO = 40
_GCC_ONLY = "-flto|-ffat-lto|-fuse-linker-plugin|-march=|-mtune="


def provide_interpreter(
    target: Target | None = None, requires_python: str = "", *, headers: bool = False
) -> Interpreter:
    """A CPython for this machine, of the target's version, whatever the target's platform.

    With no target, the version is that of the default target for `requires_python`.
    """
    target = target or default_target(requires_python)
    allowed = SpecifierSet(requires_python)
    abi = target.identifier.partition("-")[0]
    for each in _on_this_machine():
        fits = each.abi == abi and dotted(each.version) in allowed
        if fits and (each.has_headers or not headers):
            return each
    prefix = _fetch(abi, target, allowed)
    return describe_interpreter([str(prefix / ("python.exe" if os.name == "nt" else "bin/python"))])


def provide_target_python(target: Target, *, runnable: bool = True) -> Path:
    """The prefix of the target's own CPython. To build against, it needs no other package."""
    abi = target.identifier.partition("-")[0]
    specs = [f"python {dotted(target.python)}.*", f"python_abi * *_{abi}"]
    only = ["*"] if runnable else ["python"]
    return provide_packages(_name(target), specs, target.platform, only=only)


def _fetch(abi: str, target: Target, allowed: SpecifierSet) -> Path:
    minor = dotted(target.python)
    releases = [f"{minor}.{micro}" for micro in range(_NEWEST_MICRO)]
    fitting = list(allowed.filter(releases))
    if not fitting:
        raise InputError(f"{target} is outside the project's requires-python, {allowed}.")
    oldest, newest = fitting[0], fitting[-1]
    prefix = provisioned_folder() / (abi if fitting == releases else f"{abi}-{oldest}-{newest}")
    specs = [f"python >={oldest},<={newest}", f"python_abi * *_{abi}"]
    try:
        fill_prefix(prefix, _name(target), specs, finish=_drop_conda_flags)
    except ToolError as error:
        raise ToolError(f"{error}\nInstall it yourself, and put it on PATH.") from error
    return prefix


def _name(target: Target) -> str:
    return f"CPython {dotted(target.python)}{'t' * target.free_threaded}"


def _drop_conda_flags(folder: Path, prefix: Path) -> None:
    """They suit only conda's compiler and libraries, and break at a space in the path."""
    with_path = rf"(?:-isystem |-B |-[IL]|-Wl,[\w-]+,){re.escape(str(prefix))}"
    flag = re.compile(rf"(?<!\S)(?:{with_path}|{_GCC_ONLY})\S*")
    for file in {each.resolve() for each in folder.glob("lib/python3*/_sysconfigdata_*.py")}:
        variables = runpy.run_path(str(file))["build_time_vars"]
        plain = {
            name: flag.sub("", value) if isinstance(value, str) else value
            for name, value in variables.items()
        }
        write_atomically(file, f"build_time_vars = {plain!r}\n".encode())


def _on_this_machine() -> Iterator[Interpreter]:
    """The running one mostly fits, and then there is no search."""
    yield _running()
    yield from (each for each in every_interpreter() if each.platform == _running().platform)


@cache
def _running() -> Interpreter:
    return describe_interpreter([sys.executable])
