"""The CPythons that wheels can run under: those found here, and those that the user names."""

import json
import os
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.tags import Tag, compatible_tags, cpython_tags, mac_platforms
from uv import find_uv_bin

from wheelgate._src.base.errors import InputError, ToolError
from wheelgate._src.base.parallel import parallel_map
from wheelgate._src.base.process import find_program, run
from wheelgate._src.project.platforms import LEGACY_GLIBC

_DESCRIBE = Path(__file__).with_name("describe.py")
_DESCRIBE_SECONDS = 120
_OLDEST = (3, 8)  # uv's limit
_OLDEST_LAUNCHED = (3, 11)  # the first to honour __PYVENV_LAUNCHER__ on Linux
_32_BIT_CPUS = {"x86_64": "i686", "aarch64": "armv7l"}


@dataclass(frozen=True)
class Interpreter:
    """`launcher` is the whole command, where an emulator or a loader has to start `executable`."""

    executable: Path
    version: tuple[int, int, int]
    abi: str
    platforms: tuple[str, ...]  # the tags that it takes, the best first
    launcher: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        """Such as "CPython 3.12.1"; receipts are keyed by it, so it holds no folder."""
        name = f"CPython {'.'.join(map(str, self.version))}{'t' * self.abi.endswith('t')}"
        words = [Path(word).name for word in self.launcher if Path(word) != self.executable]
        return f"{name} ({shlex.join(words)})" if words else name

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
    paths = dict.fromkeys(path.resolve() for path in _candidates() if path.is_file())
    found: dict[tuple[str, str], Interpreter] = {}
    for each in filter(None, parallel_map(_describe_quietly, paths)):
        found.setdefault((each.abi, each.platform), each)
    return list(found.values())


def describe_interpreter(command: Sequence[str]) -> Interpreter:
    """Ask the CPython that this command starts what it is."""
    words = [
        str(Path(each).absolute()) if os.sep in each and Path(each).exists() else each
        for each in command
    ]
    if not words:
        raise InputError("An interpreter's command is empty. Name a CPython.")
    ended = run(
        [*words, "-I", _DESCRIBE], timeout=_DESCRIBE_SECONDS, split_stderr=True, check=False
    )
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
    if not is_direct and (version < _OLDEST_LAUNCHED or sys.platform == "win32"):
        raise InputError(
            f"`{shlex.join(command)}` starts Python through another program, which needs CPython "
            f"3.11 or later, and not Windows. Name {facts['executable']} itself."
        )
    abi = f"cp{version[0]}{version[1]}{'t' * facts['free_threaded']}"
    launcher = () if is_direct else (str(program), *words[1:])
    return Interpreter(Path(facts["executable"]), version, abi, tuple(_platforms(facts)), launcher)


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
    listed = run([find_uv_bin(), *arguments], env={"PATH": path}, split_stderr=True, check=False)
    yield from (Path(each["path"]) for each in json.loads(listed.output if listed.ok else "[]"))
    yield from sorted(pyenv.glob("versions/3.*/bin/python"))
    yield from sorted(Path("/opt/python").glob("cp3*/bin/python"))  # the manylinux images
    if tool_cache := os.environ.get("RUNNER_TOOL_CACHE"):  # GitHub's runners
        for pattern in ("bin/python", "python.exe"):
            yield from sorted(Path(tool_cache).glob(f"Python/3.*/*/{pattern}"))


def _platforms(facts: dict[str, Any]) -> Iterator[str]:
    cpu = facts["machine"]
    if facts["macos"]:
        major, minor = map(int, facts["macos"].split(".")[:2])
        yield from mac_platforms((major, minor), cpu)
    elif not facts["platform"].startswith("linux"):
        yield facts["platform"].replace("-", "_").replace(".", "_")
    else:
        cpu = _32_BIT_CPUS.get(cpu, cpu) if facts["is_32_bit"] else cpu
        if facts["glibc"]:
            newest = int(facts["glibc"].split(".")[1])
            yield from (f"manylinux_2_{minor}_{cpu}" for minor in range(newest, 4, -1))
            yield from (
                f"{name}_{cpu}" for name, glibc in LEGACY_GLIBC.items() if glibc <= (2, newest)
            )
        else:  # musl does not tell a program its version; 1.2 dates from 2020
            yield from (f"musllinux_1_{minor}_{cpu}" for minor in (2, 1))
        yield f"linux_{cpu}"
