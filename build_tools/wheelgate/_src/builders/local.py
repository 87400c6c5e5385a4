"""The builders that need no container: zig, the host's compiler, and none for a pure project."""

import os
import re
import sys
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.files import file_digest
from wheelgate._src.base.progress import heartbeat, progress
from wheelgate._src.builders.backend import Backend
from wheelgate._src.builders.job import BuildFailure, Built, Job, source_date_epoch
from wheelgate._src.builders.repair import is_for_linux, repair, wheel_tags
from wheelgate._src.builders.reuse import reuse_or_build
from wheelgate._src.builders.sdist import unpack
from wheelgate._src.builders.toolchain import Toolchain, host_toolchain, program_version
from wheelgate._src.builders.zig import zig_toolchain
from wheelgate._src.project.cibuildwheel import cibw_options, cibw_variables
from wheelgate._src.project.selection import running_target
from wheelgate._src.project.targets import Target
from wheelgate._src.provision.interpreters import find_interpreters

# Variables that compilers and the usual backends read. A change in one is a change of settings.
_BUILD_VARIABLE = re.compile(
    r"(?:CC|CXX|CPP|FC|AR|CPATH|\w*FLAGS|(?:C|CPLUS)_INCLUDE_PATH|(?:LD_)?LIBRARY_PATH|"
    r"MACOSX_DEPLOYMENT_TARGET|(?:AUDITWHEEL|CARGO|CMAKE|MESON|PKG_CONFIG|SETUPTOOLS|SKBUILD)_\w+)"
)
_DRIVERS = {"CMakeLists.txt": ["cmake"], "Cargo.toml": ["cargo", "rustc"]}


def build_wheel(sdist: Path, target: Target, builder: str, job: Job) -> Built:
    python = Path(sys.executable) if builder == "pure" else _python_for(target)
    folder = job.new_folder()
    log = job.new_log("pure" if builder == "pure" else target.identifier)
    source = unpack(sdist, folder)
    settings = cibw_options(source, [target])[target]
    variables = os.environ | (
        cibw_variables(source, target, "environment") if settings.environment else {}
    )
    if builder == "zig":
        toolchain = zig_toolchain(target, folder, variables, job.constraints)
    else:
        toolchain = host_toolchain(folder, variables) if builder == "host" else Toolchain({}, {})
    backend = Backend(
        source,
        "wheel",
        python=python,
        folder=folder,
        log=log,
        constraints=job.constraints,
        variables={**variables, **toolchain.variables},
        config_settings=settings.config_settings,
    )
    tools = {"python": program_version([str(python)]), **backend.versions, **toolchain.versions}

    def build() -> list[Path]:
        progress("building the wheel" if builder == "pure" else f"building {target} ({builder})")
        with heartbeat(lambda: _compiled_so_far(folder, builder)):
            wheel = backend.build()
        if builder == "pure" and any(tag.platform != "any" for tag in wheel_tags(wheel)):
            raise BuildFailure(
                f"{wheel.name} is for one platform, so the project is not pure Python. "
                "Pass --builder cibuildwheel, zig or host."
            )
        return [repair(wheel, target, builder, log) if is_for_linux(wheel) else wheel]

    if not toolchain.versions:  # a pure wheel takes a moment; an unknown compiler allows no reuse
        return Built(build()[0], builder, tools)
    tools = _programs(variables, source) | tools | {"auditwheel": version("auditwheel")}
    inputs = [
        [file_digest(sdist), target.identifier, builder, tools, source_date_epoch()],
        [settings.environment, repr(settings.config_settings).replace(str(source), "")],
        _build_variables(variables, project=sdist.name.partition("-")[0]),
    ]
    [wheel], reused = reuse_or_build(job, inputs, build)
    return Built(wheel, builder, tools, reused)


def _python_for(target: Target) -> Path:
    """This machine's CPython of the target's version, whose headers serve a cross build too."""
    abi = target.identifier.partition("-")[0]
    if running_target().identifier.startswith(f"{abi}-"):
        return Path(sys.executable)
    for found in find_interpreters():
        if found.abi == abi:
            return found.executable
    release = f"3.{target.python[1]}{'t' * target.free_threaded}"
    raise ToolError(f"Building {target} needs CPython {release}. Install it, and put it on PATH.")


def _programs(variables: Mapping[str, str], source: Path) -> dict[str, str]:
    """The versions of those programs on PATH that drive this project's build."""
    path = variables.get("PATH")
    names = [
        name for marker, names in _DRIVERS.items() if any(source.rglob(marker)) for name in names
    ]
    return {name: found for name in names if (found := program_version([name], path))}


def _build_variables(variables: Mapping[str, str], project: str) -> dict[str, str]:
    """A project's own switches start with its name, as PYYAML_FORCE_LIBYAML does."""
    return {
        name: value
        for name, value in variables.items()
        if _BUILD_VARIABLE.fullmatch(name) or name.startswith(f"{project.upper()}_")
    }


def _compiled_so_far(folder: Path, builder: str) -> str:
    # os.walk, as it passes over the folders that a build removes meanwhile.
    count = sum(name.endswith(".o") for _, _, names in os.walk(folder / "tmp") for name in names)
    if builder == "zig" and count <= 1:
        return "still building; zig compiles its own libraries once for each target"
    return f"still building; {count} files compiled" if count else "still building"
