"""A step's outputs, which later jobs of a GitHub Actions workflow read."""

import os
from collections.abc import Mapping
from pathlib import Path

from wheelgate._src.cli.text import printable


def set_step_outputs(outputs: Mapping[str, str]) -> None:
    """Does nothing outside GitHub Actions."""
    if path := os.environ.get("GITHUB_OUTPUT"):
        with Path(path).open("a", encoding="utf-8") as stream:
            stream.writelines(f"{name}={printable(value)}\n" for name, value in outputs.items())
