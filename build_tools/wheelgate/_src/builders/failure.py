"""The ways in which a build fails, and what its output says of the cause."""

import os
import re
from pathlib import Path

from wheelgate._src.base.errors import ToolError, WheelgateError
from wheelgate._src.base.process import Completed

_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")
_ERROR_LINE = re.compile(
    r"\b(?:error|ERROR)(?: \w+|\[\w+\])?: |^CMake Error.*\n.*|^\w+Error: |: cannot find -l",
    re.MULTILINE,
)
_ERROR_LINES_SHOWN = 6
_LONGEST_LINE = 400  # a backend may quote the compiler's whole command
_MISSING = {
    "the header": r"fatal error: '?([^\s':]+)(?:: No such file|' file not found)"
    r"|Cannot open include file: '(.+?)'",
    "the library": r"(?:cannot find|library not found for) -l([^\s:]+)|library '(.+?)' not found"
    r"|unable to find \w+ system library '(.+?)'|cannot open (?:input )?file '(.+?\.lib)'",
    "the package": r"""Package '?([^\s']+)'?,? (?:was|required by .*) not found"""
    r"""|ERROR: Dependency "(.+?)" not found|CMake Error.*\n\s*Could NOT find (\S+)"""
    r"""|CMake Error.*\n(?:.*\n){0,5}?.*configuration file provided by "(.+?)\"""",
}


class Unavailable(ToolError):
    """A builder has found, only as it started, that it cannot run here."""


class BuildFailure(WheelgateError):
    """The project does not build. A stage makes a refusal of that, and not an error."""

    def __init__(self, cause: str, log: Path | None = None, output: str = "") -> None:
        super().__init__(f"{cause}\nFull log: {log}" if log else cause)
        self.cause, self.log, self.output = cause, log, _COLOUR.sub("", output)

    @classmethod
    def of(
        cls, what: str, child: Completed, log: Path, source: Path | None = None
    ) -> "BuildFailure":
        """A compiler's first errors say more than the last lines, which are the backend's."""
        output = child.output.replace(f"{source}{os.sep}", "") if source else child.output
        return cls(f"{what} {child.ending}:\n{first_errors(output) or child.tail()}", log, output)


def first_errors(output: str) -> str:
    matches = _ERROR_LINE.finditer(_COLOUR.sub("", output))
    return "\n".join(list(dict.fromkeys(map(_line_around, matches)))[:_ERROR_LINES_SHOWN])


def missing_parts(output: str) -> list[str]:
    """What a compiler, a linker or a build system looked for in vain, such as "the header z.h"."""
    found = [
        f"{kind} {match[match.lastindex or 0]}"
        for kind, pattern in _MISSING.items()
        for match in re.finditer(pattern, _COLOUR.sub("", output))
    ]
    return list(dict.fromkeys(found))


def _line_around(match: re.Match[str]) -> str:
    text = match.string
    end = text.find("\n", match.end())
    line = text[text.rfind("\n", 0, match.start()) + 1 : end if end >= 0 else None].strip()
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}..."
