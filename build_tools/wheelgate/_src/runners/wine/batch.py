"""A command line for cmd as a batch file, since wine 8's cmd runs both sides of && and of ||."""

import re

_TOKEN = re.compile(r'"[^"]*"?|\^.|&&|\|\||.', re.DOTALL)
_CONDITIONS = {"&&": "if %errorlevel%==0 ", "||": "if not %errorlevel%==0 ", "\n": ""}
_PERCENT = re.compile(r"(%\w+%)|%")
_BEYOND_ASCII = re.compile(r"[^\0-\x7f]+")


def as_batch(command: str) -> str:
    """The text of a file that does what the line would."""
    lines, depth = [""], 0
    for token in _TOKEN.findall(_PERCENT.sub(lambda it: it[1] or "%%", command)):
        depth += (token == "(") - (token == ")")
        if token in _CONDITIONS and depth <= 0:
            lines.append(_CONDITIONS[token])
        else:
            lines[-1] += token
    return "\r\n".join(["@echo off", *lines, "exit %errorlevel%", ""])


def in_ascii(batch: str) -> tuple[str, dict[str, str]]:
    """cmd reads a file in an 8-bit code page, so other text reaches it through these variables."""
    names = {it: f"WHEELGATE_TEXT_{n}" for n, it in enumerate(_BEYOND_ASCII.findall(batch))}
    plain = _BEYOND_ASCII.sub(lambda it: f"%{names[it[0]]}%", batch)
    return plain, {name: text for text, name in names.items()}
