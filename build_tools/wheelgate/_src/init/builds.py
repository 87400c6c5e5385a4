"""What cibuildwheel can build, and what a project's settings ask of it."""

import os
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import SpecifierSet

from wheelgate._src.archives.names import admits
from wheelgate._src.base.errors import SettingsError
from wheelgate._src.base.secrets import mask
from wheelgate._src.base.tools import ask_tool
from wheelgate._src.project.cibuildwheel import every_group
from wheelgate._src.project.folder import declared_python
from wheelgate._src.project.platforms import Platform, parse_platform
from wheelgate._src.project.targets import Target, parse_target

_SCRIPT = Path(__file__).with_name("ask_builds.py")


@dataclass(frozen=True)
class Builds:
    """Only of the Pythons that the project allows."""

    buildable: tuple[Target, ...]
    selected: tuple[Target, ...]  # by `build`, `skip` and `enable`, on any platform
    named: frozenset[Platform]  # by `archs` or `build`
    automatic: frozenset[Platform]  # what `auto` in `archs` stands for


def list_builds(project: Path) -> Builds:
    variables = {**every_group(), "ENABLED": os.environ.get("CIBW_ENABLE", "")}
    reply = ask_tool("cibuildwheel", _SCRIPT, str(project), env=variables, cwd=project)
    if "error" in reply:
        raise SettingsError(f"cibuildwheel's settings in {project}: {mask(reply['error'])}")
    allowed = SpecifierSet(declared_python(project))

    def targets(key: str) -> tuple[Target, ...]:
        return tuple(it for it in map(parse_target, reply[key]) if admits(allowed, it.python))

    return Builds(
        targets("buildable"),
        targets("selected"),
        frozenset(map(parse_platform, reply["named"])),
        frozenset(map(parse_platform, reply["automatic"])),
    )
