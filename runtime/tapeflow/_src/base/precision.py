"""Computing with float16 and bfloat16 in float32, so that only the result is rounded."""

from collections.abc import Callable
from typing import Any, TypeVar

from tapeflow._native import Operand, Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.primitives import p

_Value = TypeVar("_Value")
# By identity, as comparing dtypes runs Python, and every op that is not on halves pays for this.
_HALVES = {id(dtypes.float16), id(dtypes.bfloat16)}


def is_half(value: object) -> bool:
    return isinstance(value, Operand) and id(value.dtype) in _HALVES


def working_dtype(dtype: DType) -> DType:
    return dtypes.float32 if id(dtype) in _HALVES else dtype


def widened(value: _Value) -> _Value | Tensor:
    """Halves as float32. Anything else stays as it is."""
    if isinstance(value, Operand) and id(value.dtype) in _HALVES:
        return p.cast(value, dtypes.float32)
    return value


def narrowed(result: Tensor, like: Operand) -> Tensor:
    """Undoes `widened(like)`."""
    return p.cast(result, like.dtype) if id(like.dtype) in _HALVES else result


def call_widened(rule: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """Calls a gradient's rule on halves. One that needs no other float only moves them."""
    upstream, *needs = (each if type(each) is list else [each] for each in arguments)
    if not any(is_half(each) for group in needs for each in group):
        return rule(*arguments)
    wide = [[*map(widened, each)] if type(each) is list else widened(each) for each in arguments]
    gradient: Tensor = rule(*wide)
    return gradient if gradient.dtype is dtypes.LIST else narrowed(gradient, upstream[0])
