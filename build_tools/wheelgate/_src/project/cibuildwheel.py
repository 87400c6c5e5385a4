"""A project's cibuildwheel settings for each target, as cibuildwheel itself resolves them."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from wheelgate._src.base.errors import SettingsError
from wheelgate._src.base.process import Environment
from wheelgate._src.base.secrets import mask
from wheelgate._src.base.tools import ask_tool
from wheelgate._src.project.settings import tool_table
from wheelgate._src.project.targets import Target

ConfigSettings = Mapping[str, str | Sequence[str]]

_SCRIPT = Path(__file__).with_name("ask_cibuildwheel.py")
_SYSTEMS = {
    "manylinux": "linux",
    "musllinux": "linux",
    "macosx": "macos",
    "win": "windows",
    "pyemscripten": "pyodide",
}


@dataclass(frozen=True, kw_only=True)
class CibwOptions:
    """Commands are for a shell, and still hold their placeholders."""

    before_all: str = ""
    before_build: str = ""
    repair_command: str | None = None  # None for cibuildwheel's usual one
    environment: Sequence[str] = ()  # as written, with what `environment-pass` adds
    config_settings: ConfigSettings = field(default_factory=dict)
    engine: str = ""
    image: str = ""
    test_command: str = ""
    tests_skipped: bool = False
    before_test: str = ""
    test_requires: Sequence[str] = ()
    test_extras: str = ""  # such as "[a,b]"
    test_sources: Sequence[str] = ()
    test_environment: Sequence[str] = ()


def system_of(target: Target) -> str:
    """What cibuildwheel's --platform calls it."""
    return _SYSTEMS.get(target.platform.family, target.platform.family)


def every_group() -> dict[str, str]:
    """Variables that enable every Python, even where `enable` names a group that is gone."""
    rules = filter(None, [os.environ.get("CIBW_INHERIT", "").strip(" ;"), "enable: none"])
    return {"CIBW_ENABLE": "all", "CIBW_INHERIT": "; ".join(rules)}


def cibw_options(
    source: Path, targets: Sequence[Target], *, with_images: bool = False
) -> dict[Target, CibwOptions]:
    """A project that has no such settings needs no cibuildwheel, unless it is `with_images`."""
    if not targets or not (with_images or _has_settings(source)):
        return dict.fromkeys(targets, CibwOptions())
    answers = _ask(source, targets, evaluate=None)
    return {target: CibwOptions(**each) for target, each in zip(targets, answers, strict=True)}


def cibw_variables(
    source: Path,
    target: Target,
    setting: Literal["environment", "test_environment"],
    env: Environment | None = None,
) -> dict[str, str]:
    """The variables that a setting changes, after `env`. This runs any `$(command)` in it."""
    [changed] = _ask(source, [target], setting, env)
    return dict(changed)


def _has_settings(source: Path) -> bool:
    in_file = tool_table(source, "cibuildwheel") is not None
    return in_file or any(name.startswith("CIBW_") for name in os.environ)


def _ask(
    source: Path, targets: Sequence[Target], evaluate: str | None, env: Environment | None = None
) -> list[dict[str, Any]]:
    question = {
        "source": str(source.absolute()),
        "targets": [(each.identifier, system_of(each)) for each in targets],
        "evaluate": evaluate,
    }
    reply = ask_tool(
        "cibuildwheel", _SCRIPT, question, env={**every_group(), **(env or {})}, cwd=source
    )
    if "error" in reply:
        raise SettingsError(f"cibuildwheel's settings in {source}: {mask(reply['error'])}")
    return list(reply["answers"])
