"""GraphDefs and FunctionDefs as data. Each part is parsed when it is first needed.

A tensor is named "node:0" in a graph and "node:output:0" in a function, where an argument is just
its name. "^node" stands for having run a node.
"""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Iterable
from typing import Any

from tapeflow._native import Tensor
from tapeflow._src.io.fields import Malformed, require
from tapeflow._src.io.protobuf import Bytes, Message, first_part, text_of
from tapeflow._src.saving.tensorflow.messages import dtype_of, partial_shape_of
from tapeflow._src.tensorflow_formats import attributes
from tapeflow._src.tensorflow_formats.table import REQUIRED
from tapeflow._src.values.tensor_spec import TensorSpec


def producer(reference: str) -> str:
    return reference.partition(":")[0].removeprefix("^")


def in_graph(reference: str) -> str:
    """A graph may leave out the number of a first output."""
    return reference if ":" in reference or reference.startswith("^") else f"{reference}:0"


class Node:
    __slots__ = ("_decoded", "_encoded", "_entries", "inputs", "name", "op", "sources")

    def __init__(self, name: str, op: str, sources: list[str], message: Message | None) -> None:
        self.name, self.op, self.sources = name, sys.intern(op), sources
        self.inputs = [each for each in sources if not each.startswith("^")]
        self._entries = message.parts(5) if message else []
        self._encoded: dict[str, Bytes] | None = None
        self._decoded: dict[str, Any] = {}

    def has(self, name: str) -> bool:
        return name in self._attributes()

    def attribute(self, name: str, default: Any = REQUIRED) -> Any:
        if name not in self._decoded:
            if not self.has(name) and default is not REQUIRED:
                return default
            self._decoded[name] = _decoded(self._bytes_of(name))
        return self._decoded[name]

    def count(self, name: str) -> int:
        return attributes.count_in(self._value(name)) if self.has(name) else 0

    def _value(self, name: str) -> Message:
        return Message(self._bytes_of(name))

    def _bytes_of(self, name: str) -> Bytes:
        if not self.has(name):
            raise Malformed(f"the node {self.name!r:.200} lacks its attribute {name!r}")
        return self._attributes()[name]

    def _attributes(self) -> dict[str, Bytes]:
        if self._encoded is None:
            self._encoded = dict(
                _short_entry(x) if len(x) <= _LONGEST_SHARED else _entry(x) for x in self._entries
            )
        return self._encoded


def _entry(data: Bytes) -> tuple[str, Bytes]:
    entry = Message(data)
    return entry.text(1), entry.part(2)


# Most attributes, such as `T: float`, are alike in many nodes.
_LONGEST_SHARED, _MOST_SHARED = 128, 256
_short_entry = functools.lru_cache(_MOST_SHARED)(_entry)
_shared_values: dict[Bytes, Any] = {}


def _decoded(data: Bytes) -> Any:
    """Tensors are shared only if they are like sizes, which no tape can watch."""
    is_short = len(data) <= _LONGEST_SHARED
    if is_short and (known := _shared_values.get(data)) is not None:
        return known
    value = attributes.decoded(Message(data))
    is_sizes = type(value) is Tensor and value.dtype.is_integer and math.prod(value._dims) <= 8
    if is_short and (is_sizes or type(value) not in (Tensor, list)):
        if len(_shared_values) >= _MOST_SHARED:
            _shared_values.clear()
        _shared_values[data] = value
    return value


class Graph:
    def __init__(self, nodes: Iterable[Message], is_function: bool) -> None:
        self.nodes: dict[str, Node] = {}
        for message in nodes:
            name, sources = message.text(1), message.texts(3)
            require(name and name not in self.nodes, "a node has no name of its own")
            sources = sources if is_function else list(map(in_graph, sources))
            self.nodes[name] = Node(name, message.text(2), sources, message)


class Function:
    def __init__(self, message: Message) -> None:
        signature, results = message.message(1), message.mapping(4)
        self.name = signature.text(1)
        self.arguments = [each.text(1) for each in signature.messages(2)]
        self.outputs = [each.text(1) for each in signature.messages(3)]
        require(results.keys() >= set(self.outputs), f"{self.name!r:.200} lacks a result")
        self.results = [text_of(results[name]) for name in self.outputs]
        self.effects = [f"^{text_of(name)}" for name in message.mapping(6).values()]
        self.graph = Graph(message.messages(3), is_function=True)
        self._argument_defs, self._argument_notes = signature.parts(2), message.parts(7)

    def argument_specs(self, count: int) -> list[TensorSpec]:
        """Of the first so many."""
        noted = {each.integer(1): each.message(2) for each in map(Message, self._argument_notes)}
        specs = []
        for place, argument in enumerate(map(Message, self._argument_defs[: max(count, 0)])):
            shapes = noted[place].mapping(1).get("_output_shapes") if place in noted else None
            shape = partial_shape_of(Message(shapes).message(1).message(7)) if shapes else None
            specs.append(TensorSpec(shape, dtype_of(argument.integer(3))))
        return specs


class Library:
    """The main graph and the functions of one GraphDef."""

    def __init__(self, graph_def: Message) -> None:
        self._graph_def, library = graph_def, graph_def.message(2)
        self._encoded = {
            text_of(first_part(first_part(data, 1), 1)): data for data in library.parts(1)
        }
        self.version = graph_def.message(4).integer(1)
        self._functions: dict[str, Function] = {}
        self._main: Graph | None = None
        self._main_nodes: dict[str, Bytes] | None = None
        # The names of the functions that `tf.custom_gradient` left, by the marks on their nodes.
        self.gradients = {each.text(2): each.text(1) for each in library.messages(3)}

    @property
    def main(self) -> Graph:
        if self._main is None:
            self._main = Graph(self._graph_def.messages(1), is_function=False)
        return self._main

    def constant(self, name: str) -> Tensor:
        """The value of a node of the main graph, without parsing the others."""
        if self._main_nodes is None:
            self._main_nodes = {text_of(first_part(x, 1)): x for x in self._graph_def.parts(1)}
        require(name in self._main_nodes, f"the constant {name!r:.200} is missing")
        value = Node(name, "Const", [], Message(self._main_nodes.pop(name)))._value("value")
        return attributes.tensor_of(value.message(8))

    def __contains__(self, name: str) -> bool:
        return name in self._encoded

    def function(self, name: str) -> Function:
        if name not in self._functions:
            if name not in self._encoded:
                raise Malformed(f"the function {name!r:.200} is missing")
            self._functions[name] = Function(Message(self._encoded[name]))
        return self._functions[name]
