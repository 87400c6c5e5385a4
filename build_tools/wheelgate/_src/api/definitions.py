"""From a dotted name to the definition behind it, as griffe describes that."""

import ast
import logging
from collections.abc import Callable, Sequence
from importlib.util import decode_source
from pathlib import Path

import griffe

from wheelgate._src.api.scopes import Binding, Scopes

# griffe logs what it skips, and the library prints nothing.
logging.getLogger("griffe").addHandler(logging.NullHandler())

_LONGEST_CHAIN = 50  # of re-exports; it also ends a cycle of them

Definition = griffe.Class | griffe.Function | griffe.Attribute


class Definitions:
    """Gives griffe one module at a time, so that only modules behind public names are read."""

    def __init__(self, scopes: Scopes) -> None:
        self.scopes = scopes
        self._visited: dict[str, griffe.Module] = {}

    def origin(self, module: str, name: str) -> str:
        """Follow a module's dotted name through imports and plain aliases to where it ends."""
        modules = self.scopes.sources.modules
        for _ in range(_LONGEST_CHAIN):
            first, dot, rest = name.partition(".")
            path, scope = f"{module}.{first}", self.scopes.of(module)
            binding = scope.names.get(first) or scope.for_type_checkers.get(first)
            if binding and binding.alias_of:
                name = binding.alias_of + dot + rest
            elif binding and binding.origin and binding.origin != path:
                home, _, last = binding.origin.rpartition(".")
                if not home and not rest:
                    return last
                module, name = (home, last + dot + rest) if home else (last, rest)
            elif rest and (path in modules or not self._exists(module)) and not _defined(binding):
                module, name = path, rest
            else:
                break
        return f"{module}.{name}"

    def is_module(self, origin: str) -> bool:
        """False for a submodule whose name the package gives to something else."""
        home, _, name = origin.rpartition(".")
        return self._exists(origin) and not _defined(self.scopes.of(home).names.get(name))

    def at(self, origin: str) -> Sequence[Definition]:
        """The definition at an origin, several if they are overloads, or none if it is unknown."""
        module, _, name = origin.rpartition(".")
        if self._exists(module):
            return members_of(self._visit(module)).get(name, ())
        owners = self.at(module) if "." in module else ()
        if owners and isinstance(owners[0], griffe.Class):
            return members_of(owners[0]).get(name, ())
        return ()

    def doc_of_module(self, name: str) -> str:
        syntax = self.scopes.sources.modules[name].syntax
        return (ast.get_docstring(syntax) or "") if isinstance(syntax, ast.Module) else ""

    def _exists(self, module: str) -> bool:
        return module in self.scopes.sources.modules

    def _visit(self, name: str) -> griffe.Module:
        if name in self._visited:
            return self._visited[name]
        module = self.scopes.sources.modules[name]
        *packages, last = name.split(".")
        collection = _Lookup(lambda path: self._find_base(name, path))
        parent = None
        for package in packages:
            parent = griffe.Module(package, filepath=Path("__init__.py"), parent=parent)
        try:
            code = decode_source(module.code) if isinstance(module.syntax, ast.Module) else ""
            visited = griffe.visit(
                last, Path(module.path), code, parent=parent, modules_collection=collection
            )
        except RecursionError:
            module.syntax = "it nests too deeply"
            visited = griffe.Module(last, parent=parent)
        self._visited[name] = visited
        griffe.DataclassesExtension().on_package(pkg=visited)
        return visited

    def _find_base(self, module: str, path: str) -> griffe.Class:
        # griffe leaves a name bare if a star import brought it.
        home, dot, name = path.partition(".")
        found = self.at(self.origin(home, name) if dot else self.origin(module, path))
        if not found or not isinstance(found[0], griffe.Class):
            raise KeyError(path)
        return found[0]


class _Lookup(griffe.ModulesCollection):
    """Where griffe asks for a base class."""

    def __init__(self, find: Callable[[str], griffe.Class]) -> None:
        super().__init__()
        self._find = find

    def get_member(self, key: str | Sequence[str]) -> griffe.Class:
        return self._find(key if isinstance(key, str) else ".".join(key))


def members_of(owner: griffe.Module | griffe.Class) -> dict[str, Sequence[Definition]]:
    """What a module or a class defines itself. A stub's overloads have no implementation."""
    members: dict[str, Sequence[Definition]] = {n: o for n, o in owner.overloads.items() if o}
    for name, member in owner.members.items():
        if isinstance(member, Definition):
            members[name] = (member,)
    return members


def ancestors(cls: griffe.Class) -> list[griffe.Class]:
    """The class and those of its bases that the sources define, in method resolution order."""
    try:
        return [cls, *cls.mro()]
    except ValueError:  # `class A(A)`, which rebinds a name, looks like a cycle
        return [cls]


def _defined(binding: Binding | None) -> bool:
    return binding is not None and not binding.origin
