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
    return "setup.py" if _setup_extensions(files) else None


def may_be_pure(files: BuildFiles) -> bool:
    """Whether setup.py makes extensions only in a function, or under a condition of its own."""
    return not any(_setup_extensions(files))


def required_files(files: BuildFiles) -> Iterator[str]:
    """The files that pyproject.toml names, without which the build stops."""
    named = []
    if _backend(files) != "setuptools":  # which only warns of these
        named += [_setting(files, "project", *keys) for keys in _DOCUMENT_KEYS]
    for extension in _listed_extensions(files):
        if isinstance(sources := extension.get("sources"), list) and not extension.get("optional"):
            named += sources
    yield from (posixpath.normpath(each) for each in named if isinstance(each, str))


def _setup_extensions(files: BuildFiles) -> list[bool]:
    """For each outermost statement that may make an extension unasked, whether it surely does."""
    script = files.get("setup.py", b"")
    with parsing():
        body = ast.parse(script).body if len(script) <= MAX_PARSED else []
        values = {
            ast.unparse(each.targets[0]): ast.unparse(each.value)
            for each in body
            if isinstance(each, ast.Assign)
        }
        statements = (each for node in body for each in _as_run(node))
        return [
            _is_sure(each, values)
            for each in statements
            if any(map(_is_extension, _by_default(each, values)))
        ]
    return []


def _is_sure(statement: ast.stmt, values: Mapping[str, str]) -> bool:
    """A switch in the environment that is not off by default is on."""
    if isinstance(statement, ast.If):
        test = ast.unparse(statement.test)
        return bool(re.search("environ|getenv", values.get(test, test)))
    return isinstance(statement, ast.Assign | ast.AnnAssign | ast.Expr)


def _as_run(statement: ast.stmt) -> list[ast.stmt]:
    match statement:
        case ast.If(test=ast.Compare(left=ast.Name("__name__")), body=main):
            return main
    return [statement]


def _by_default(statement: ast.stmt, values: Mapping[str, str]) -> Iterator[ast.AST]:
    """Its nodes, less those behind a switch that is off unless it is set."""
    pending: list[ast.AST] = [statement]
    while pending:
        yield (node := pending.pop())
        test = ast.unparse(node.test) if isinstance(node, ast.If) else ""
        is_off = _OPT_IN.fullmatch(values.get(test, test))
        pending += (
            node.orelse if isinstance(node, ast.If) and is_off else ast.iter_child_nodes(node)
        )


def _is_extension(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and ast.unparse(node.func).endswith(
        ("Extension", "cythonize")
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
