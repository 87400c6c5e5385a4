"""What a project's build files declare, read without running them."""

import ast
import posixpath
import re
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from wheelgate._src.archives.sdist_reader import BUILD_FILES
from wheelgate._src.check.source import MAX_PARSED, parsing

BuildFiles = Mapping[str, bytes]

_NATIVE_MARKS = {
    "meson.build": re.compile(rb"^[^#\n]*\.extension_module\s*\(", re.MULTILINE),
    "CMakeLists.txt": re.compile(
        rb"^\s*(?:pybind11_add_module|nanobind_add_module|python3?_add_library)\s*\(",
        re.MULTILINE | re.IGNORECASE,
    ),
}
_NO_CODE = re.compile(rb"\b(?:packages|py[-_]modules)\s*=\s*\[\s*\]|\bbypass-selection\s*=\s*true")
# A condition, as ast.unparse writes it, that holds only if whoever builds has asked for it.
_OPT_IN = re.compile(
    r"(os\.)?(getenv|environ\.get)\('\w+'(, (None|''))?\)( == '[^']+')?"
    r"|(os\.)?(getenv|environ\.get)\('\w+', '0'\) == '1'|'[\w-]+' in (os\.environ|sys\.argv)"
)
_DOCUMENT_KEYS = (["readme"], ["readme", "file"], ["license", "file"])
_BACKEND_FILES = {"mesonpy": "meson.build", "scikit_build_core": "CMakeLists.txt"}


def build_files_in(folder: Path) -> BuildFiles:
    return {name: (folder / name).read_bytes() for name in BUILD_FILES if (folder / name).is_file()}


def declares_no_code(files: BuildFiles) -> bool:
    """Whether the backend is told to package nothing, as for a metapackage."""
    return any(_NO_CODE.search(text) for text in files.values())


def required_extensions(files: BuildFiles) -> list[str]:
    """The extension modules that pyproject.toml lists for every platform."""
    return [each["name"] for each in _listed_extensions(files) if not each.get("optional")]


def native_declaration(files: BuildFiles) -> str | None:
    """The name of a build file which says that the project has an extension."""
    backend = _backend(files)
    if backend == "maturin" or _listed_extensions(files):
        return "pyproject.toml"
    if (name := _BACKEND_FILES.get(backend)) and _NATIVE_MARKS[name].search(files.get(name, b"")):
        return name
    script = files.get("setup.py", b"")
    with parsing():
        for node in _by_default(ast.parse(script)) if len(script) <= MAX_PARSED else ():
            if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(
                ("Extension", "cythonize")
            ):
                return "setup.py"
    return None


def required_files(files: BuildFiles) -> Iterator[str]:
    """The files that pyproject.toml names, without which the build stops."""
    named = []
    if _backend(files) != "setuptools":  # which only warns of these
        named += [_setting(files, "project", *keys) for keys in _DOCUMENT_KEYS]
    for extension in _listed_extensions(files):
        if isinstance(sources := extension.get("sources"), list) and not extension.get("optional"):
            named += sources
    yield from (posixpath.normpath(each) for each in named if isinstance(each, str))


def _by_default(script: ast.Module) -> Iterator[ast.AST]:
    """Its nodes, less those behind a switch that is off unless it is set."""
    values = {
        ast.unparse(each.targets[0]): ast.unparse(each.value)
        for each in script.body
        if isinstance(each, ast.Assign)
    }
    pending: list[ast.AST] = [script]
    while pending:
        yield (node := pending.pop())
        test = ast.unparse(node.test) if isinstance(node, ast.If) else ""
        is_off = _OPT_IN.fullmatch(values.get(test, test))
        pending += (
            node.orelse if isinstance(node, ast.If) and is_off else ast.iter_child_nodes(node)
        )


def _backend(files: BuildFiles) -> str:
    return str(_setting(files, "build-system", "build-backend") or "setuptools").partition(".")[0]


def _listed_extensions(files: BuildFiles) -> list[dict[str, Any]]:
    listed = _setting(files, "tool", "setuptools", "ext-modules")
    tables = listed if isinstance(listed, list) else []
    return [each for each in tables if isinstance(each, dict) and isinstance(each.get("name"), str)]


def _setting(files: BuildFiles, *keys: str) -> object:
    value: object = None
    with parsing():
        value = tomllib.loads(files.get("pyproject.toml", b"").decode("utf-8-sig"))
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
