"""Checks on the nodes of a stored graph. Each raises `fields.Malformed`."""

from collections.abc import Sequence

from tapeflow._src.base import dtypes
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.graph.ir import Kind, Node, Value, describe_kind
from tapeflow._src.io.fields import Malformed, require

CONDITION: Kind = (dtypes.bool, None)


def kinds_of(values: Sequence[Value]) -> list[Kind]:
    return [each.kind for each in values]


def require_alike(found: Sequence[Kind], expected: Sequence[Kind], what: str) -> None:
    """Either side may know more of a shape, but they cannot contradict each other."""
    is_alike = len(found) == len(expected) and all(
        one[0] is other[0]
        and (one[1] == other[1] or TensorShape(one[1]).is_compatible_with(other[1]))
        for one, other in zip(found, expected, strict=True)
    )
    if not is_alike:
        one, other = (", ".join(map(describe_kind, each)) for each in (found, expected))
        raise Malformed(f"{what} are ({one:.200}) in one place and ({other:.200}) in another")


def require_form(node: Node, inputs: list[Kind], outputs: list[Kind]) -> None:
    require_alike(kinds_of(node.inputs), inputs, "the operands")
    require_alike(kinds_of(node.outputs), outputs, "the results")
    require(not node.attributes, f"{node.op} has no attributes")


def stored_count(node: Node, most: int) -> int:
    """The one attribute of a node that counts some of its inputs."""
    require(len(node.attributes) == 1 and 0 <= node.attributes[0] <= most, "its count is wrong")
    return node.attributes[0]
