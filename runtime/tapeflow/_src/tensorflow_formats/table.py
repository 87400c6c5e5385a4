"""The one table from TensorFlow's ops to ours, which serves loaded graphs and `tf.raw_ops`.

A row is a signature, with TensorFlow's names and defaults, and a function:

    row("Sum(input, reduction_indices; keep_dims=False) -> output", reduce_sum)

The function gets the inputs as tensors and then the attributes, all by position. It returns the
output, or a tuple if there are several. CONTRIBUTING.md has the rest of the notation.
"""

import ast
import functools
import importlib
import pkgutil
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from tapeflow._src.base.dtypes import as_dtype

_Function = TypeVar("_Function", bound=Callable[..., Any])

REQUIRED = object()
# Most models need no others, and the others import more.
_COMMON_FAMILIES = (
    "arrays",
    "maths",
    "control",
    "variables",
    "activations",
    "nn",
    "indexing",
    "lists",
)
_SIGNATURE = re.compile(r"\(([^;]*)(?:;(.*))?\)\s*(?:->(.*))?", re.DOTALL)
_ARGUMENT = re.compile(r"(\w+)(?:\*(\w*))?(?::(\w+))?")
_ATTRIBUTE = re.compile(r"""\||(\w+)(:type)?(?:=('[^']*'|"[^"]*"|\([^)]*\)|[^,\s|]+))?""")


class Argument(NamedTuple):
    name: str
    # None for one tensor. For a list, the attribute that counts it, or "" if it is the only list.
    counted_by: str | None
    kind: str  # A dtype's name, "resource", "any", "path", a capital that others share, or "".


class Attribute(NamedTuple):
    name: str
    default: Any
    is_type: bool


class Row(NamedTuple):
    name: str
    function: Callable[..., Any]
    inputs: list[Argument]
    attributes: list[Attribute]
    ignored: list[str]
    outputs: list[Argument]

    @property
    def makes_resource(self) -> bool:
        return bool(self.outputs) and self.outputs[0].kind == "resource"

    def results(self, *arguments: Any) -> tuple[Any, ...]:
        """One for each output."""
        result = self.function(*arguments)
        return (result,) if len(self.outputs) == 1 else tuple(result) if self.outputs else ()


_stated: dict[str, tuple[str, Callable[..., Any]]] = {}
_parsed: dict[str, Row] = {}


def row(signature: str, function: Callable[..., Any]) -> None:
    """Several ops may share a row: "Add AddV2(x:T, y:T) -> z"."""
    start = signature.index("(")
    for name in signature[:start].split():
        if name in _stated:
            raise ValueError(f"the table has two rows for {name}")
        _stated[name] = signature[start:], function


def implements(signature: str) -> Callable[[_Function], _Function]:
    """`row` as a decorator."""

    def decorate(function: _Function) -> _Function:
        row(signature, function)
        return function

    return decorate


def find(name: str) -> Row | None:
    if name not in _parsed:
        if name not in _stated and not any(name in _stated for _ in _load_families()):
            return None
        _parsed[name] = parsed(name, *_stated[name])
    return _parsed[name]


def names() -> list[str]:
    for _ in _load_families():
        pass
    return sorted(_stated)


def _load_families() -> Iterator[object]:
    return (importlib.import_module(f"{__package__}.rows.{family}") for family in _families())


@functools.cache
def _families() -> list[str]:
    found = [
        module.name for module in pkgutil.iter_modules([str(Path(__file__).with_name("rows"))])
    ]
    common = [family for family in _COMMON_FAMILIES if family in found]
    return common + [family for family in found if family not in common]


def parsed(name: str, signature: str, function: Callable[..., Any]) -> Row:
    parts = _SIGNATURE.fullmatch(signature)
    if parts is None:
        raise ValueError(f"the signature of {name} is malformed: {signature}")
    inputs, stated, outputs = parts.groups("")
    attributes, ignored, is_used = [], [], True
    for match in _ATTRIBUTE.finditer(stated):
        if match[0] == "|":
            is_used = False
        elif is_used:
            attributes.append(_attribute(*match.groups()))
        else:
            ignored.append(match[1])
    return Row(name, function, _arguments(inputs), attributes, ignored, _arguments(outputs))


def _arguments(text: str) -> list[Argument]:
    return [Argument(match[1], match[2], match[3] or "") for match in _ARGUMENT.finditer(text)]


def _attribute(name: str, type_mark: str | None, default: str | None) -> Attribute:
    if default is None:
        return Attribute(name, REQUIRED, bool(type_mark))
    if default.isidentifier() and default.islower():
        return Attribute(name, as_dtype(default), True)
    return Attribute(name, ast.literal_eval(default), bool(type_mark))
