"""Run by each Python of a cross build, to pass it off as the target's. Python 3.8 or later.

All code finds the target's headers and suffixes in sysconfig. Only the project's own finds the
target in `sys.platform` and the like, since every other library has to work on this machine.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import json
import os
import platform
import sys
import sysconfig
from collections.abc import Callable, Sequence
from functools import partial
from opcode import opname
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

_ASKING = ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM")


class _Windows10(NamedTuple):
    major: int = 10
    minor: int = 0
    build: int = 19045


def disguise(file: str) -> None:
    facts = json.loads(Path(file).read_bytes())
    own_suffixes = importlib.machinery.EXTENSION_SUFFIXES
    sysconfig.get_config_vars().update(facts["config"])
    os.environ["_PYTHON_HOST_PLATFORM"] = facts["platform"]
    vars(importlib.machinery)["EXTENSION_SUFFIXES"] = facts["suffixes"]  # imports do not read it
    if headers := facts["config"].get("INCLUDEPY"):
        _move_headers(headers)
    sys.meta_path.insert(0, _Twins(facts, own_suffixes))
    if facts["readers"]:
        _tell_the_project(facts)


def _move_headers(headers: str) -> None:
    get_paths = sysconfig.get_paths

    def moved(*arguments: Any, **options: Any) -> dict[str, str]:
        return {**get_paths(*arguments, **options), "include": headers, "platinclude": headers}

    sysconfig.get_paths = moved


def _tell_the_project(facts: dict[str, Any]) -> None:
    system, machine = facts["system"], facts["machine"]
    release = facts["config"].get("MACOSX_DEPLOYMENT_TARGET", "")
    uname = platform.uname
    short_name = "win32" if system == "Windows" else system.lower()
    sys.meta_path.insert(0, _Mypyc(short_name))
    told: dict[ModuleType, dict[str, object]] = {
        sys: {"platform": short_name},
        os: {"name": "nt" if system == "Windows" else "posix"},
        platform: {
            "system": lambda: system,
            "machine": lambda: machine,
            "processor": lambda: machine,
            "uname": lambda: uname()._replace(system=system, machine=machine),
            "mac_ver": lambda: (release, ("", "", ""), machine if release else ""),
        },
    }
    if system == "Windows":
        told[sys]["getwindowsversion"] = _Windows10
    for module, values in told.items():
        members = {name: _two_faced(name, value, facts) for name, value in values.items()}
        module.__class__ = type("module", (ModuleType,), members)


def _two_faced(name: str, told: object, facts: dict[str, Any]) -> property:
    readers = tuple(facts["readers"])

    def get(module: ModuleType) -> object:
        frame = sys._getframe(1)
        file = os.path.abspath(frame.f_globals.get("__file__") or os.sep)  # noqa: PTH100 (a circle)
        # Compiled code has no frame. It asks while its caller's is at a call or an import.
        if file.startswith(readers) and opname[frame.f_code.co_code[frame.f_lasti]] in _ASKING:
            Path(facts["asked"]).touch()
            return told
        if name not in vars(module):
            raise AttributeError(name)
        return vars(module)[name]

    def put(module: ModuleType, value: object) -> None:
        vars(module)[name] = value

    return property(get, put)


class _Mypyc:
    """It compiles only the branches of the platform that it is told of."""

    def __init__(self, system: str) -> None:
        self._option = f"--platform={system}"

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        if fullname != "mypyc.build":
            return None
        spec = importlib.machinery.PathFinder.find_spec(fullname, path)
        if spec and spec.loader:
            vars(spec.loader)["exec_module"] = partial(self._load, spec.loader.exec_module)
        return spec

    def _load(self, run: Callable[[ModuleType], None], module: ModuleType) -> None:
        run(module)
        mypycify = module.mypycify

        def for_the_target(paths: Sequence[str], **options: object) -> object:
            return mypycify([self._option, *paths], **options)

        vars(module)["mypycify"] = for_the_target


class _Twins:
    """A stub generator imports what was just built. It gets the same, built for this machine."""

    def __init__(self, facts: dict[str, Any], own_suffixes: Sequence[str]) -> None:
        self._facts, self._own_suffixes = facts, own_suffixes

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        name = fullname.rpartition(".")[2]
        folders = [Path(each).absolute() for each in path or sys.path]
        built = [each for each in folders if str(each).startswith(tuple(self._facts["built_in"]))]
        if not _first(name, self._facts["suffixes"], lambda file: [it / file for it in built]):
            return None
        twin = Path(self._facts["twin"])
        if found := _first(name, self._own_suffixes, lambda file: sorted(twin.rglob(file))):
            return importlib.util.spec_from_file_location(fullname, found)
        Path(self._facts["imported"]).touch()
        raise ImportError(f"{fullname} is built for another platform", name=fullname)


def _first(name: str, suffixes: Sequence[str], places: Callable[[str], list[Path]]) -> Path | None:
    return next((it for each in suffixes for it in places(name + each) if it.is_file()), None)
