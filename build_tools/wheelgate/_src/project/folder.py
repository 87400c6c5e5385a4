"""What can be told of a project from its folder, without building it."""

import ast
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from wheelgate._src.base.errors import InputError
from wheelgate._src.project.settings import (
    Settings,
    declared,
    load_settings,
    read_pyproject,
    tool_table,
)

UNSHIPPED_FOLDER = re.compile(r"\..*|bench(mark)?s?|docs?|examples?|tests?", re.IGNORECASE)
_NATIVE_SUFFIXES = {".c", ".cc", ".cpp", ".cxx", ".cu", ".f", ".f90", ".go", ".pyx", ".rs", ".zig"}
_PURE_BACKENDS = ("flit_core", "uv_build")
_COMPILING_BACKENDS = ("maturin", "mesonpy", "scikit_build_core")
_COMPILING_REQUIREMENT = re.compile(
    r"(cffi|cmake|cython|hatch-(cython|mypyc)|maturin|meson|mypy|nanobind|pybind11|pythran"
    r"|scikit-build|setuptools-rust|swig)\b"
)
# In the order of their authority. Only an sdist has the first.
_REQUIRES_PYTHON = {
    "PKG-INFO": r"^Requires-Python: *(.+)",
    "setup.cfg": r"^python[_-]requires *[=:]\s*([^#\n]+)",
    "setup.py": r"""^[^#\n]*\bpython_requires *= *["']([^"']+)""",
}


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


def declared_python(folder: Path) -> str:
    """The project's Requires-Python, or nothing where only a build would tell it."""
    texts = [declared(folder, "requires-python")]
    for name, pattern in _REQUIRES_PYTHON.items():
        texts += re.findall(pattern, read_if_there(folder / name), re.MULTILINE)[:1]
    for text in filter(None, texts):
        with suppress(InvalidSpecifier):  # the backend or `check` will say so
            return str(SpecifierSet(text))
    return ""


def read_if_there(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace") if file.is_file() else ""


def looks_native(folder: Path) -> bool:
    """A guess at whether a project compiles anything. Only its wheel can tell."""
    backend, requirements = _build_system(folder)
    return backend not in _PURE_BACKENDS and (
        any(map(_COMPILING_REQUIREMENT.match, requirements))
        or _lists_extensions(folder)
        or _has_native_sources(folder)
    )


def declares_native(folder: Path) -> bool:
    """Whether it is so plainly native that trying to build it as pure would waste time."""
    is_set_up = tool_table(folder, "cibuildwheel") is not None and looks_native(folder)
    compiles = _build_system(folder)[0] in _COMPILING_BACKENDS and _has_native_sources(folder)
    return is_set_up or compiles or _lists_extensions(folder)


def builds_with(folder: Path, packages: Sequence[str]) -> bool:
    """Whether any of them is among the build requirements."""
    names = {re.split(r"[^\w-]", each)[0] for each in _build_system(folder)[1]}
    return not names.isdisjoint(packages)


def _build_system(folder: Path) -> tuple[str, list[str]]:
    """The backend's package, and the normalized requirements."""
    table = read_pyproject(folder).get("build-system")
    table = table if isinstance(table, dict) else {}
    listed = table["requires"] if isinstance(table.get("requires"), list) else []
    backend = str(table.get("build-backend")).partition(".")[0]
    return backend, [canonicalize_name(str(each)) for each in listed]


def _lists_extensions(folder: Path) -> bool:
    """Whether setuptools is given some outright, not through a variable that may be empty."""
    if (tool_table(folder, "setuptools") or {}).get("ext-modules"):
        return True
    with suppress(SyntaxError, ValueError, RecursionError):
        for statement in ast.parse(read_if_there(folder / "setup.py")).body:
            match statement:
                case ast.Expr(ast.Call(keywords=keywords)):
                    lists = [each.value for each in keywords if each.arg == "ext_modules"]
                    if any(isinstance(each, ast.List) and each.elts for each in lists):
                        return True
    return False


def _has_native_sources(source: Path) -> bool:
    for folder, subfolders, names in os.walk(source):
        if {"pyvenv.cfg", "CACHEDIR.TAG"}.intersection(names) or folder.endswith("node_modules"):
            subfolders.clear()
        elif any(
            Path(name.removesuffix(".in")).suffix.lower() in _NATIVE_SUFFIXES for name in names
        ):
            return True
        subfolders[:] = [each for each in subfolders if not UNSHIPPED_FOLDER.fullmatch(each)]
    return False
