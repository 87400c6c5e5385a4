"""Reading and checking the arguments that several ops share."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from tapeflow._native import Operand, Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, IntsLike, PartialShape, Shape, TensorLike
from tapeflow._src.base.dtypes import DType, as_dtype
from tapeflow._src.base.errors import InvalidArgumentError, error, invalid, wrong_dtype
from tapeflow._src.base.executors import Handle, current_tracer, executing_eagerly
from tapeflow._src.base.primitives import p
from tapeflow._src.base.tensor_shape import with_wildcards


class OpenDims(tuple[Any, ...]):
    """The `_dims` of a traced tensor, some of which are scalars taken from its shape, `vector`."""

    vector: Tensor


def is_operand(value: object) -> bool:
    """Whether it is a tensor, a variable, or a wrapper of one such as Keras's variables."""
    return isinstance(value, Operand) or hasattr(value, "__tf_tensor__")


def static_dims(x: Any) -> tuple[Any, ...] | None:
    """Like `x._dims`, but with None for what is unknown, so that it adds nothing to a graph."""
    dims: tuple[Any, ...] | None = x._dims if x._handle is None else x.shape._dims
    return dims


def shape_of(x: Operand) -> Shape | Tensor:
    """For handing to a primitive. It works at any rank."""
    return x._dims if x._handle is None or x.shape.is_fully_defined() else p.shape(x)


def shape_hint(shape: PartialShape) -> Tensor:
    """The `shape` operand of a list primitive."""
    sizes = -1 if shape is None else with_wildcards(shape)
    return to_tensor(sizes, dtypes.int64)


def known_integers(x: Tensor) -> tuple[Any, ...] | None:
    """The elements of an integer scalar or vector, with None for those that are not at hand."""
    if x._handle is None:
        return tuple(x.numpy().reshape(-1).tolist())
    handle: Handle = x._handle
    if not x.dtype.is_integer:
        return None
    value = handle.known_value()
    return handle.known_integers() if value is None else known_integers(value)


def _settled_integers(x: Tensor) -> Shape:
    is_traced = x._handle is not None and x._handle.name is not None
    known = known_integers(x) if is_traced else tuple(x.numpy().reshape(-1).tolist())
    if known is None or None in known:
        raise error(
            TypeError,
            f"this argument must be known while tracing, but {describe(x)} is computed by the "
            "graph; pass Python integers",
        )
    return known


def none_as_size() -> Exception:
    if executing_eagerly():
        return error(ValueError, "expected a number, not None")
    return error(TypeError, "got None for a number; for an unknown size, write tf.shape(x)[i]")


def as_int(value: IntLike) -> int:
    if type(value) is int:
        return value
    if is_operand(value):
        x = to_tensor(value)
        if static_dims(x) or not x.dtype.is_integer:
            raise invalid(f"expected an integer scalar, not {describe(x)}")
        return int(x._item()) if x._handle is None else _settled_integers(x)[0]
    if value is None:
        raise none_as_size()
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
    if (tensor.ndim or 0) > 1 or not (tensor.dtype.is_integer or static_dims(tensor) == (0,)):
        raise invalid(f"expected integers, not {describe(tensor)}")
    return _settled_integers(tensor)


def refuse_scalar(what: str, value: IntsLike) -> IntsLike:
    """For the ops that, in TensorFlow, take no single integer in place of a list."""
    if isinstance(value, int) or getattr(value, "ndim", None) == 0:
        raise invalid(f"{what} must be a list, such as [{value}]")
    return value


def checked_axis(axis: IntLike, rank: int, kind: type[Exception] = InvalidArgumentError) -> int:
    """An axis counted from the start. TensorFlow's ops differ in the `kind` of error."""
    index = as_int(axis)
    if not -rank <= index < rank:
        raise error(kind, f"axis {index} is out of range for {rank} dimensions")
    return index % rank


def axis_of(x: Tensor, axis: IntLike) -> int:
    """`checked_axis`, but left to the primitive if the rank is unknown."""
    return as_int(axis) if x.ndim is None else checked_axis(axis, x.ndim)


def index_along(axis: int, index: object) -> tuple[object, ...]:
    """What applies `index` to one axis, whatever the rank."""
    others = (slice(None),) * max(axis, ~axis)
    return (*others, index) if axis >= 0 else (..., index, *others)


def describe(x: Operand) -> str:
    dims = static_dims(x)
    sizes = "..." if dims is None else ", ".join("?" if n is None else str(n) for n in dims)
    return f"{x.dtype.name}[{sizes}]"


def zero(dtype: DType) -> Tensor:
    """A scalar: 0, False or the empty string."""
    return to_tensor(b"" if dtype is dtypes.string else False, dtype)


def floats(value: TensorLike, kind: type[Exception] | None = None) -> Tensor:
    x = to_tensor(value)
    if not x.dtype.is_floating:
        message = f"expected floats, not {describe(x)}; convert with tf.cast"
        raise error(kind, message) if kind else wrong_dtype(message)
    return x


def inexact(value: TensorLike, kind: type[Exception] | None = None) -> Tensor:
    """Floats or complex numbers."""
    x = to_tensor(value)
    return x if x.dtype.is_complex else floats(x, kind)


def index_dtype(dtype: DTypeLike | None) -> DType:
    chosen = dtypes.int32 if dtype is None else as_dtype(dtype)
    if chosen is not dtypes.int32 and chosen is not dtypes.int64:
        raise wrong_dtype(f"the result must be int32 or int64, not {chosen.name}")
    return chosen


def same_dtype(*values: TensorLike) -> list[Tensor]:
    """Converts as a primitive would: to the dtype of the first tensor, else of the first value."""
    dtype = next((each.dtype for each in values if isinstance(each, Operand)), None)
    if dtype is None and values:
        leader = next((i for i, each in enumerate(values) if is_operand(each)), 0)
        return same_dtype(*values[:leader], to_tensor(values[leader]), *values[leader + 1 :])
    return [to_tensor(value, dtype) for value in values]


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


def user_code(role: str, function: Callable[..., Any] | None) -> Callable[..., Any]:
    """A callback, with its control flow converted if that of the function around it is."""
    if not callable(function):
        raise error(TypeError, f"{role} must be a function, not a {type(function).__name__}")
    tracer = current_tracer()
    return tracer.converter.converted(function) if tracer and tracer.converter else function
