"""What can be known of a primitive's results before it runs."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from tapeflow._native import Primitive, Tensor, proxy, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.errors import OpError
from tapeflow._src.graph.ir import Kind, Node, Value
from tapeflow._src.graph.shapes import partial
from tapeflow._src.graph.shapes.elements import elements_of

# Values up to this size are worked out while tracing, as they may be the shapes of others.
_MOST_KNOWN_ELEMENTS = 64
_SIZED_BY_DATA = frozenset({"unique", "where"})


def result_kinds(
    primitive: Primitive, inputs: Sequence[Value], attributes: tuple[int, ...]
) -> Sequence[Kind]:
    """By the native rule if that has all it needs. Mistakes raise TypeError or ValueError."""
    no_handle: Any = None  # These tensors are only looked at.
    operands = [
        proxy(x.dtype, x.shape, no_handle) if x.constant is None else x.constant for x in inputs
    ]
    kinds = primitive.infer(operands, attributes)
    if kinds is None or primitive.name in _SIZED_BY_DATA:
        return partial.infer(primitive.name, inputs, attributes)
    return kinds


def primitive_node(
    primitive: Primitive, inputs: Sequence[Value], attributes: tuple[int, ...]
) -> Node:
    """A node with the hints of its outputs set. Call it with no executor or tape active."""
    kinds = result_kinds(primitive, inputs, attributes)
    node = Node(primitive.name, inputs, kinds, attributes)
    known = [each.constant for each in inputs if each.constant is not None]
    if len(known) == len(inputs) and all(map(_is_small, kinds)):
        with suppress(OpError):  # It fails when it runs, if it ever does.
            for value, result in zip(node.outputs, primitive.apply(known, attributes), strict=True):
                note_constant(value, result)
    elif _is_short_index(first := node.outputs[0]):
        _note_elements(first, elements_of(node.op, inputs, attributes, first.kind))
    return node


def _is_small(kind: Kind) -> bool:
    shape: Any = kind[1]
    return (
        kind[0] is not dtypes.LIST
        and shape is not None
        and None not in shape
        and math.prod(shape) <= _MOST_KNOWN_ELEMENTS
    )


def _is_short_index(value: Value) -> bool:
    is_index = value.dtype is dtypes.int32 or value.dtype is dtypes.int64
    return is_index and _is_small(value.kind) and len(value.shape or ()) <= 1


def note_constant(value: Value, tensor: Tensor) -> None:
    value.constant = tensor
    if _is_short_index(value):
        numbers: Any = memoryview(tensor).tolist()
        value.elements = tuple(numbers) if value.shape else (numbers,)


def _note_elements(value: Value, elements: tuple[int | None, ...] | None) -> None:
    value.elements = elements
    if elements is not None and None not in elements:
        value.constant = to_tensor(elements if value.shape else elements[0], value.dtype)
