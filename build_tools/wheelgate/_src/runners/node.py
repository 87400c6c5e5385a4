"""Run Pyodide's wheels under node, with the Pyodide that npm has for their Python."""

import json
import os
from pathlib import Path

from wheelgate._src.base.cache import cache_folder, filling, locked
from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.process import Arguments, find_program, run
from wheelgate._src.base.progress import progress
from wheelgate._src.base.wording import dotted
from wheelgate._src.project.targets import Target
from wheelgate._src.provision.interpreters import Interpreter
from wheelgate._src.runners.environment import Environment
from wheelgate._src.runners.foreign import PosixEnvironment

_SCRIPT = Path(__file__).with_name("pyodide.mjs")
# Each Python has one ABI. These are the releases that npm is asked for.
_RELEASES = {(3, 12): "0.27", (3, 13): "0.29", (3, 14): "314"}
_START_SECONDS = 300


class NodeRunner:
    name = "node"

    def starts(self, interpreter: Interpreter) -> bool:
        return interpreter.emulator == self.name

    def reaches(self, target: Target) -> bool:
        return os.name == "posix" and target.platform.family == "pyemscripten"

    def lacks(self, target: Target) -> str | None:
        if target.python not in _RELEASES:
            return f"wheelgate knows no Pyodide for Python {dotted(target.python)}"
        has_node = find_program("node") and find_program("npm")
        return None if has_node else "install Node.js (`apt-get install nodejs npm`)"

    def interpreter_for(self, target: Target) -> Interpreter:
        package = _provide_pyodide(_RELEASES[target.python])
        facts = json.loads((package / "pyodide-lock.json").read_bytes())["info"]
        major, minor, micro = map(int, facts["python"].split("."))
        abi = facts["abi_version"]
        families = (f"pyemscripten_{abi}", f"pyodide_{abi}", facts["platform"])
        return Interpreter(
            package / "python",
            (major, minor, micro),
            f"cp{major}{minor}",
            tuple(f"{each}_wasm32" for each in families),
            launcher=(str(find_program("node")), str(_SCRIPT), str(package)),
            emulator=self.name,
            through="emulated by node",
        )

    def environment(self, interpreter: Interpreter, scratch: Path, log: Path) -> Environment:
        return _Pyodide(interpreter, scratch, log)


class _Pyodide(PosixEnvironment):
    def python_command(self) -> list[str]:
        return [*self.interpreter.launcher, str(self.python)]


def _provide_pyodide(release: str) -> Path:
    home, inner = cache_folder() / "pyodide" / release, Path("node_modules", "pyodide")
    with locked(home):
        if not home.is_dir():
            progress(f"fetching Pyodide {release} from npm into {home}")
            with filling(home) as folder:
                run(
                    ["npm", "install", "--ignore-scripts", "--prefix", folder, f"pyodide@{release}"]
                )
                command: Arguments = [
                    "node",
                    _SCRIPT,
                    folder / inner,
                    folder / "python",
                    "-c",
                    "pass",
                ]
                if not (ended := run(command, timeout=_START_SECONDS, check=False)).ok:
                    cause = f"Pyodide {release} does not start. Install a newer Node.js."
                    raise ToolError(f"{cause}\n{ended.tail(3)}")
    return home / inner
