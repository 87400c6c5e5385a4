"""Writes the programs of `fused_elementwise`, whose format native/ops/fused.cpp describes."""

from collections.abc import Collection, Sequence

from tapeflow._native import primitives
from tapeflow._src.graph.ir import Node, Value

MOST_VALUES = 64  # Operands and steps together.
FUSED_DTYPES = ("float32", "float64")

OPERATIONS = {
    name: each.fusion_code for name, each in primitives.items() if each.fusion_code is not None
}


def program(
    operands: Sequence[Value], steps: Sequence[Node], results: Collection[Value]
) -> tuple[int, ...]:
    numbers = {value: number for number, value in enumerate(operands)}
    words: list[int] = []
    for step in steps:
        reads = [numbers[value] for value in step.inputs]
        value = step.outputs[0]
        words += (OPERATIONS[step.op], *reads, *[-1] * (3 - len(reads)), int(value in results))
        numbers[value] = len(numbers)
    return tuple(words)
