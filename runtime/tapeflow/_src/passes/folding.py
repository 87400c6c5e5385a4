"""Computes, ahead of time, the nodes whose operands are all constants."""

from tapeflow._native import Tensor
from tapeflow._src.base.errors import OpError
from tapeflow._src.graph.ir import Node
from tapeflow._src.passes.shapes import size_of

# What a primitive raises for operands or attributes that it cannot take.
REFUSALS = (OpError, TypeError, ValueError)

# In elements. They bound the time that one node takes, and the memory that all of them keep.
_LARGEST_VALUE = 1 << 18
_MOST_IN_ALL = 1 << 23
_ALWAYS_WORTH_IT = 64


class Folder:
    def __init__(self) -> None:
        self._left: float = _MOST_IN_ALL

    def fold(self, node: Node) -> list[Tensor]:
        """The node's results, or none if they are left to run time."""
        operands = []
        for value in node.inputs:
            if value.constant is None or size_of(value) > _LARGEST_VALUE:
                return []
            operands.append(value.constant)
        size = sum(map(size_of, node.outputs))
        if node.op.startswith("list_") or size > min(_LARGEST_VALUE, self._left + _ALWAYS_WORTH_IT):
            return []
        try:
            results = node.type.replay(node, operands)
        except REFUSALS:
            return []  # It may never run, and if it does, the error names its line.
        self._left = max(0, self._left - size)
        return results
