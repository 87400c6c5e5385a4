"""The importable modules of a wheel or a source tree, read into memory and never run."""

import ast
import lzma
import os
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from wheelgate._errors import InputError

MAX_MODULE_BYTES = 16 * 2**20
MAX_TOTAL_BYTES = 512 * 2**20

_MODULE_FILE = re.compile(
    r"(?:[^/]+\.data/(?:pure|plat)lib/)?"
    r"(?P<path>(?P<stem>(?:[^\W\d]\w*/)*[^\W\d]\w*)(?P<suffix>\.pyi?|(?:\.[\w-]+)?\.(?:so|pyd)))"
)
_TEST_MODULE = re.compile(r"(^tests|\.(tests|conftest|test_\w+|\w+_test))(\.|$)")


class DamagedWheelError(Exception):
    """A wheel cannot be read as a zip file."""


@dataclass
class Module:
    """One import name. `path` starts at the top-level package; `folder` holds that, if on disk."""

    name: str
    path: str
    folder: Path | None = None
    source: bytes | None = None
    stub: bytes | None = None
    is_extension: bool = False

    @property
    def is_package(self) -> bool:
        return self.path.rpartition("/")[2].startswith("__init__.")

    @property
    def is_test(self) -> bool:
        return _TEST_MODULE.search(self.name) is not None

    @property
    def is_public(self) -> bool:
        """Whether users are meant to import it. A stub alone cannot be imported."""
        exists = self.source is not None or self.is_extension
        is_shared_code = self.name.endswith("__mypyc")  # named by a hash
        return exists and not (self.is_test or is_shared_code or is_private(self.name))

    @cached_property
    def syntax(self) -> ast.Module | str:
        """The parsed source (for an extension, its stub), or why it cannot be parsed."""
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse((self.stub if self.source is None else self.source) or b"")
        except SyntaxError as error:
            return f"line {error.lineno or 1}: {error.msg}"
        except (ValueError, RecursionError, MemoryError) as error:
            return str(error) or "it nests too deeply"

    @cached_property
    def imports(self) -> set[str]:
        """The dotted names in its top-level import statements."""
        names = set()
        for node in self.syntax.body if isinstance(self.syntax, ast.Module) else ():
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                home = self.absolute(node)
                names |= {home, *(f"{home}.{alias.name}" for alias in node.names)}
        return names

    def absolute(self, node: ast.ImportFrom) -> str:
        """The module that one of this module's `from` imports names."""
        parents = self.name.split(".") if node.level else []
        kept = max(len(parents) - node.level + self.is_package, 0)
        return ".".join(filter(None, [*parents[:kept], node.module]))


@dataclass(frozen=True)
class Sources:
    """Modules by import name, from the wheel or the project folder at `origin`."""

    origin: Path
    modules: Mapping[str, Module]
    is_wheel: bool

    @cached_property
    def packages(self) -> frozenset[str]:
        """The top-level import names."""
        return frozenset(name.partition(".")[0] for name in self.modules)

    def owns(self, dotted_name: str) -> bool:
        return dotted_name.partition(".")[0] in self.packages

    def path_of(self, module: Module) -> str:
        """A module's file as the user would look for it."""
        if module.folder is None:
            return module.path
        return shown_path(module.folder / module.path, self.origin)

    def file_of(self, module: Module) -> str:
        """What a finding about this module names as its file."""
        return self.origin.name if self.is_wheel else self.path_of(module)


def is_private(dotted_name: str) -> bool:
    return "._" in f".{dotted_name}"


def shown_path(path: Path, project: Path) -> str:
    return (path.relative_to(project) if path.is_relative_to(project) else path).as_posix()


def read_wheel(wheel: Path) -> Sources:
    modules: dict[str, Module] = {}
    try:
        with zipfile.ZipFile(wheel) as archive:
            members = [
                (member, match)
                for member in sorted(archive.infolist(), key=lambda member: member.filename)
                if (match := _MODULE_FILE.fullmatch(member.filename))
            ]
            sizes = [(each.filename, each.file_size) for each, match in members if _is_text(match)]
            _check_sizes(wheel, sizes)
            for member, match in members:
                _add(modules, match, archive.read(member) if _is_text(match) else b"", None)
    except (
        zipfile.BadZipFile,
        zlib.error,
        lzma.LZMAError,
        EOFError,
        OSError,
        RuntimeError,  # encrypted, or compressed in an unknown way
        ValueError,
    ) as error:
        raise DamagedWheelError(f"it cannot be read as a zip file ({error})") from error
    return Sources(wheel, modules, is_wheel=True)


def read_tree(project: Path, packages: Iterable[Path]) -> Sources:
    """Read packages and single modules. Extensions that were built in place are left out."""
    files = [
        (file, package.parent, match)
        for package in packages
        for file in sorted(_files_under(package))
        if (match := _MODULE_FILE.fullmatch(file.relative_to(package.parent).as_posix()))
        and _is_text(match)
        and file.is_file()
    ]
    _check_sizes(project, [(match["path"], file.stat().st_size) for file, _, match in files])
    modules: dict[str, Module] = {}
    for file, folder, match in files:
        _add(modules, match, file.read_bytes(), folder)
    for module in modules.values():
        module.is_extension = module.source is None  # its stub is all that the source tree has
    return Sources(project, modules, is_wheel=False)


def _files_under(package: Path) -> Iterator[Path]:
    yield package
    for folder, subfolders, names in os.walk(package):
        subfolders[:] = filter(str.isidentifier, subfolders)
        yield from (Path(folder, name) for name in names)


def _is_text(match: re.Match[str]) -> bool:
    return match["suffix"] in (".py", ".pyi")


def _check_sizes(origin: Path, sizes: list[tuple[str, int]]) -> None:
    for name, size in sizes:
        if size > MAX_MODULE_BYTES:
            raise InputError(
                f"{name} in {origin} is over the limit of {MAX_MODULE_BYTES >> 20} MiB for a "
                "module. Move its data to a data file."
            )
    if sum(size for _, size in sizes) > MAX_TOTAL_BYTES:
        raise InputError(
            f"{origin} is over the limit of {MAX_TOTAL_BYTES >> 20} MiB of Python source."
        )


def _add(
    modules: dict[str, Module], match: re.Match[str], content: bytes, folder: Path | None
) -> None:
    name = match["stem"].removesuffix("/__init__").replace("/", ".")
    module = modules.setdefault(name, Module(name, match["path"], folder))
    content = content.replace(b"\r\n", b"\n")
    if match["suffix"] == ".pyi":
        module.stub = content
    elif match["suffix"] != ".py":
        module.is_extension = True
    elif module.source is None or not module.is_package:  # a package shadows a module
        module.source, module.path = content, match["path"]
