"""Reading and checking the arguments that several ops share."""

import operator
from collections.abc import Sequence
from typing import Any

from tapeflow._native import Operand, Tensor, to_tensor
from tapeflow._src import dtypes
from tapeflow._src.aliases import DTypeLike, IntLike, IntsLike, Shape, TensorLike
from tapeflow._src.dtypes import DType, as_dtype
from tapeflow._src.errors import InvalidArgumentError, error, invalid


def as_int(value: IntLike) -> int:
    if type(value) is int:
        return value
    if isinstance(value, Operand) and (value._dims or not value.dtype.is_integer):
        raise invalid(f"expected an integer scalar, not {describe(value)}")
    if value is None:
        raise error(ValueError, "expected an integer, not None; sizes must be known here")
    if isinstance(value, (list, tuple)):
        raise invalid("expected an integer, not a list")
    return operator.index(value)  # type: ignore[arg-type]


def as_ints(value: IntsLike) -> Shape:
    """One integer or a sequence of them, as a tuple."""
    if type(value) is int:
        return (value,)
    if isinstance(value, (list, tuple, range)):
        return tuple(map(as_int, value))
    tensor = to_tensor(value)
    if tensor.ndim > 1 or not (tensor.dtype.is_integer or tensor._dims == (0,)):
        raise invalid(f"expected integers, not {describe(tensor)}")
    return tuple(tensor.numpy().reshape(-1).tolist())


def as_vector(what: str, value: IntsLike) -> Shape:
    """`as_ints` for the ops that, in TensorFlow, take no single integer."""
    if isinstance(value, int) or getattr(value, "ndim", None) == 0:
        raise invalid(f"{what} must be a list, such as [{value}]")
    return as_ints(value)


def checked_axis(axis: IntLike, rank: int, kind: type[Exception] = InvalidArgumentError) -> int:
    """An axis counted from the start. TensorFlow's ops differ in the `kind` of error."""
    index = as_int(axis)
    if not -rank <= index < rank:
        raise error(kind, f"axis {index} is out of range for {rank} dimensions")
    return index % rank


def describe(x: Operand) -> str:
    return f"{x.dtype.name}{list(x._dims)}"


def floats(value: TensorLike, kind: type[Exception] = InvalidArgumentError) -> Tensor:
    x = to_tensor(value)
    if not x.dtype.is_floating:
        raise error(kind, f"expected floats, not {describe(x)}; convert with tf.cast")
    return x


def index_dtype(dtype: DTypeLike | None) -> DType:
    chosen = dtypes.int32 if dtype is None else as_dtype(dtype)
    if chosen is not dtypes.int32 and chosen is not dtypes.int64:
        raise invalid(f"the result must be int32 or int64, not {chosen.name}")
    return chosen


def same_dtype(*values: TensorLike) -> list[Tensor]:
    """Converts as a primitive would: to the dtype of the first tensor, else of the first value."""
    dtype = next((each.dtype for each in values if isinstance(each, Operand)), None)
    tensors = []
    for value in values:
        tensors.append(to_tensor(value, dtype))
        dtype = dtype or tensors[0].dtype
    return tensors


def one_of(
    what: str, value: Any, choices: Sequence[Any], kind: type[Exception] = ValueError
) -> int:
    """The position of `value` among the choices."""
    if value not in choices:
        raise error(kind, f"{what} must be {' or '.join(map(repr, choices))}, not {value!r}")
    return choices.index(value)


def refuse(what: str, value: object) -> None:
    """For an argument of TensorFlow's that tapeflow does not support."""
    if value is not None and value is not False:
        raise error(NotImplementedError, f"tapeflow does not support `{what}`; leave it out")
