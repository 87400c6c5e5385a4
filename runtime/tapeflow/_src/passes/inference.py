"""The dtypes and shapes of a new node, as tracing would find them."""

from collections.abc import Sequence

from tapeflow._native import primitives
from tapeflow._src.errors import OpError
from tapeflow._src.graph.inference import note_constant, result_kinds
from tapeflow._src.graph.ir import Kind, Value

# What a primitive raises for operands or attributes that it cannot take.
REFUSALS = (OpError, TypeError, ValueError)


def kinds_of(op: str, inputs: Sequence[Value], attributes: tuple[int, ...]) -> Sequence[Kind]:
    for value in inputs:
        if value.constant is not None:
            note_constant(value, value.constant)  # The copies that passes make lack `elements`.
    return result_kinds(primitives[op], inputs, attributes)
