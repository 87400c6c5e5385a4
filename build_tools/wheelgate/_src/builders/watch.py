"""Run by each Python of a build, to list the files that it reads. Python 3.8 or later.

A line that is only "?" says that the build has taken in something which cannot be listed.
"""

import os
import re
import sys

_KNOWN_PROGRAM = re.compile(r"wheelgate-\w+|python[\d.t]*|cmake|cython|meson|ninja|uname")


def watch(listing: str) -> None:
    file = os.open(listing, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def hook(event: str, arguments: "tuple[object, ...]") -> None:
        lines = []
        if event in ("open", "os.listdir", "os.scandir"):
            lines = _texts(arguments[:1])
        elif event == "subprocess.Popen":
            program, words = arguments[:2]
            lines = _texts([program, *words] if isinstance(words, (list, tuple)) else [program])
            lines += [] if _KNOWN_PROGRAM.fullmatch(lines[0].rpartition("/")[2]) else ["?"]
        elif event in ("os.system", "socket.connect"):
            lines = ["?"]
        for line in lines:
            os.write(file, os.fsencode(f"{line}\n"))

    sys.addaudithook(hook)


def _texts(values: "list[object] | tuple[object, ...]") -> "list[str]":
    return [os.fsdecode(each) for each in values if isinstance(each, (str, bytes, os.PathLike))]
