"""A project's cibuildwheel settings for one target, as cibuildwheel itself resolves them.

It has no command that prints them, so this module alone reaches into its code.
"""

import os
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import Literal

from cibuildwheel.errors import FatalError
from cibuildwheel.frontend import prepare_config_settings
from cibuildwheel.options import CommandLineArguments, Options

from wheelgate._build.backend import ConfigSettings
from wheelgate._errors import SettingsError
from wheelgate._targets import Target

System = Literal["linux", "macos", "windows", "android", "ios", "pyodide"]

_SYSTEMS: dict[str, System] = {
    "manylinux": "linux",
    "musllinux": "linux",
    "macosx": "macos",
    "win": "windows",
    "android": "android",
    "ios": "ios",
    "pyemscripten": "pyodide",
}


def system_of(target: Target) -> System:
    """What cibuildwheel's --platform calls it."""
    return _SYSTEMS[target.platform.family]


class CibwSettings:
    def __init__(self, source: Path, target: Target) -> None:
        self._source, self._target = source, target
        arguments = replace(
            CommandLineArguments.defaults(), package_dir=source, only=target.identifier
        )
        try:
            own = Options(system_of(target), arguments, os.environ)
            self._options = own.build_options(target.identifier)
        except (FatalError, ValueError) as error:
            raise SettingsError(f"cibuildwheel's settings: {error}") from error
        usual = Options(system_of(target), arguments, {}, defaults=True)
        self._usual_repair = usual.build_options(target.identifier).repair_command

    @property
    def commands(self) -> list[str]:
        """The settings in use that run commands which only cibuildwheel can."""
        in_use = {
            "before-all": self._options.before_all,
            "before-build": self._options.before_build,
            "repair-wheel-command": self._options.repair_command != self._usual_repair,
        }
        return [name for name, value in in_use.items() if value]

    @property
    def assignments(self) -> list[str]:
        """The `environment` setting as written, with what `environment-pass` adds to it."""
        return [repr(each) for each in self._options.environment.assignments]

    @property
    def config_settings(self) -> ConfigSettings:
        given = self._options.config_settings
        return prepare_config_settings(given, project=self._source, package=self._source)

    @property
    def engine(self) -> str:
        return self._options.container_engine.name

    @property
    def image(self) -> str:
        platform, options = self._target.platform, self._options
        if platform.family == "musllinux":
            return (options.musllinux_images or {})[platform.architecture]
        prefix = "pypy_" if self._target.implementation == "pp" else ""
        return (options.manylinux_images or {})[prefix + platform.architecture]

    def variables(self) -> dict[str, str]:
        """This process's variables, with the `environment` setting applied."""
        try:
            return self._options.environment.as_dictionary(os.environ)
        except (OSError, subprocess.CalledProcessError) as error:
            raise SettingsError(f"cibuildwheel's `environment` setting: {error}") from error
