"""Nodes that reach outside the graph: printing, assertions and Python callbacks."""

from __future__ import annotations

import functools
import json
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tapeflow._native import Tensor, is_tracked, record_op, recorders, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import is_operand
from tapeflow._src.base.dtypes import is_inexact
from tapeflow._src.base.errors import InvalidArgumentError, at_node, error
from tapeflow._src.base.executors import Executor, executing_on
from tapeflow._src.base.runs import once
from tapeflow._src.export import export
from tapeflow._src.graph.checking import CONDITION, kinds_of, require_form
from tapeflow._src.graph.ir import (
    Graph,
    Instruction,
    Kind,
    Node,
    NodeType,
    Numbering,
    Record,
    Step,
    Tables,
    kind_of,
    new_input,
)
from tapeflow._src.io.fields import field, items, require
from tapeflow._src.tracing.trace import current_trace
from tapeflow._src.values import nest

_HOLE = "\0"


class _Hole:
    def __repr__(self) -> str:
        return _HOLE


class Message(NamedTuple):
    """Text with the node's data between its `pieces`, showing `summarize` items or, if -1, all."""

    pieces: tuple[str, ...]
    summarize: int = 3
    stream: str = "stderr"  # Or "stdout".


class _OnHost(NodeType):
    has_effect = True
    step = Step.HOST

    def perform(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        raise NotImplementedError

    def replay(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        return effect(self, inputs, node.payload, kinds_of(node.outputs))

    def lower(self, node: Node) -> Instruction:
        return self.step, None, functools.partial(self.perform, node)


class _Callback(_OnHost):
    """Its payload is a function from the list of its inputs to that of its outputs."""

    name = "host"

    def perform(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        results: list[Tensor] = node.payload(inputs)
        return results

    def store(self, node: Node, numbering: Numbering) -> Record:
        place = f" at {node.site[0]}, line {node.site[1]}," if node.site else ""
        reason = "runs Python code, which cannot be stored; write it with tf ops"
        raise error(ValueError, f"the node '{node.name}'{place} {reason}")


class _Print(_OnHost):
    """Its payload is a `Message`, and its inputs are the data of that."""

    name = "print"
    leading: tuple[Kind, ...] = ()  # The inputs before the data.

    def perform(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        stream = sys.stdout if node.payload.stream == "stdout" else sys.stderr
        stream.write(_filled(node.payload, inputs))
        stream.flush()
        return []

    def store(self, node: Node, numbering: Numbering) -> Record:
        pieces, summarize, stream = node.payload
        return {"pieces": list(pieces), "summarize": int(summarize), "stream": stream}

    def load(self, node: Node, record: Record, tables: Tables) -> None:
        pieces, stream = tuple(items(record, "pieces", str)), field(record, "stream", str)
        node.payload = Message(pieces, field(record, "summarize", int), stream)
        data = kinds_of(node.inputs[len(self.leading) :])
        require_form(node, [*self.leading, *data], [])
        require(len(pieces) == len(data) + 1, "its text does not fit its data")
        require(stream in ("stdout", "stderr"), "its stream is unknown")


class _Assert(_Print):
    """Raises its message unless all of its first input holds."""

    name = "assert"
    leading = (CONDITION,)
    step = Step.CHECK

    def perform(self, node: Node, inputs: list[Tensor]) -> list[Tensor]:
        if not np.all(inputs[0].numpy()):
            raise at_node(InvalidArgumentError, _filled(node.payload, inputs[1:]), node)
        return []


CALLBACK, PRINT, ASSERT = _Callback(), _Print(), _Assert()


class Differentiable:
    """The payload of a callback that has a gradient. Its last result says which call it was."""

    def __call__(self, inputs: list[Tensor]) -> list[Tensor]:
        raise NotImplementedError

    def under_tape(self) -> Differentiable:
        """For a node whose gradient may be traced, which can then be only by its inputs."""
        return self

    def gradient(
        self, inputs: list[Tensor], places: list[int], ticket: Tensor, upstream: list[Tensor | None]
    ) -> list[Tensor]:
        """By the inputs at these places."""
        raise NotImplementedError


def effect(
    op: _OnHost, inputs: list[Tensor], payload: Any, kinds: Sequence[Kind] = ()
) -> list[Tensor]:
    """Add such a node to the trace, or with none, carry it out."""
    is_differentiable = isinstance(payload, Differentiable)
    if trace := current_trace():
        if is_differentiable and any(not tape.run for tape in recorders()):
            payload = payload.under_tape()
        results = trace.emit(op, inputs, kinds, payload=payload)
    elif not is_differentiable:
        return once(lambda: _performed(op, inputs, payload, kinds))
    elif any(each._handle and each._handle.parts for each in inputs):
        results = _performed(op, inputs, payload, kinds)
    else:
        return _performed(op, inputs, payload, kinds)  # The tapes see its own ops.
    if is_differentiable:
        places = [i for i, x in enumerate(inputs) if is_inexact(x.dtype) and is_tracked(x)]
        backward = functools.partial(payload.gradient, inputs, places, results[-1])
        record_op([inputs[i] for i in places], results, backward)
    return results


def _performed(
    op: _OnHost, inputs: list[Tensor], payload: Any, kinds: Sequence[Kind]
) -> list[Tensor]:
    divided = [each._handle for each in inputs if each._handle and each._handle.parts]
    if not divided:
        return op.perform(Node(op, (), (), payload=payload), inputs)
    executor: Executor = divided[0].executor
    node = Node(op, [new_input(*kind_of(each)) for each in inputs], kinds, payload=payload)
    with executing_on(None, []):
        return executor.call(Graph(node.inputs, [node], node.outputs), inputs)


def runtime_check(condition: TensorLike, message: str, *data: TensorLike) -> None:
    """Raise InvalidArgumentError unless all of `condition` holds. The data fill each "{}"."""
    inputs = [to_tensor(condition, dtypes.bool), *map(to_tensor, data)]
    effect(ASSERT, inputs, Message(tuple(message.split("{}", len(data)))))


def _filled(message: Message, data: list[Tensor]) -> str:
    is_alone = len(data) == 1 and not "".join(message.pieces).strip()
    if is_alone and data[0].dtype is dtypes.string and data[0].ndim == 0:  # Only then, no quotes.
        return str(data[0].numpy(), errors="backslashreplace").join(message.pieces)
    texts = [formatted(np.asarray(each), message.summarize) for each in data]
    return "".join(piece + text for piece, text in zip(message.pieces, [*texts, ""], strict=True))


def formatted(array: Any, edge: int, depth: int = 1) -> str:
    """Like TensorFlow: bools as numbers, floats to full precision, and `edge` items at each end."""
    if isinstance(array, bytes):
        return json.dumps(array.decode(errors="backslashreplace"), ensure_ascii=False)
    if array.ndim == 0:
        if array.dtype.kind == "O":
            return formatted(array.item(), edge)
        if array.dtype.kind == "c":
            return f"({formatted(array.real, edge)},{formatted(array.imag, edge)})"
        if array.dtype.kind in "biu":
            return str(int(array))
        for digits in (15, 17) if array.dtype == np.float64 else (6, 9):
            text = f"{float(array):.{digits}g}"
            if array.dtype.type(text) == array:
                break
        return text
    is_cut = 0 <= 2 * edge < len(array)
    rows = [*array[:edge], None, *array[len(array) - edge :]] if is_cut else list(array)
    gap = "\n" * (array.ndim - 1) + " " * (depth if array.ndim > 1 else 1)
    parts = ("..." if row is None else formatted(row, edge, depth + 1) for row in rows)
    return f"[{gap.join(parts)}]"


def _template(values: Sequence[Any], gap: str) -> tuple[list[str], list[Tensor]]:
    """The values as text, cut where their tensors go."""
    pieces, data = [""], []

    def hole_for(leaf: Any) -> Any:
        if not is_operand(leaf):
            return leaf
        data.append(to_tensor(leaf))
        return _Hole()

    for position, item in enumerate(values):
        holes_before = len(data)
        has_tensors = any(is_operand(leaf) for leaf in nest.flatten(item))
        shown = _in_key_order(nest.map_structure(hole_for, item)) if has_tensors else item
        first, *rest = str(shown).split(_HOLE, len(data) - holes_before)
        pieces[-1] += (gap if position else "") + first
        pieces += rest
    return pieces, data


def _in_key_order(item: Any) -> Any:
    """Dicts as `nest` visits them, so that the holes and the tensors are in one order."""
    if isinstance(item, dict):
        return {key: _in_key_order(item[key]) for key in sorted(item)}
    if isinstance(item, (list, tuple)):
        children = map(_in_key_order, item)
        return type(item)(*children) if hasattr(item, "_fields") else type(item)(children)
    return item


@export("print")
def print_(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> None:
    """Print each time the code runs, traced or not, to `sys.stderr` or `sys.stdout`.

    `summarize` is how many items to show at each end of a dimension, or -1 for all.
    """
    if output_stream is not None and output_stream not in (sys.stdout, sys.stderr):
        raise error(ValueError, "output_stream must be sys.stdout or sys.stderr")
    pieces, data = _template(inputs, sep)
    pieces[-1] += end
    stream = "stdout" if output_stream is sys.stdout else "stderr"
    effect(PRINT, data, Message(tuple(pieces), summarize, stream))


@export("Assert", "debugging.Assert")
def assert_(
    condition: TensorLike,
    data: Sequence[Any],
    summarize: int | None = None,
    name: str | None = None,
) -> None:
    """Raise InvalidArgumentError, showing `data`, unless `condition` holds."""
    holds = to_tensor(condition, dtypes.bool)
    if holds.dtype is not dtypes.bool:
        raise error(TypeError, f"the condition must be bool, not {holds.dtype.name}")
    pieces, tensors = _template(["assertion failed:", *data], " ")
    effect(ASSERT, [holds, *tensors], Message(tuple(pieces), 3 if summarize is None else summarize))
