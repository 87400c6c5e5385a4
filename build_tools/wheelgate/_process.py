"""The one door for child processes: argument lists, a time limit, a log, secrets masked."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from weakref import WeakSet

from wheelgate._errors import ToolError

Arguments = Sequence[str | Path]
Environment = Mapping[str, str | None]

_DEFAULT_SECONDS = 3600
_MASK = "***"
_SECRET_VARIABLE = re.compile("PASSWORD|TOKEN|SECRET", re.IGNORECASE)
# Shorter values are flags such as TOKENIZERS_PARALLELISM=false; masking them would garble logs.
_SHORTEST_SECRET = 8
_SECRET_TEXT = re.compile(r"(?<=://)[^/\s@]+(?=@)|pypi-Ag[\w-]{30,}")
_TRACEBACK = re.compile(
    r"^(.*?)(?:Exception Group )?Traceback \(most recent call last\):.*\n?(?:\1 .*\n)*",
    re.MULTILINE,
)

_children: set[subprocess.Popen[bytes]] = set()
_interrupted: WeakSet[subprocess.Popen[bytes]] = WeakSet()


@dataclass(frozen=True)
class Completed:
    """A child that has ended. Every text here is already masked."""

    command: str
    returncode: int
    output: str
    stderr: str = ""  # only when kept apart from `output`
    timed_out_after: float | None = None

    @property
    def ok(self) -> bool:
        return self.returncode == 0 and self.timed_out_after is None

    @property
    def ending(self) -> str:
        """How it ended, as the rest of a sentence about it."""
        if self.timed_out_after is not None:
            return f"was still running at the time limit of {self.timed_out_after:g} s"
        if self.returncode < 0:
            with suppress(ValueError):  # real-time signals have no name
                return f"was killed by {signal.Signals(-self.returncode).name}"
        if self.returncode > 255:  # Windows reports a crash as an NTSTATUS code
            return f"crashed with status {self.returncode:#x}"
        return f"exited with {self.returncode}"

    def tail(self, count: int = 12) -> str:
        """The last lines that it printed, without the frames of Python tracebacks."""
        text = without_tracebacks(self.output + self.stderr)
        return "\n".join([line.rstrip() for line in text.splitlines() if line.strip()][-count:])


def run(
    arguments: Arguments,
    *,
    cwd: Path | None = None,
    env: Environment | None = None,
    timeout: float = _DEFAULT_SECONDS,
    log: Path | None = None,
    secrets: Iterable[str] = (),
    check: bool = True,
    split_stderr: bool = False,
    umask: int = -1,
) -> Completed:
    """Run a program to its end, then stop whatever it left running.

    `env` changes the inherited environment; None removes a variable. The command and its output
    are appended to `log`. With `check`, a failure raises ToolError with the output's last lines.
    """
    environment = _environment(env)
    hidden = [*secrets, *_secret_values(environment)]
    timed_out_after = None
    # Files, not pipes: a grandchild that keeps a pipe open would outlast the time limit.
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        errors = stderr if split_stderr else stdout
        with _child(arguments, cwd, environment, stdout, errors, umask) as child:
            try:
                child.wait(timeout)
            except subprocess.TimeoutExpired:
                timed_out_after = timeout
        if child in _interrupted:  # its death says nothing about what it ran
            raise KeyboardInterrupt
        completed = Completed(
            mask(shlex.join(map(str, arguments)), hidden),
            child.returncode,
            mask(_text(stdout), hidden),
            mask(_text(stderr), hidden),
            timed_out_after,
        )
    if log:
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("a", encoding="utf-8", errors="backslashreplace") as stream:
            stream.write(f"$ {completed.command}\n{completed.output}{completed.stderr}")
            stream.write(f"[{completed.ending}]\n\n")
    if check and not completed.ok:
        lines = [f"`{completed.command}` {completed.ending}", completed.tail()]
        raise ToolError("\n".join(filter(None, [*lines, f"Full log: {log}" if log else ""])))
    return completed


def stop_children() -> None:
    """Stop the children of every thread, as an interrupt reaches only the main one."""
    for child in _children.copy():
        _interrupted.add(child)
        _stop(child)


def find_program(name: str, path: str | None = None) -> str | None:
    """Look on PATH, then among the scripts installed beside wheelgate."""
    return shutil.which(name, path=path) or shutil.which(name, path=sysconfig.get_path("scripts"))


def mask(text: str, secrets: Iterable[str] = ()) -> str:
    """The text without these secrets, credentials in URLs and PyPI tokens."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        text = text.replace(secret, _MASK)
    return _SECRET_TEXT.sub(_MASK, text)


def without_tracebacks(text: str) -> str:
    """Only each traceback's last line stays, whatever margin another tool has given it."""
    return _TRACEBACK.sub("", text)


@contextmanager
def _child(
    arguments: Arguments,
    cwd: Path | None,
    environment: dict[str, str],
    stdout: IO[bytes],
    stderr: IO[bytes],
    umask: int,
) -> Iterator[subprocess.Popen[bytes]]:
    name, *rest = map(str, arguments)
    program = name if Path(name).name != name else find_program(name, environment.get("PATH"))
    if program is None:
        raise ToolError(f"There is no program `{name}`. Install it, or add its folder to PATH.")
    try:
        child = subprocess.Popen(
            [program, *rest],
            cwd=cwd,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
            umask=umask,
        )
    except OSError as error:
        raise ToolError(f"Cannot start `{name}`: {error.strerror}.") from error
    _children.add(child)
    try:
        yield child
    finally:
        _stop(child)
        child.wait()
        _children.discard(child)


def _stop(child: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        child.kill()
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)


def _environment(changes: Environment | None) -> dict[str, str]:
    merged = {**os.environ, **(changes or {})}
    return {name: value for name, value in merged.items() if value is not None}


def _secret_values(environment: Mapping[str, str]) -> Iterator[str]:
    for name, value in environment.items():
        if _SECRET_VARIABLE.search(name) and len(value) >= _SHORTEST_SECRET:
            yield value


def _text(stream: IO[bytes]) -> str:
    stream.seek(0)
    return stream.read().decode(errors="replace").replace("\r\n", "\n")
