"""Compile a source once, however many Pythons and builds need it.

An object is found by its preprocessed text and flags, so no input can be overlooked. driver.py
runs this with the standard library alone.
"""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

_SOURCES = (".c", ".cc", ".cpp", ".cxx")
# The preprocessed text has all that these do.
_SPENT = re.compile(r"-(?:[DIU]|isystem|idirafter|iquote|M[FTQ]|include$|o$)")
# These read or write other files, or print something.
_UNCACHED = re.compile(
    r"-(E|S|v|M|MM|###|Xclang|-coverage|save-temps.*|Wa,.*|Wp,.*|include-pch"
    r"|f(profile|plugin|module|sanitize-\w+list|pch|time-|test-coverage|stack-usage).*)|.*-header"
)
_READS_A_FILE = (b".incbin", b".include")
_MOST_BYTES = 2**30


def compile_once(command: Sequence[str], store: Path, scratch: str) -> int | None:
    """The exit code, or None for a command of another kind. `scratch` is the build's folder."""
    if not _is_plain(command):
        return None
    at = command.index("-o")
    output, rest = Path(command[at + 1]), [*command[:at], *command[at + 2 :]]
    asked = subprocess.run(["-E" if each == "-c" else each for each in rest], capture_output=True)
    if asked.returncode or any(each in asked.stdout for each in _READS_A_FILE):
        return None
    folders = b"|".join(re.escape(os.fsencode(each)) for each in (Path.cwd(), scratch))
    text = re.sub(rb'(\n# \d+ ")(?:%b)' % folders, rb"\1", b"\n" + asked.stdout)
    flags = [each.replace(scratch, "") for each in _unspent(command)]
    kept = store / hashlib.sha256(ascii(flags).encode() + text).hexdigest()
    with suppress(OSError):
        os.utime(kept)
        shutil.copyfile(kept, output)
        return 0
    if not (code := subprocess.call(command)):
        with suppress(OSError):  # the output may be /dev/null, or the disk full
            store.mkdir(parents=True, exist_ok=True)
            Path(shutil.copyfile(output, f"{kept}.{os.getpid()}")).replace(kept)
    return code


def prune(store: Path) -> None:
    """Drop the objects that were used longest ago."""
    total = 0
    with suppress(FileNotFoundError):  # another run is at it
        found = [(each.stat(), each) for each in store.iterdir()]
        for status, file in sorted(found, key=lambda each: -each[0].st_mtime):
            total += status.st_size
            if total > _MOST_BYTES:
                file.unlink()


def _is_plain(command: Sequence[str]) -> bool:
    lists_headers = "-MD" in command or "-MMD" in command
    return (
        "-c" in command
        and command[:-1].count("-o") == 1
        and Path(command[command.index("-o") + 1]).suffix in (".o", ".obj")
        and sum(each.endswith(_SOURCES) for each in command) == 1
        and (not lists_headers or "-MT" in command or "-MQ" in command)
        and not any(map(_UNCACHED.fullmatch, command))
    )


def _unspent(command: Sequence[str]) -> Iterator[str]:
    words = iter(command)
    for word in words:
        if _SPENT.fullmatch(word):
            next(words, "")
        elif not _SPENT.match(word):
            yield Path(word).name if word.endswith(_SOURCES) else word
