"""The project's own cibuildwheel steps, run on this machine with the tools that an image has."""

import os
import re
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.tools import python_of, tool_scripts, uv
from wheelgate._src.builders.backend import Backend
from wheelgate._src.builders.failure import BuildFailure
from wheelgate._src.builders.job import Job
from wheelgate._src.builders.toolchain import write_script
from wheelgate._src.project import steps
from wheelgate._src.provision.provide import provide_interpreter

_NAMED_PYTHON = re.compile(r"(?<![\w/])python(3\.\d+)\b(?!-)")


def run_step(
    name: str, command: str, backend: Backend, places: Mapping[str, Path], job: Job
) -> None:
    """`places` has {project}, where it runs, and any placeholders beyond {package}."""
    step = steps.for_this_machine(command, places["project"])
    left_out = list(step.left_out)
    if step.command:
        backend.install(["pip"])  # or its `pip install` would change the user's own Python
        tools = steps.write_guards(job.new_folder())
        _add_image_tools(step.command, tools)
        arguments = steps.shell_command(step.command, {**places, "package": backend.source})
        path = os.pathsep.join([str(tools), backend.path])
        child = backend.run(arguments, {"PATH": path}, places["project"])
        left_out += steps.guarded_commands(child.output)
        if not child.ok:
            raise BuildFailure.of(f"cibuildwheel's {name}", child, backend.log)
    for each in left_out:
        job.note(f"Left out of {name}, as it is for a container's system: {each}")


def repair_as_told(
    command: str, wheel: Path, backend: Backend, root: Path, job: Job
) -> Path | None:
    """What `repair-wheel-command` makes of a copy. Nothing if it does not work here."""
    copy, result = job.new_folder() / wheel.name, job.new_folder()
    copy.write_bytes(wheel.read_bytes())
    places = {"project": root, "wheel": copy, "dest_dir": result}
    try:
        run_step("repair-wheel-command", command, backend, places, job)
    except (BuildFailure, ToolError) as failure:
        cause = " ".join(str(failure).splitlines()[:2])
        job.note(f"repair-wheel-command does not work here, and was left out: {cause}")
        return None
    return next(result.glob("*.whl"), None)


def _add_image_tools(command: str, tools: Path) -> None:
    for release in set(_NAMED_PYTHON.findall(command)):
        python = provide_interpreter(None, f"=={release}.*").executable
        uv("venv", "--no-project", "--python", python, release, cwd=tools)
        _add_alias(tools / f"python{release}", [python_of(tools / release)])
    if sys.platform == "linux":
        # The tag that an image promises may be older than this machine can give.
        auditwheel = ["env", "-u", "AUDITWHEEL_PLAT", sys.executable, "-P", "-m", "auditwheel"]
        _add_alias(tools / "auditwheel", auditwheel)
        _add_alias(tools / "patchelf", [tool_scripts("patchelf") / "patchelf"])


def _add_alias(script: Path, command: Sequence[str | Path]) -> None:
    write_script(script, f'exec {shlex.join(map(str, command))} "$@"')
