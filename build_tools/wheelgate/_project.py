"""What can be told of a project from its folder, without building it."""

import os
import re
from dataclasses import replace
from pathlib import Path

from wheelgate._errors import InputError
from wheelgate._settings import Settings, load_settings

_NATIVE_SUFFIXES = {".c", ".cc", ".cpp", ".cxx", ".cu", ".f", ".f90", ".go", ".pyx", ".rs", ".zig"}
_UNSHIPPED_FOLDER = re.compile(r"\..*|benchmarks?|docs?|examples?|tests?", re.IGNORECASE)


def project_settings(project: Path | str, settings: Settings | None) -> Settings:
    """The given settings, or else the project's own, for a folder that can be built."""
    folder = Path(project).resolve()
    if not any((folder / name).is_file() for name in ("pyproject.toml", "setup.py")):
        state = "has no pyproject.toml or setup.py" if folder.is_dir() else "is not a folder"
        raise InputError(f"{folder} {state}. Name a project's folder.")
    return replace(settings, project=folder) if settings else load_settings(folder)


def has_native_sources(source: Path) -> bool:
    """Whether a project, or its unpacked sdist, looks as if it has something to compile."""
    for folder, subfolders, names in os.walk(source):
        if "pyvenv.cfg" in names:
            subfolders.clear()
        elif any(Path(folder, name).suffix.lower() in _NATIVE_SUFFIXES for name in names):
            return True
        subfolders[:] = [each for each in subfolders if not _UNSHIPPED_FOLDER.fullmatch(each)]
    return False
