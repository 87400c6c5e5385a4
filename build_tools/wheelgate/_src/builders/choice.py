"""Choose a builder for some targets, or say why none can build them."""

import platform
import sys
from collections.abc import Sequence
from pathlib import Path

from wheelgate._src.base.errors import InputError, ToolError
from wheelgate._src.builders import cibw, zig
from wheelgate._src.project.cibuildwheel import cibw_options, system_of
from wheelgate._src.project.folder import has_native_sources
from wheelgate._src.project.selection import running_target
from wheelgate._src.project.targets import Target


def choose_builder(wanted: str, source: Path, targets: Sequence[Target]) -> tuple[str, list[str]]:
    """The builder, and notes on the choice. Everything that it cannot do is refused here."""
    if wanted == "pure" or (wanted == "auto" and not has_native_sources(source)):
        return "pure", []
    builder, notes = wanted, []
    if wanted in ("auto", "cibuildwheel"):
        builder = "cibuildwheel"
        _require(builder, targets)
        if reason := cibw.obstacle(source, targets):
            builder = "zig" if all(each.platform.is_linux for each in targets) else "host"
            if wanted != "auto":
                raise ToolError(f"cibuildwheel cannot run: {reason}. Or pass --builder {builder}.")
            notes.append(f"cibuildwheel cannot run, as {reason}: using the {builder} builder.")
    _require(builder, targets)

    commands = sorted(
        {
            name
            for each in cibw_options(source, targets).values()
            for name, used in [
                ("before-all", each.before_all),
                ("before-build", each.before_build),
                ("repair-wheel-command", each.repair_command is not None),
            ]
            if used
        }
    )
    if commands and builder == "zig":
        raise InputError(
            f"The zig builder cannot honour cibuildwheel's {' and '.join(commands)}. Start a "
            "container engine, or prepare this machine yourself and pass --builder host."
        )
    if commands and builder == "host":
        notes.append(f"The host builder did not run cibuildwheel's {' and '.join(commands)}.")
    return builder, notes


def _require(builder: str, targets: Sequence[Target]) -> None:
    if beyond := [str(each) for each in targets if not _can_build(builder, each)]:
        raise InputError(
            f"The {builder} builder cannot build {', '.join(beyond)} on this machine. Narrow "
            "--targets, or release through the workflow that `wheelgate init` writes."
        )


def _can_build(builder: str, target: Target) -> bool:
    here = running_target()
    if builder == "cibuildwheel":
        needed = {"macos": "macos", "ios": "macos", "windows": "windows"}.get(system_of(target))
        return needed in (None, system_of(here))
    if target.implementation != "cp":
        return False
    if builder == "host":
        return target.platform == here.platform
    return (
        sys.platform == "linux"
        and target.platform.is_linux
        and {target.platform.architecture, platform.machine()} <= set(zig.ARCHITECTURES)
    )
