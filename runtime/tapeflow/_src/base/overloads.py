"""What native primitives do with strings and complex numbers, where they have no kernel."""

from collections.abc import Callable
from typing import TypeVar

from tapeflow._native import Primitive, Tensor
from tapeflow._src.base.families import load_family

_Overload = TypeVar("_Overload", bound=Callable[..., Tensor | list[Tensor]])
_OVERLOADS: dict[tuple[str, Primitive], Callable[..., Tensor | list[Tensor]]] = {}


def overload(family: str, primitive: Primitive) -> Callable[[_Overload], _Overload]:
    """Call the function in place of a primitive whose first operand is a "string" or "complex".

    It takes the operands and then the attributes. Tapes and traces see only the ops that it runs.
    """

    def register(function: _Overload) -> _Overload:
        _OVERLOADS[family, primitive] = function
        return function

    return register


def apply_overload(
    primitive: Primitive, operands: list[Tensor], attributes: tuple[int, ...]
) -> list[Tensor] | None:
    """None leaves it to the primitive to refuse the operands."""
    family = "complex" if operands[0].dtype.is_complex else "string"
    if (family, primitive) not in _OVERLOADS:
        load_family(family)
    function = _OVERLOADS.get((family, primitive))
    if function is None:
        return None
    results = function(*operands, *attributes)
    return results if isinstance(results, list) else [results]
