"""The programs that only some stages drive. Each is fetched from PyPI when first needed."""

import hashlib
import json
import os
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from uv import find_uv_bin

from wheelgate._src.base.cache import cache_folder, filling, locked
from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.process import Arguments, Completed, Environment, run
from wheelgate._src.base.progress import progress

# The extra `tools` lists the same, for those who lock them or work offline.
TOOLS = {
    "cibuildwheel": "cibuildwheel>=4.4,<4.5",  # its private modules resolve its settings
    "delocate": "delocate>=0.13,<1; sys_platform == 'darwin'",
    "delvewheel": "delvewheel>=1.13,<2",
    "patchelf": "patchelf>=0.17; sys_platform == 'linux'",
    "pip": "pip>=24",
    "py-rattler": "py-rattler>=0.30,<0.31",
    "pypiserver": "pypiserver>=2.4,<3",
    "twine": "twine>=7,<8",
}
_INSTALLER_SETTINGS = ("UV_INDEX", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX")


def tool_python(name: str) -> list[str]:
    """The command of a Python that has the tool: wheelgate's own, or else one in the cache.

    It imports nothing from the current folder, where a project could stand in for a module.
    """
    requirement = Requirement(TOOLS[name])
    python = sys.executable if _is_installed(requirement) else _fetched(requirement)
    return [python, "-P"]


def ask_tool(
    name: str,
    script: Path,
    question: object,
    *,
    env: Environment | None = None,
    credentials: Environment | None = None,
    cwd: Path | None = None,
    timeout: float = 3600,
) -> Any:
    """Run a script beside the tool. It finds JSON in a file, and leaves its answer there."""
    with tempfile.TemporaryDirectory(prefix="wheelgate-") as scratch:
        file = Path(scratch, "question.json")
        file.write_text(json.dumps(question), encoding="utf-8")
        command: Arguments = [*tool_python(name), script, file]
        run(command, cwd=cwd, env=env, credentials=credentials, timeout=timeout)
        return json.loads(file.read_bytes())


def tool_version(name: str) -> str:
    code = "import importlib.metadata as m, sys; print(m.version(sys.argv[1]))"
    return run([*tool_python(name), "-c", code, name], split_stderr=True).output.strip()


def tool_scripts(name: str) -> Path:
    """The folder with the tool's programs, and those of its dependencies."""
    code = "import sysconfig; print(sysconfig.get_path('scripts'))"
    return Path(run([*tool_python(name), "-c", code], split_stderr=True).output.strip())


def uv(
    *arguments: str | Path,
    cwd: Path | None = None,
    env: Environment | None = None,
    log: Path | None = None,
    check: bool = True,
    split_stderr: bool = False,
) -> Completed:
    """Run uv, with the login that the user gave it for an index, even if that can upload too."""
    logins = {
        name: value for name, value in os.environ.items() if name.startswith(_INSTALLER_SETTINGS)
    }
    command: Arguments = [find_uv_bin(), "--color", "never", "--no-python-downloads", *arguments]
    return run(
        command,
        cwd=cwd,
        env={"UV_NO_WRAP": "1", **(env or {})},
        credentials=logins,
        log=log,
        check=check,
        split_stderr=split_stderr,
    )


def python_of(environment: Path) -> Path:
    """The interpreter of a virtual environment."""
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _is_installed(requirement: Requirement) -> bool:
    try:
        return metadata.version(requirement.name) in requirement.specifier
    except metadata.PackageNotFoundError:
        return False


def _fetched(requirement: Requirement) -> str:
    key = hashlib.sha256(ascii((str(requirement), sys.version, sys.base_prefix)).encode())
    home = cache_folder() / "tools" / f"{requirement.name}-{key.hexdigest()[:12]}"
    with locked(home):
        if not python_of(home).exists():
            progress(f"installing {requirement.name} into {home}")
            with filling(home) as folder:
                uv("venv", "--relocatable", "--python", sys.executable, folder, cwd=folder.parent)
                install = ["pip", "install", "--compile-bytecode", f"--python={python_of(folder)}"]
                ended = uv(*install, str(requirement), cwd=folder.parent, check=False)
                if not ended.ok:
                    raise ToolError(
                        f"Cannot fetch {requirement.name} for this step:\n{ended.tail(4)}\n"
                        "Connect to PyPI, or install wheelgate with its extra `tools`."
                    )
    return str(python_of(home))
