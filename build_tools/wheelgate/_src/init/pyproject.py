"""Add to the lists of [tool.wheelgate], and leave all else as its author wrote it."""

import re
import textwrap
import tomllib
from collections.abc import Iterable, Sequence
from contextlib import suppress

from wheelgate._src.base.errors import InputError

_TABLE = re.compile(r"^\ufeff?[ \t]*\[tool\.wheelgate\].*\n((?:(?![ \t]*\[).*\n)*)", re.MULTILINE)


def with_entries(text: str, key: str, rows: Iterable[Sequence[str]], comment: str = "") -> str:
    """Each row starts a line."""
    newline, rows = "\r\n" if "\r\n" in text else "\n", list(rows)
    joined = [" ".join(f'"{each}",' for each in row) for row in rows]
    lines = [f"# {comment}"] * bool(comment) + [
        line
        for row in joined
        for line in textwrap.wrap(row, 95, break_on_hyphens=False, break_long_words=False)
    ]
    entries = newline + "".join(f"    {line}{newline}" for line in lines)
    setting = f"{key} = [{entries}]{newline}"
    if text and not text.endswith("\n"):
        text += newline

    if not (table := _TABLE.search(text)):
        text += f"{newline * bool(text)}[tool.wheelgate]{newline}{setting}"
    elif start := re.compile(rf"^[ \t]*{key}\s*=\s*\[", re.MULTILINE).search(text, *table.span(1)):
        text = text[: start.end()] + entries + text[start.end() :].removeprefix(newline)
    else:
        text = text[: table.start(1)] + setting + text[table.start(1) :]
    with suppress(tomllib.TOMLDecodeError, KeyError):  # such as for an inline table
        if rows[0][0] in tomllib.loads(text.removeprefix("\ufeff"))["tool"]["wheelgate"][key]:
            return text
    raise InputError(f"Add this to [tool.wheelgate] yourself, and run again:\n{setting}")
