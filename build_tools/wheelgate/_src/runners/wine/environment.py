"""A virtual environment of the CPython for Windows."""

import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import distributions
from pathlib import Path, PureWindowsPath

from installer.scripts import Script

from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.process import Arguments, Completed, find_program
from wheelgate._src.base.secrets import mask
from wheelgate._src.project.steps import fill_places
from wheelgate._src.provision.interpreters import Interpreter
from wheelgate._src.runners.environment import NotRunError
from wheelgate._src.runners.foreign import ForeignEnvironment, is_own_script, write_script
from wheelgate._src.runners.wine.batch import as_batch, in_ascii
from wheelgate._src.runners.wine.inside import NOT_FOUND
from wheelgate._src.runners.wine.prefix import borrow_prefix, stop_wine, wine_variables

_OUTSIDE, _INSIDE = (Path(__file__).with_name(each) for each in ("outside.py", "inside.py"))
_VENV_SECONDS = 300
_MORE_THAN_A_BYTE = 255
# shutil.copy2 uses it if it is there, and wine 8 aborts in it.
_WITHOUT_COPYFILE2 = "import _winapi; _winapi.__dict__.pop('CopyFile2', None)\n"
_STATUS = re.compile(r"\[Windows exit status (\d+)\]\n")
_UNIMPLEMENTED = re.compile(r"unimplemented function ((\S+?\.dll)\.\w+)", re.IGNORECASE)
_UNKNOWN_PROGRAM = re.compile(r"^Can't recognize '([^\s']+)", re.MULTILINE)
# GitHub's Windows runners have bash. Here Linux's runs, and starts Windows programs through bin/.
_WANTS_SH = re.compile(r"(?:^|&&)\s*(?:\S*/)?(?:(?:ba)?sh(?:\.exe)?|\S+\.sh)(?:\s|$)")
_WINDOWS_TOOLS = ("powershell", "pwsh", "cl", "dumpbin", "msbuild", "nmake", "py", "uv")


class WineEnvironment(ForeignEnvironment):
    """`run` takes Windows programs. An argument that is a Path gets its Windows spelling."""

    def __init__(self, interpreter: Interpreter, scratch: Path, log: Path) -> None:
        super().__init__(interpreter, scratch, log)
        self._prefix, self._texts = scratch / "wine", dict[str, str]()
        self._programs = self.folder / "Scripts"
        borrow_prefix(self._prefix)
        code = f"{_WITHOUT_COPYFILE2}import sys, venv; venv.create(sys.argv[1])"
        command: Arguments = [interpreter.executable, "-I", "-c", code, self.folder]
        if not (ended := self.run(command, _VENV_SECONDS)).ok:
            raise ToolError(f"wine does not run {interpreter.executable}:\n{ended.tail(4)}")
        (self.site_packages / "wine.pth").write_text(_WITHOUT_COPYFILE2, encoding="ascii")
        # uv keeps to Linux's layout, where scripts lie in ../../../bin from site-packages.
        if not (lower := self.folder / "lib").exists():
            lower.symlink_to("Lib")
        self.scripts.mkdir()
        (scratch / "bin").symlink_to(self.scripts)
        self.adopt_programs()

    @property
    def site_packages(self) -> Path:
        return self.folder / "Lib" / "site-packages"

    @property
    def variables(self) -> dict[str, str | None]:
        return {**super().variables, **wine_variables(self._prefix), **self._texts}

    def local_path(self, path: str) -> Path:
        return Path("/", *PureWindowsPath(path).parts[1:])

    def program_command(self, program: Path) -> list[str]:
        return [windows_path(program)]

    def shell_command(self, command: str, places: Mapping[str, Path]) -> Arguments:
        if _WANTS_SH.search(command):
            return super().shell_command(command, places)
        spelled = {name: windows_path(each) for name, each in places.items()}
        text, self._texts = in_ascii(as_batch(fill_places(command, spelled, for_cmd=True)))
        file = self._prefix / "drive_c" / "step.bat"
        file.write_bytes(text.encode("ascii"))
        return ["cmd", "/c", r"C:\step.bat"]

    def adopt_programs(self) -> None:
        """uv has put them into bin/, and made scripts for Linux of the entry points."""
        for path in list(self.scripts.iterdir()):
            if not is_own_script(path):
                path.replace(self._programs / path.name)
        python = windows_path(self._programs / "python.exe")
        for each in distributions(path=[str(self.site_packages)]):
            for entry in each.entry_points:
                if entry.group in ("console_scripts", "gui_scripts") and entry.attr:
                    script = Script(entry.name, entry.module, entry.attr, "console")
                    name, content = script.generate(python, "win-amd64")
                    (self._programs / name).write_bytes(content)
                    (self._programs / entry.name).unlink(missing_ok=True)
        for program in self._programs.glob("*.exe"):
            write_script(self.scripts / program.stem, self._under_wine([program]))
        write_script(self.scripts / "python3", [self.python])

    def run(
        self,
        arguments: Arguments,
        seconds: float,
        *,
        cwd: Path | None = None,
        variables: Mapping[str, str] | None = None,
        split_stderr: bool = False,
    ) -> Completed:
        program, *rest = arguments
        if Path(program).parent == self.scripts:
            command: Arguments = self._under_wine([Path(program).name, *rest])
        else:
            command = arguments if _WANTS_SH.match(str(program)) else self._under_wine(arguments)
        try:
            ended = super().run(
                command, seconds, cwd=cwd, variables=variables, split_stderr=split_stderr
            )
        finally:
            stop_wine(self._prefix)
        statuses = _STATUS.findall(ended.output + ended.stderr)
        if statuses and ended.returncode == _MORE_THAN_A_BYTE:
            ended = replace(ended, returncode=int(statuses[-1]))
        if not ended.ok:
            self._excuse(ended)
        return replace(
            ended,
            command=mask(" ".join(map(str, arguments))),
            output=_STATUS.sub("", ended.output),
            stderr=_STATUS.sub("", ended.stderr),
        )

    def _under_wine(self, arguments: Arguments) -> list[str]:
        words: Arguments = [
            self.interpreter.executable,
            "-I",
            "-S",
            _INSIDE,
            self.folder,
            *arguments,
        ]
        spelled = (windows_path(each) if isinstance(each, Path) else each for each in words)
        return [sys.executable, "-I", "-S", str(_OUTSIDE), str(find_program("wine")), *spelled]

    def _excuse(self, ended: Completed) -> None:
        """Raise NotRunError if it failed for want of something that a Windows machine has."""
        output = ended.output + ended.stderr
        system = self._prefix / "drive_c" / "windows" / "system32"
        for function, library in _UNIMPLEMENTED.findall(output):
            if library.startswith("api-ms-") or (system / library.lower()).exists():
                raise NotRunError(f"this wine lacks {function}; try a newer one")
        for name in _UNKNOWN_PROGRAM.findall(output)[-1:] if ended.returncode == NOT_FOUND else ():
            if name.lower() in _WINDOWS_TOOLS or Path("/usr/bin", Path(name).name).is_file():
                raise NotRunError(f"its tests need `{name}`, which wine lacks")


def windows_path(path: Path) -> str:
    """Linux's files are on drive Z."""
    return str(PureWindowsPath("Z:", path.absolute()))
