"""The CPythons that wheels can run under: those found here, and those that the user names."""

import json
import os
import platform
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import packaging
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag, compatible_tags, cpython_tags, platform_tags

from wheelgate._src.base.cache import cache_folder
from wheelgate._src.base.errors import InputError, ToolError
from wheelgate._src.base.parallel import parallel_map
from wheelgate._src.base.process import find_program, run
from wheelgate._src.base.tools import uv

_DESCRIBE = Path(__file__).with_name("describe.py")
_DESCRIBE_SECONDS = 120
_OLDEST = (3, 8)  # uv's limit
_OLDEST_LAUNCHED = (3, 11)  # the first to honour __PYVENV_LAUNCHER__ on Linux


@dataclass(frozen=True)
class Interpreter:
    """`launcher` is the whole command, where an emulator or a loader has to start `executable`."""

    executable: Path
    version: tuple[int, int, int]
    abi: str
    platforms: tuple[str, ...]  # the tags that it takes, the best first
    launcher: tuple[str, ...] = ()
    has_headers: bool = False
    emulator: str | None = None  # such as "qemu"; None where the wheel runs natively
    through: str = ""  # the launcher, in a few words

    @property
    def label(self) -> str:
        """Such as "CPython 3.12.1"; receipts are keyed by it, so it holds no folder."""
        name = f"CPython {'.'.join(map(str, self.version))}{'t' * self.abi.endswith('t')}"
        return f"{name} ({self.through})" if self.through else name

    @property
    def platform(self) -> str:
        return self.platforms[0]

    @cached_property
    def _tags(self) -> frozenset[Tag]:
        python = self.version[:2]
        own = cpython_tags(python, [self.abi], self.platforms)
        return frozenset([*own, *compatible_tags(python, self.abi.rstrip("t"), self.platforms)])

    def takes(self, tags: frozenset[Tag], requires_python: SpecifierSet) -> bool:
        """Whether a file installs here. An sdist has no tags."""
        fits = not tags or not self._tags.isdisjoint(tags)
        return fits and ".".join(map(str, self.version)) in requires_python


def find_interpreters() -> list[Interpreter]:
    """One for each ABI and platform on this machine, the running one first."""
    found: dict[tuple[str, str], Interpreter] = {}
    for each in every_interpreter():
        found.setdefault((each.abi, each.platform), each)
    return list(found.values())


def every_interpreter() -> list[Interpreter]:
    paths = dict.fromkeys(path.resolve() for path in _candidates() if path.is_file())
    return list(filter(None, parallel_map(_describe_quietly, paths)))


def provisioned_folder() -> Path:
    return cache_folder() / "pythons"


def describe_interpreter(command: Sequence[str]) -> Interpreter:
    """Ask the CPython that this command starts what it is."""
    words = [
        str(Path(each).absolute()) if os.sep in each and Path(each).exists() else each
        for each in command
    ]
    if not words:
        raise InputError("An interpreter's command is empty. Name a CPython.")
    question = [*words, "-I", "-B", str(_DESCRIBE), packaging.__file__]
    ended = run(question, timeout=_DESCRIBE_SECONDS, split_stderr=True, check=False)
    try:
        facts = json.loads(ended.output)
        version = tuple(facts["version"])
    except (ValueError, LookupError, TypeError):
        cause = f"`{shlex.join(command)}` does not start a Python 3: it {ended.ending}"
        raise InputError(f"{cause}\n{ended.tail(3)}".strip()) from None
    program = Path(find_program(words[0]) or words[0])
    is_direct = len(words) == 1 and program.samefile(facts["executable"])
    if facts["implementation"] != "cpython" or version < _OLDEST:
        raise InputError(f"`{shlex.join(command)}` is not CPython 3.8 or later.")
    is_qemu = program.name.startswith("qemu-")
    if not (is_direct or is_qemu) and (version < _OLDEST_LAUNCHED or sys.platform == "win32"):
        raise InputError(
            f"`{shlex.join(command)}` starts Python through another program, which needs CPython "
            f"3.11 or later, and not Windows. Name {facts['executable']} itself."
        )
    abi = f"cp{version[0]}{version[1]}{'t' * facts['free_threaded']}"
    launcher = () if is_direct else (str(program), *words[1:])
    executable, cpu = Path(facts["executable"]), facts["cpu"][0]
    through = shlex.join(Path(word).name for word in launcher if Path(word) != executable)
    is_foreign = cpu != platform.machine() and sys.platform != "win32"
    emulator = "qemu" if "qemu" in through else "another emulator" if is_foreign else None
    return Interpreter(
        executable,
        version,
        abi,
        _platforms(facts),
        launcher,
        facts["has_headers"],
        emulator,
        through,
    )


def _describe_quietly(path: Path) -> Interpreter | None:
    with suppress(InputError, ToolError):
        found = describe_interpreter([str(path)])
        return None if found.launcher else found
    return None


def _candidates() -> Iterator[Path]:
    yield Path(sys.executable)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    # uv knows PATH, its own Pythons and the Windows registry. pyenv's shims are slow to ask.
    path = os.pathsep.join(each for each in os.get_exec_path() if Path(each) != pyenv / "shims")
    arguments = ["python", "list", "--only-installed", "--offline", "--output-format", "json"]
    listed = uv(*arguments, env={"PATH": path}, split_stderr=True, check=False)
    yield from (Path(each["path"]) for each in json.loads(listed.output if listed.ok else "[]"))
    yield from sorted(pyenv.glob("versions/3.*/bin/python"))
    yield from sorted(Path("/opt/python").glob("cp3*/bin/python"))  # the manylinux images
    if tool_cache := os.environ.get("RUNNER_TOOL_CACHE"):  # GitHub's runners
        for pattern in ("bin/python", "python.exe"):
            yield from sorted(Path(tool_cache).glob(f"Python/3.*/*/{pattern}"))
    for pattern in ("cp3*/bin/python", "cp3*/python.exe"):
        yield from sorted(provisioned_folder().glob(pattern))


def _platforms(facts: dict[str, Any]) -> tuple[str, ...]:
    """One that is too old to tell takes what this one does, if it is for the same CPU."""
    is_alike = facts["cpu"] == [platform.machine(), sys.maxsize]
    own = facts["platform"].replace("-", "_").replace(".", "_")
    tags = facts["platforms"] or (platform_tags() if is_alike else [own])
    return tuple(sorted(tags, key=lambda tag: tag.startswith("linux_")))
