"""Stubs written from what importing the extensions showed.

With these in place, re-exports and signatures are followed as they are for Python's source.
"""

import keyword
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NotRequired, TypedDict

from wheelgate._src.api.scopes import Bound, Scopes
from wheelgate._src.api.signatures import UNSTATED, is_signature
from wheelgate._src.api.sources import Module, Sources
from wheelgate._src.api.surface import Kind

_DECORATORS: dict[str, str] = {
    Kind.CLASS_METHOD: "@classmethod",
    Kind.STATIC_METHOD: "@staticmethod",
}
# pybind11 numbers its overloads, and nanobind starts with a line for each.
_DOCUMENTED = re.compile(r"(?P<number>\d+\. )?\w+\((?P<parameters>.*?)\) -> .+")
_TOKEN = re.compile(r"'[^']*'|\"[^\"]*\"|->|.")
_LITERAL = re.compile(r"None|True|False|-?\d[\d.e+-]*|'[^'\\/]*'")
_UNNAMED = re.compile(r"arg\d+(=.*)?")


class Base(TypedDict):
    id: int
    home: list[str] | None


class Node(TypedDict):
    """What extension_probe.py says of one name. `home` is a module, and the name there."""

    kind: str
    home: NotRequired[list[str] | None]
    id: NotRequired[int]
    members: NotRequired[dict[str, "Node"]]
    exports: NotRequired[list[str] | None]
    bases: NotRequired[list[Base]]
    signature: NotRequired[str]
    doc: NotRequired[str]


def as_imported(scopes: Scopes, described: Mapping[str, Node]) -> Sources:
    """The stubs that a package ships for its Python modules go too, as they would hide a loss."""
    modules = {
        name: module if module.source is None else replace(module, stub=None)
        for name, module in scopes.sources.modules.items()
    }
    pending = list(described.items())
    while pending:
        name, node = pending.pop()
        stub = "\n".join(_Writer(name, node, scopes, described).lines()).encode()
        module = modules.get(name) or Module(name, f"{name.replace('.', '/')}.pyi")
        modules[name] = replace(module, source=None, stub=stub, is_extension=True, is_imported=True)
        pending += [
            (f"{name}.{part}", each) for part, each in _members(node) if each["kind"] == Kind.MODULE
        ]
    return replace(scopes.sources, modules=modules)


class _Writer:
    def __init__(
        self, name: str, module: Node, scopes: Scopes, described: Mapping[str, Node]
    ) -> None:
        self._name, self._module, self._scopes, self._described = name, module, scopes, described
        self._classes = {
            each["id"]: part
            for part, each in _members(module)
            if "id" in each and not self._is_from_elsewhere(each)
        }
        self._imports = ["import typing as _typing"]

    def lines(self) -> list[str]:
        body = []
        for name, node in _members(self._module):
            if node["kind"] == Kind.MODULE:
                body.append(f"from {self._name} import {name} as {name}")
            elif (home := node.get("home")) and self._is_from_elsewhere(node):
                alias = f" as {name}" * (name != home[1])
                body.append(f"from {home[0]} import {home[1]}{alias}")
            elif node["kind"] != "import":
                body += self._definition(name, node)
        if (exports := self._module.get("exports")) is not None:
            body.append(f"__all__ = {exports!r}")
        return [*self._imports, *body]

    def _is_from_elsewhere(self, node: Node) -> bool:
        """A native class often claims the package that only re-exports it."""
        home = node.get("home")
        if not home or home[0] == self._name or not _is_dotted_name(".".join(home)):
            return False
        if home[0] in self._described or not self._scopes.sources.owns(home[0]):
            return True
        binding = self._scopes.of(home[0]).names.get(home[1])
        is_defined = binding is not None and binding.how is Bound.DEFINITION
        return is_defined and binding is not None and not binding.alias_of

    def _definition(self, name: str, node: Node) -> Iterator[str]:
        kind = node["kind"]
        if kind == Kind.CLASS:
            bases = filter(None, map(self._base, node.get("bases", [])))
            yield f"class {name}({', '.join(bases)}):"
            for part, member in _members(node):
                yield from (f"    {line}" for line in self._definition(part, member))
        elif kind in (Kind.PROPERTY, Kind.WRITABLE_PROPERTY):
            yield from ("@property", f"def {name}(self): ...")
            if kind == Kind.WRITABLE_PROPERTY:
                yield from (f"@{name}.setter", f"def {name}(self, value): ...")
        elif kind == Kind.VALUE:
            yield f"{name}: object"
        else:
            signatures = _signatures(node)
            first = "_self, " if kind in (Kind.METHOD, Kind.CLASS_METHOD) else ""
            for signature in signatures:
                yield from ["@_typing.overload"] * (len(signatures) > 1)
                yield from [_DECORATORS[kind]] if kind in _DECORATORS else []
                yield f"def {name}({first}{signature[1:]}: ..."

    def _base(self, base: Base) -> str | None:
        if base["id"] in self._classes:
            return self._classes[base["id"]]
        if not base["home"] or not _is_dotted_name(".".join(base["home"])):
            return None
        module, name = base["home"]
        if module == "builtins":
            return name
        alias = f"_base_{len(self._imports)}"
        self._imports.append(f"from {module} import {name} as {alias}")
        return alias


def _members(node: Node) -> list[tuple[str, Node]]:
    members = node.get("members", {}).items()
    return [(name, each) for name, each in members if "." not in name and _is_dotted_name(name)]


def _is_dotted_name(text: str) -> bool:
    return all(part.isidentifier() and not keyword.iskeyword(part) for part in text.split("."))


def _signatures(node: Node) -> list[str]:
    stated = [node["signature"]] if "signature" in node else _documented(node.get("doc", ""))
    is_known = stated and all(is_signature(each) and each != "(*args, **kwargs)" for each in stated)
    return list(dict.fromkeys(stated)) if is_known else [UNSTATED]


def _documented(doc: str) -> list[str]:
    signatures, is_leading = [], True
    for line in doc.splitlines():
        match = _DOCUMENTED.fullmatch(line)
        is_leading = is_leading and match is not None
        if match and (is_leading or match["number"]):
            parameters = [_untyped(each) for each in _split(match["parameters"])]
            parameters = parameters[1:] if parameters[:1] == ["self"] else parameters
            unnamed = [place for place, each in enumerate(parameters) if _UNNAMED.fullmatch(each)]
            if unnamed and "/" not in parameters:
                parameters.insert(unnamed[-1] + 1, "/")
            signatures.append(f"({', '.join(parameters[parameters[:1] == ['/'] :])})")
    return signatures


def _split(parameters: str) -> list[str]:
    """At the outer commas. The types may be C++, so Python's parser is of no use."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(parameters):
        depth += (token in ("(", "[", "{", "<")) - (token in (")", "]", "}", ">"))
        if token == "," and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts if part.strip()]


def _untyped(parameter: str) -> str:
    declared, has_default, default = parameter.partition(" = ")
    name = declared.partition(":")[0]
    return f"{name}={default if _LITERAL.fullmatch(default) else '...'}" if has_default else name
