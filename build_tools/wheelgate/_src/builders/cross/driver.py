"""What CC and CXX start: zig, with the arguments mended. It needs only the standard library.

Its first argument is a JSON file of `Driving`, and its second is `cc` or `c++`.
"""

import json
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from wheelgate._src.builders.cross.flags import for_zig, is_there
from wheelgate._src.builders.cross.objects import compile_once

_STOPS_EARLY = {"-c", "-E", "-S", "-M", "-MM", "-fsyntax-only"}
_ONLY_ASKS = re.compile(r"-v|--version|-dump.*|--?print-.*|-Wl,(-v|--version)")
# With one of these, zig would compile its own libraries once more.
_OTHER_MODE = re.compile(r"-O[0gsz]")
_LIBRARY_FILES = ("{}.lib", "{}.dll", "lib{}.a", "lib{}.dll.a", "lib{}.dylib")
# What the C library holds there, or what zig links by itself.
_BUILT_IN = {"Windows": ("dl", "rt", "util"), "Darwin": ("iconv",), "Linux": ()}


class Driving(TypedDict):
    zig: str
    system: str
    scratch: str
    objects: str | None
    flags: list[str]
    library_folders: list[str]
    archives: list[str]  # for every link, which takes from them only what it lacks
    cxx_objects: list[str]
    import_libraries: list[str]  # of the stable ABI, and of this very Python


def command_for(driving: Driving, language: str, arguments: list[str]) -> list[str]:
    words = for_zig(arguments, driving["system"])
    if _STOPS_EARLY.isdisjoint(words) and not all(map(_ONLY_ASKS.fullmatch, words)):
        words = list(_for_linking(driving, language, words))
    return [driving["zig"], language, *driving["flags"], *words]


def _for_linking(driving: Driving, language: str, words: list[str]) -> Iterator[str]:
    folders = [*(each[2:] for each in words if each.startswith("-L")), *driving["library_folders"]]
    for word in words:
        if word.startswith("-l"):
            yield from _library(word[2:], folders, driving["system"])
        elif not _OTHER_MODE.fullmatch(word):
            yield word
    yield from (f"-L{each}" for each in driving["library_folders"])
    yield from driving["archives"]
    if language == "c++" or "-lc++" in words or "-lstdc++" in words:
        yield from driving["cxx_objects"]
    if "-o" in words[:-1] and ("-shared" in words or "-dynamiclib" in words):
        yield from _for_a_library(driving, words, Path(words[words.index("-o") + 1]).name)


def _library(name: str, folders: list[str], system: str) -> Iterator[str]:
    files = [each.format(name) for each in _LIBRARY_FILES]
    if any(is_there(f"{folder}/{file}") for folder in folders for file in files):
        yield f"-l{name}"
    elif name not in _BUILT_IN[system]:
        yield f"-l{name.lower() if system == 'Windows' else name}"


def _for_a_library(driving: Driving, words: list[str], name: str) -> Iterator[str]:
    given = " ".join(words)
    if driving["system"] == "Darwin" and "install_name" not in given:
        yield f"-Wl,-install_name,@rpath/{name}"  # or else the build's folder
    if driving["system"] == "Windows":
        # MSVC links one by a pragma. Where the name has no tag, the stable ABI's comes first.
        is_tagged = re.search(r"\.cp3\d+t?-", name)
        yield from driving["import_libraries"][1 if is_tagged else 0 :]
        if "--out-implib" not in given and name.endswith(".pyd"):
            yield f"-Wl,--out-implib,{driving['scratch']}/tmp/{name}.lib"


def main() -> None:
    driving: Driving = json.loads(Path(sys.argv[1]).read_bytes())
    command = command_for(driving, sys.argv[2], sys.argv[3:])
    if store := driving["objects"]:
        code = compile_once(command, Path(store), driving["scratch"])
        if code is not None:
            sys.exit(code)
    os.execv(command[0], command)
