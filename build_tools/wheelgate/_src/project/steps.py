"""cibuildwheel's shell steps on the user's own machine, less what is meant for a container."""

import os
import re
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelgate._src.base.quoting import quote_for_cmd
from wheelgate._src.project.folder import read_if_there

_PACKAGE_MANAGERS = (
    *("apk", "apt", "apt-get", "brew", "choco", "dnf", "dpkg", "microdnf"),
    *("pacman", "sudo", "winget", "yum", "zypper"),
)
_MANAGERS = "|".join(_PACKAGE_MANAGERS)
_COMMAND_START = r"""(?:^|[;&|(`]|\b(?:then|else|do|if|exec|env)\s|-c\s+["'])\s*(?:\w+=\S*\s+)*"""
_CALLS_A_MANAGER = re.compile(rf"{_COMMAND_START}(?:{_MANAGERS})\s", re.MULTILINE)
# What no guard on PATH would stop.
_CHANGES_THE_SYSTEM = re.compile(
    rf"""
      {_COMMAND_START}(?:/\S*/(?:{_MANAGERS})|ldconfig|rpm|pipx)\b
    | \b(?:make|ninja)\b[^;&|\n]*\sinstall\b | \bcmake\s+--install\b
    | \|\s*(?:ba)?sh\b  # an installer from the web
    | (?:>|\b(?:cp|mv|ln|rm|mkdir|install|tar|unzip|tee|sed|chmod)\s[^;&|\n]*?(?<![\w}}.~/)]))
        \s*/(?:usr|opt|etc|lib|lib64|bin|root|host)\b
    """,
    re.MULTILINE | re.VERBOSE,
)
_COMMENT = re.compile(r"(?:^|\s)#.*")
_COMPOUND = re.compile(r"(?:^|[\s;])(?:if|for|while|case|until)\s|<<|[{(]\s|\|\|")
# Up to the next && or new line that no quote or backslash holds.
_SIMPLE_COMMAND = re.compile(
    r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<!&)&(?!&)|[^&\n])+""", re.DOTALL
)
_SCRIPT_NAME = re.compile(r"[\w./-]+\.(?:sh|bash|ps1|bat|cmd)\b")
_PLACEHOLDER = re.compile(r"""\\.|["']|(?<!\$)\{(\w+)\}""")
_CMD_PLACEHOLDER = re.compile(r'"|\{(\w+)\}')
_CALL_CMD = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1], shell=True))"


@dataclass(frozen=True)
class Step:
    """`command` is what may run here, and is empty if nothing may."""

    command: str
    left_out: tuple[str, ...] = ()


def for_this_machine(command: str, project: Path) -> Step:
    """Run the result behind `write_guards`, which stop the package managers that scripts call."""
    is_chain = not _COMPOUND.search(command)
    parts = simple_commands(command) if is_chain else [command]
    left_out = tuple(
        each
        for each in parts
        if _changes_the_system(each, project)
        or (is_chain and ";" not in each and _CALLS_A_MANAGER.search(each))
    )
    kept = [each for each in parts if each not in left_out]
    return Step(" && ".join(kept) if left_out else command, left_out)


def simple_commands(command: str) -> list[str]:
    """The links of a chain of && and new lines."""
    parts = _SIMPLE_COMMAND.findall(command)
    return [each.strip() for each in parts if _COMMENT.sub("", each).strip()]


def shell_command(command: str, places: Mapping[str, Path | str]) -> list[str]:
    """The arguments that run a step on this machine as cibuildwheel does."""
    if os.name == "nt":  # cmd does not undo the quoting that an argument would get
        return [sys.executable, "-I", "-c", _CALL_CMD, fill_places(command, places, for_cmd=True)]
    return ["/bin/sh", "-c", fill_places(command, places, for_cmd=False)]


def fill_places(command: str, places: Mapping[str, Path | str], *, for_cmd: bool) -> str:
    """Each {placeholder} stays text, for sh or for Windows' cmd."""
    quote, quotes = "", '"' if for_cmd else "\"'"

    def fill(match: re.Match[str]) -> str:
        nonlocal quote
        if match[0] in quotes and quote in ("", match[0]):
            quote = "" if quote else match[0]
        if match[1] not in places:
            return match[0]
        text = str(places[match[1]])
        if for_cmd:
            return text if quote else quote_for_cmd(text)
        plain = shlex.quote(text)
        return text if plain == text else f"{quote}{plain}{quote}"

    return (_CMD_PLACEHOLDER if for_cmd else _PLACEHOLDER).sub(fill, command)


def write_guards(folder: Path) -> Path:
    """A folder for PATH whose package managers only say that they were called."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in _PACKAGE_MANAGERS:
        guard = folder / name
        guard.write_text(f'#!/bin/sh\necho "wheelgate left out: {name} $*" >&2\n', encoding="utf-8")
        guard.chmod(0o755)
    return folder


def guarded_commands(output: str) -> list[str]:
    """What the guards stopped, from a step's output."""
    return list(dict.fromkeys(re.findall(r"^wheelgate left out: (.*)", output, re.MULTILINE)))


def script_texts(command: str, project: Path) -> list[str]:
    """Of the project's shell scripts that a command names."""
    names = _SCRIPT_NAME.findall(command)
    return [read_if_there(project / name.lstrip("/")) for name in names]


def _changes_the_system(command: str, project: Path) -> bool:
    texts = [command, *script_texts(command, project)]
    return any(_CHANGES_THE_SYSTEM.search(_COMMENT.sub("", each)) for each in texts)
