"""Proofs that two values have one shape, even where its sizes are unknown."""

import math
from collections.abc import Sequence
from itertools import zip_longest
from typing import TypeAlias

from tapeflow._src.graph.ir import Node, Value, is_static
from tapeflow._src.passes.programs import OPERATIONS

# An unknown size is named after the value and axis where it first appeared, and a shape of unknown
# rank after the value alone.
Size: TypeAlias = int | tuple[Value, int]
Key: TypeAlias = tuple[Size, ...] | Value

# Their result has the shape that their operands broadcast to, and they work element by element.
ELEMENTWISE = frozenset(OPERATIONS) | {"cast", "logical_not"}
REDUCTIONS = frozenset({"reduce_sum", "reduce_mean", "reduce_prod", "reduce_max", "reduce_min"})

# The operand that has the result's shape, or that spells it out.
_LIKE_OPERAND = {
    "softmax": 0,
    "log_softmax": 0,
    "max_pool_gradient": 1,
    "sparse_cross_entropy": 1,
    "sparse_cross_entropy_gradient": 1,
}
_SHAPE_OPERAND = {
    "broadcast_to": 1,
    "reshape": 1,
    "sum_to": 1,
    "random_uniform": 1,
    "random_normal": 1,
    "convolve_to_images": 2,
}


def size_of(value: Value) -> float:
    """The number of elements, or infinity if that is unknown."""
    shape = value.shape
    return math.inf if shape is None or None in shape else math.prod(shape)  # type: ignore[arg-type]


def _broadcast(shapes: Sequence[Sequence[Size]]) -> list[Size | None]:
    """None stands for a size at which the shapes might not fit together."""
    sizes: list[Size | None] = []
    for column in zip_longest(*map(reversed, shapes), fillvalue=1):
        others = set(column) - {1}
        sizes.append(None if len(others) > 1 else others.pop() if others else 1)
    return sizes[::-1]


def _sizes_of_result(node: Node, operands: list[tuple[Size, ...]]) -> Sequence[Size | None]:
    """What the operands tell of the first sizes of the result."""
    op, attributes, x = node.op, node.attributes, operands[0]
    if op in ELEMENTWISE:
        return _broadcast(operands)
    if op == "matmul":
        a, b = operands
        rows, columns = a[-1 if attributes[0] else -2], b[-2 if attributes[1] else -1]
        return [*_broadcast([a[:-2], b[:-2]]), rows, columns]
    if op == "transpose":
        return [x[axis] for axis in attributes]
    if op in REDUCTIONS:
        reduced = {axis % len(x) for axis in attributes[1:]}
        if attributes[0]:
            return [1 if axis in reduced else size for axis, size in enumerate(x)]
        return [size for axis, size in enumerate(x) if axis not in reduced]
    return x[:1] if op in ("convolve", "max_pool", "average_pool") else ()


class SameShapes:
    """Names the unknown sizes in a graph, whose nodes it is shown in order."""

    def __init__(self) -> None:
        self._keys: dict[Value, Key] = {}
        self._first: dict[Key, Value] = {}

    def note(self, node: Node) -> None:
        if not node.inputs or not node.outputs or is_static(node.outputs[0].shape):
            return
        result, keys = node.outputs[0], list(map(self.key, node.inputs))
        if (like := self._value_like_result(node)) is not None:
            self._keys[result] = self.key(like)
        elif result.shape is not None and not any(isinstance(key, Value) for key in keys):
            self._name(result, _sizes_of_result(node, keys))  # type: ignore[arg-type]

    def key(self, value: Value) -> Key:
        """Equal only for values of one shape."""
        shape = value.shape
        if shape is not None and None not in shape:
            return shape  # type: ignore[return-value]
        if value not in self._keys:
            self._name(value, ())
        return self._keys[value]

    def first_like(self, value: Value) -> Value:
        return self._first.get(self.key(value), value)

    def same(self, a: Value, b: Value) -> bool:
        return self.key(a) == self.key(b)

    def fits(self, small: Value, large: Value) -> bool:
        """Whether broadcasting the two is sure to give the shape of `large`."""
        few, many = self.key(small), self.key(large)
        if few in (many, ()):
            return True
        if isinstance(few, Value) or isinstance(many, Value) or len(few) > len(many):
            return False
        return all(a in (1, b) for a, b in zip(reversed(few), reversed(many), strict=False))

    def is_new(self, value: Value) -> bool:
        """Whether its shape has something unknown that no earlier value has."""
        key = self.key(value)
        if isinstance(key, Value):
            return key is value
        return any(isinstance(size, tuple) and size[0] is value for size in key)

    def _value_like_result(self, node: Node) -> Value | None:
        op, inputs = node.op, node.inputs
        if op in ELEMENTWISE:
            return next((x for x in inputs if all(self.fits(each, x) for each in inputs)), None)
        if op in _SHAPE_OPERAND:
            source = inputs[_SHAPE_OPERAND[op]].node
            return source.inputs[0] if source.op == "shape" else None
        return inputs[_LIKE_OPERAND[op]] if op in _LIKE_OPERAND else None

    def _name(self, value: Value, first_sizes: Sequence[Size | None]) -> None:
        key: Key = value
        if value.shape is not None:
            key = tuple(
                size if size is not None else found if found is not None else (value, axis)
                for axis, (size, found) in enumerate(zip_longest(value.shape, first_sizes))
            )
        self._keys[value] = key
        self._first.setdefault(key, value)
