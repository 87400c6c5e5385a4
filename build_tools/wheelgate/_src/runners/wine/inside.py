"""Runs under wine, to start a program of the environment. Standard library only, Python 3.8 on.

Its arguments are the environment's folder and the command. Linux sees only the lowest byte of an
exit status, so one that has more is printed.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

NOT_FOUND = 9009  # as cmd has it


def main() -> int:
    folder, name, *arguments = sys.argv[1:]
    scripts = str(Path(folder, "Scripts"))
    os.environ.update(VIRTUAL_ENV=folder, PATH=f"{scripts};{os.environ['PATH']}")
    # On the drive of Linux's files, where a path such as /home/me means what it does there.
    temporary = Path(folder).with_name("temp")
    temporary.mkdir(exist_ok=True)
    os.environ.update(TEMP=str(temporary), TMP=str(temporary))
    for each in ("TMPDIR", "PYENV_ROOT", "SHELL", "LC_ALL"):  # they would lead to Linux's things
        os.environ.pop(each, None)
    if program := shutil.which(name):
        status = subprocess.call([program, *arguments])
    else:
        print(f"Can't recognize '{name}' as a command.", file=sys.stderr)
        status = NOT_FOUND
    if status > 255:
        print(f"[Windows exit status {status}]", file=sys.stderr)
    return min(status, 255)


if __name__ == "__main__":
    sys.exit(main())
