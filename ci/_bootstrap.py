"""Set up a locked environment under .cache/, once, and run the ci/ scripts in it.

This runs on a bare CPython, so it uses the standard library alone.
"""

from __future__ import annotations

import hashlib
import os
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parent.parent
LOCKS = ROOT / "ci" / "locks"
PYTHON_TAG = f"cp{sys.version_info[0]}{sys.version_info[1]}"
# Tells backup tools, and the copy that `build --verify` makes, to pass over a folder.
_CACHE_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"


def run_wheelgate(*command: str, paths: tuple[str, ...] = ()) -> NoReturn:
    """Run a command with the script's arguments. `paths` stand in unless those start with one."""
    arguments = sys.argv[1:]
    if not arguments or arguments[0].startswith("-"):
        arguments = [*paths, *arguments]
    _become(_environment("release"), ["-m", "wheelgate", *command, *arguments])


def run_wheelgate_here() -> NoReturn:
    """With paths read from the current folder, from which no module is imported."""
    _become(_environment("release"), ["-P", "-m", "wheelgate", *sys.argv[1:]], Path.cwd())


def enter(lock: str) -> None:
    """Restart the running script inside a lock's environment, unless it is there already."""
    folder = _environment(lock)
    if Path(sys.prefix).resolve() != folder.resolve():
        _become(folder, [str(Path(sys.argv[0]).resolve()), *sys.argv[1:]])
    _activate(folder)


def _environment(lock: str) -> Path:
    if sys.version_info < (3, 11) or sys.implementation.name != "cpython":
        _fail(f"this needs CPython 3.11 or later, and {sys.executable} is {sys.version}")
    folder = ROOT / ".cache" / f"{lock}-{PYTHON_TAG}"
    stamp = folder / "stamp"
    # An environment holds absolute paths, so one that has moved is made again.
    inputs = hashlib.sha256(ascii((str(ROOT), sys.version, sys.base_prefix)).encode())
    for path in (LOCKS / f"{lock}.txt", ROOT / "build_tools" / "pyproject.toml"):
        inputs.update(path.read_bytes())
    if not stamp.is_file() or stamp.read_text() != inputs.hexdigest():
        print(f"Setting up the {lock} tools in {folder}", file=sys.stderr, flush=True)
        _install(folder, lock)
        stamp.write_text(inputs.hexdigest())
    return folder


def _install(folder: Path, lock: str) -> None:
    venv.create(folder, clear=True, symlinks=os.name != "nt")
    (folder.parent / "CACHEDIR.TAG").write_text(_CACHE_TAG)
    python = _python(folder)
    if find_spec("pip"):
        pip = [sys.executable, "-m", "pip", "--python", python]
    elif find_spec("ensurepip"):
        _step(folder, python, "-m", "ensurepip")
        pip = [python, "-m", "pip"]
    else:
        _fail(f"{sys.executable} has neither pip nor ensurepip. On Debian, install python3-venv.")
    # A few of the tests' packages have no wheel for the newest CPython.
    binary = [] if lock == "test" else ["--only-binary=:all:"]
    hashed = ["--require-hashes", *binary, "--no-deps", "--requirement"]
    uv_install = [python, "-m", "uv", "pip", "install", "--python", python]
    _step(folder, *pip, "install", *hashed, "ci/locks/installer.txt")
    _step(folder, *uv_install, *hashed, f"ci/locks/{lock}.txt")
    _step(folder, *uv_install, "--no-deps", "--no-build-isolation", "--editable", "build_tools")


def _step(folder: Path, *command: str) -> None:
    log = folder / "setup.log"
    with log.open("ab") as stream:
        code = subprocess.call(command, cwd=ROOT, stdout=stream, stderr=stream)
    if code:
        ending = "\n".join(log.read_text(encoding="utf-8", errors="replace").splitlines()[-8:])
        _fail(f"could not install the tools. Is PyPI within reach?\n{ending}\nFull log: {log}")


def _become(folder: Path, arguments: list[str], cwd: Path = ROOT) -> NoReturn:
    command = [_python(folder), *arguments]
    _activate(folder, cwd)
    if os.name == "nt":  # its exec returns to the shell at once
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


def _activate(folder: Path, cwd: Path = ROOT) -> None:
    os.chdir(cwd)
    scripts = str(Path(_python(folder)).parent)
    os.environ["PATH"] = os.pathsep.join([scripts, os.environ.get("PATH", os.defpath)])
    # uv installs no bytecode, so with this set every tool would compile itself at every start.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def _python(folder: Path) -> str:
    return str(folder / ("Scripts/python.exe" if os.name == "nt" else "bin/python"))


def _fail(cause: str) -> NoReturn:
    print(f"{Path(sys.argv[0]).name}: error: {cause}", file=sys.stderr)
    sys.exit(2)
