"""The entry point for the tracer."""

from collections.abc import Sequence

from tapeflow._src.base.errors import error
from tapeflow._src.graph.ir import Kind, Value, describe_kind
from tapeflow._src.graph.shapes import elementwise, indexing, layout, linalg, lists, windows
from tapeflow._src.graph.shapes.algebra import RULES as RULES
from tapeflow._src.graph.shapes.algebra import MisfitError

# Importing them fills the table.
_FAMILIES = (elementwise, indexing, layout, linalg, lists, windows)


def infer(name: str, inputs: Sequence[Value], attributes: Sequence[int]) -> list[Kind]:
    """The kinds of a primitive's results. Its operands' dtypes have been checked."""
    if name not in RULES:
        raise error(ValueError, f"{name} needs operands whose shapes are fully known")
    try:
        kinds = RULES[name](*inputs, *attributes)
    except MisfitError as mistake:
        operands = ", ".join(describe_kind(each.kind) for each in inputs)
        raise error(ValueError, f"{mistake} (in {name} of {operands})") from None
    return kinds if isinstance(kinds, list) else [kinds]
