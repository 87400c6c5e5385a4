"""What native primitives do with strings and complex numbers, where they have no kernel."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

from tapeflow._native import Primitive, Tensor
from tapeflow._src.base.families import load_family

_Function: TypeAlias = Callable[..., Tensor | list[Tensor]]
_Overload = TypeVar("_Overload", bound=_Function)
_OVERLOADS: dict[tuple[str, str], _Function] = {}


def overload(family: str, primitive: Primitive | str) -> Callable[[_Overload], _Overload]:
    """Call the function in place of a primitive whose first operand is a "string" or "complex".

    It takes the operands and then the attributes. Tapes and traces see only the ops that it runs.
    """

    def register(function: _Overload) -> _Overload:
        _OVERLOADS[family, primitive if isinstance(primitive, str) else primitive.name] = function
        return function

    return register


def apply_overload(
    primitive: Primitive, operands: list[Tensor], attributes: tuple[int, ...]
) -> list[Tensor] | None:
    """None leaves it to the primitive to refuse the operands."""
    return _applied(primitive.name, operands, attributes)


def conjugate(x: Tensor) -> Tensor:
    """For ops that serve real numbers too, which then load nothing of complex ones."""
    results = _applied("conjugate", [x], ()) if x.dtype.is_complex else None
    return results[0] if results else x


def _applied(name: str, operands: list[Tensor], attributes: tuple[int, ...]) -> list[Tensor] | None:
    family = "complex" if operands[0].dtype.is_complex else "string"
    if (family, name) not in _OVERLOADS:
        load_family(family)
    function = _OVERLOADS.get((family, name))
    if function is None:
        return None
    results = function(*operands, *attributes)
    return results if isinstance(results, list) else [results]
