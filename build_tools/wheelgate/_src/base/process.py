"""The one door for child processes: argument lists, a time limit, a log, secrets masked."""

import os
import re
import shutil
import signal
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from weakref import WeakSet

from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.process_tree import CREATION_FLAGS, ProcessTree
from wheelgate._src.base.quoting import command_line
from wheelgate._src.base.secrets import mask, secret_values, without_upload_credentials
from wheelgate._src.base.transcript import Transcript, record

Arguments = Sequence[str | Path]
Environment = Mapping[str, str | None]

_DEFAULT_SECONDS = 3600
_POLL_SECONDS = 0.2
# On Windows, Python's output is otherwise in a code page that lacks most characters.
_USUAL_VARIABLES = {"PYTHONIOENCODING": "utf-8"} if os.name == "nt" else {}
_EXCEPTIONS = range(0x8000_0000, 0xF000_0000)  # above them is exit(-1) and the like
_TRACEBACK = re.compile(
    r"^(.*?)(?:Exception Group )?Traceback \(most recent call last\):.*\n?(?:\1 .*\n)*",
    re.MULTILINE,
)

_children: dict[subprocess.Popen[bytes], ProcessTree] = {}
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
    def crashed(self) -> bool:
        """Whether it died of a signal, or on Windows of an exception."""
        return self.timed_out_after is None and (
            self.returncode < 0 or self.returncode in _EXCEPTIONS
        )

    @property
    def ending(self) -> str:
        """How it ended, as the rest of a sentence about it."""
        if self.timed_out_after is not None:
            return f"was still running at the time limit of {self.timed_out_after:g} s"
        if self.returncode < 0:
            with suppress(ValueError):  # real-time signals have no name
                return f"was killed by {signal.Signals(-self.returncode).name}"
        if self.returncode in _EXCEPTIONS:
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
    credentials: Environment | None = None,
    timeout: float = _DEFAULT_SECONDS,
    log: Path | None = None,
    secrets: Iterable[str] = (),
    check: bool = True,
    split_stderr: bool = False,
    umask: int = -1,
) -> Completed:
    """Run a program to its end, then stop whatever it left running.

    `env` changes the inherited environment; None removes a variable. Upload credentials are then
    taken out, so a child gets only those in `credentials`. The command and its output are appended
    to `log` as they come. With `check`, a failure raises ToolError with the output's last lines.
    """
    environment = _environment(env, credentials)
    hidden = [*secrets, *secret_values(os.environ), *secret_values(environment)]
    command = mask(command_line(map(str, arguments)), hidden)
    record(log, f"$ {command}")
    # Files, not pipes: a grandchild that keeps a pipe open would outlast the time limit.
    with tempfile.TemporaryDirectory(prefix="wheelgate-", ignore_cleanup_errors=True) as scratch:
        output, errors = (Transcript(Path(scratch, name), log, hidden) for name in ("out", "err"))
        try:
            with (
                output.file.open("ab") as stdout,
                (errors if split_stderr else output).file.open("ab") as stderr,
                _child(arguments, cwd, environment, stdout, stderr, umask) as child,
            ):
                ended = _follow(child, [output, errors] if log else [], timeout)
            if child in _interrupted:  # its death says nothing about what it ran
                raise KeyboardInterrupt
        finally:
            output.catch_up(to_the_end=True)
            errors.catch_up(to_the_end=True)
    timed_out_after = None if ended else timeout
    completed = Completed(command, child.returncode, output.text, errors.text, timed_out_after)
    record(log, f"[{completed.ending}]\n\n")
    if check and not completed.ok:
        lines = [f"`{command}` {completed.ending}", completed.tail()]
        raise ToolError("\n".join(filter(None, [*lines, f"Full log: {log}" if log else ""])))
    return completed


@contextmanager
def in_background(arguments: Arguments) -> Iterator[str]:
    """Run a server during the block, which gets the line that it prints once it is ready.

    Its standard input ends when this process does, however that comes about.
    """
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile() as stderr,
        _child(arguments, None, _environment(None, None), pipe, stderr, stdin=pipe) as child,
    ):
        assert child.stdout
        if not (line := child.stdout.readline()):
            stderr.seek(0)
            said = mask(stderr.read().decode(errors="replace"))
            ended = Completed(command_line(map(str, arguments)), child.wait(), said)
            raise ToolError(f"`{ended.command}` {ended.ending}\n{ended.tail()}")
        yield line.decode().strip()


def stop_children() -> None:
    """Stop the children of every thread, as an interrupt reaches only the main one."""
    for child, tree in _children.copy().items():
        _interrupted.add(child)
        tree.stop()


def find_program(name: str, path: str | None = None) -> str | None:
    """Look on PATH, then among the scripts installed beside wheelgate."""
    return shutil.which(name, path=path) or shutil.which(name, path=sysconfig.get_path("scripts"))


def without_tracebacks(text: str) -> str:
    """Only each traceback's last line stays, whatever margin another tool has given it."""
    return _TRACEBACK.sub("", text)


def _follow(
    child: subprocess.Popen[bytes], transcripts: Sequence[Transcript], seconds: float
) -> bool:
    """Whether it ended in time."""
    deadline = time.monotonic() + seconds
    while (remaining := deadline - time.monotonic()) > 0:
        with suppress(subprocess.TimeoutExpired):
            child.wait(min(remaining, _POLL_SECONDS))
            return True
        for each in transcripts:
            each.catch_up()
    return False


@contextmanager
def _child(
    arguments: Arguments,
    cwd: Path | None,
    environment: dict[str, str],
    stdout: IO[bytes] | int,
    stderr: IO[bytes],
    umask: int = -1,
    stdin: int = subprocess.DEVNULL,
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
            stdin=stdin,
            stdout=stdout,
            stderr=stderr,
            start_new_session=True,
            creationflags=CREATION_FLAGS,
            umask=umask,
        )
    except OSError as error:
        raise ToolError(f"Cannot start `{name}`: {error.strerror}.") from error
    tree = _children[child] = ProcessTree(child.pid)
    with child:
        try:
            yield child
        finally:
            tree.stop()
            child.wait()
            del _children[child]


def _environment(changes: Environment | None, credentials: Environment | None) -> dict[str, str]:
    def changed(variables: Mapping[str, str], changes: Environment | None) -> dict[str, str]:
        merged = {**variables, **(changes or {})}
        return {name: value for name, value in merged.items() if value is not None}

    inherited = {**_USUAL_VARIABLES, **os.environ}
    return changed(without_upload_credentials(changed(inherited, changes)), credentials)
