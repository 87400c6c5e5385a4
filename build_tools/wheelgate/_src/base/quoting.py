"""Words as text that a person types into a shell."""

import os
import re
import shlex
from collections.abc import Iterable

_MEANS_MORE_TO_CMD = re.compile(r'[\s&|<>^(),;"]|^$')
_BACKSLASH = re.compile(r"""'[^']*'|"(?:\\.|[^"\\])*"|\\[^\w{.]|(\\)""")


def command_line(words: Iterable[str]) -> str:
    """For this machine's shell."""
    return " ".join(map(quote_for_cmd if os.name == "nt" else shlex.quote, words))


def quote_for_cmd(word: str) -> str:
    return '"{}"'.format(word.replace('"', '""')) if _MEANS_MORE_TO_CMD.search(word) else word


def keeping_backslashes(text: str) -> str:
    r"""Text for shlex in which a backslash before a name, as in C:\tests, is no escape.

    It means the same on every system, as one's receipts are judged on another.
    """
    return _BACKSLASH.sub(lambda found: found[0] * (2 if found[1] else 1), text)
