"""What the builders share: their input, their output and the way they fail."""

import os
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from wheelgate._src.base.errors import InputError
from wheelgate._src.base.process import Completed

# Backends, compilers and auditwheel write file modes into archives.
UMASK = 0o022
# Not the commit's time: a copy without git, or a commit that touches no source, changes no byte.
_DEFAULT_EPOCH = 1577836800
_ERROR_LINE = re.compile(r"\berror( \w+)?: |^CMake Error.*\n.*|^\w+Error: ", re.MULTILINE)
_ERROR_LINES_SHOWN = 6


@dataclass(frozen=True, kw_only=True)
class Job:
    """One run of the build stage. Everything under `scratch` goes when it ends."""

    scratch: Path
    logs: Path
    constraints: Path | None
    reuse: bool

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def new_log(self, name: str) -> Path:
        log = self.logs / f"build-{name}.log"
        log.unlink(missing_ok=True)
        return log


@dataclass(frozen=True)
class Built:
    """A file, and what made it."""

    path: Path
    builder: str
    tools: Mapping[str, str]
    reused: bool = False


class BuildFailure(Exception):
    """The project does not build. That is a refusal, where a missing tool is an error."""

    @classmethod
    def of(
        cls, what: str, child: Completed, log: Path, source: Path | None = None
    ) -> "BuildFailure":
        """A compiler's first errors say more than the last lines, which are the backend's."""
        output = child.output.replace(f"{source}{os.sep}", "") if source else child.output
        errors = dict.fromkeys(_line_around(each) for each in _ERROR_LINE.finditer(output))
        cause = "\n".join(list(errors)[:_ERROR_LINES_SHOWN]) or child.tail()
        return cls(f"{what} {child.ending}:\n{cause}\nFull log: {log}")


def source_date_epoch() -> int:
    """The time that every archive member gets."""
    text = os.environ.get("SOURCE_DATE_EPOCH") or str(_DEFAULT_EPOCH)
    if not text.isdecimal():
        raise InputError(f"SOURCE_DATE_EPOCH is {text!r}. Give it whole seconds, or unset it.")
    return int(text)


def _line_around(match: re.Match[str]) -> str:
    before = match.string[: match.start()].rpartition("\n")[2]
    return before + match[0] + match.string[match.end() :].partition("\n")[0]
