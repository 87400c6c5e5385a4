"""What can be told of a project from its folder, without building it."""

import os
import re
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelgate._src.base.errors import InputError
from wheelgate._src.project.settings import Settings, declared, load_settings, tool_table

_NATIVE_SUFFIXES = {".c", ".cc", ".cpp", ".cxx", ".cu", ".f", ".f90", ".go", ".pyx", ".rs", ".zig"}
_UNSHIPPED_FOLDER = re.compile(r"\..*|benchmarks?|docs?|examples?|tests?", re.IGNORECASE)


def project_settings(project: Path | str, settings: Settings | None) -> Settings:
    """The given settings, or else the project's own, for a folder that can be built."""
    folder = Path(project).resolve()
    if not is_buildable(folder):
        state = "has no pyproject.toml or setup.py" if folder.is_dir() else "is not a folder"
        raise InputError(f"{folder} {state}. Name a project's folder.")
    return replace(settings, project=folder) if settings else load_settings(folder)


def is_buildable(folder: Path) -> bool:
    return (folder / "pyproject.toml").is_file() or (folder / "setup.py").is_file()


def declared_name(folder: Path) -> str | None:
    """The project's normalized name, unless only a build would tell it."""
    name = declared(folder, "name") or (tool_table(folder, "poetry") or {}).get("name")
    return canonicalize_name(name) if isinstance(name, str) else None


def has_native_sources(source: Path) -> bool:
    """Whether a project, or its unpacked sdist, looks as if it has something to compile."""
    for folder, subfolders, names in os.walk(source):
        if "pyvenv.cfg" in names:
            subfolders.clear()
        elif any(Path(folder, name).suffix.lower() in _NATIVE_SUFFIXES for name in names):
            return True
        subfolders[:] = [each for each in subfolders if not _UNSHIPPED_FOLDER.fullmatch(each)]
    return False
