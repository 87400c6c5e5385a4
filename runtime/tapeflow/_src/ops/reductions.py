"""Reductions and scans. `axis` is one axis, several, or None for all."""

from tapeflow._native import Primitive, Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, IntsLike, TensorLike
from tapeflow._src.base.arguments import as_int, as_ints, floats, inexact, shape_of
from tapeflow._src.base.dtypes import as_dtype
from tapeflow._src.base.errors import wrong_dtype
from tapeflow._src.base.overloads import conjugate
from tapeflow._src.base.precision import narrowed, widened
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.ops import computed_axes
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.sizes import Size, as_number, count_of, larger
from tapeflow._src.ops.unary import is_finite
from tapeflow._src.values.composite import NotDense
from tapeflow._src.values.conversion import cast_tensor


def _reduce(
    primitive: Primitive, value: TensorLike, axis: IntsLike | None, keepdims: bool | None
) -> Tensor:
    if type(axis) is int:
        return primitive(value, bool(keepdims), axis)
    try:
        x = to_tensor(value)
    except NotDense as refusal:
        return refusal.instead(primitive, value, keepdims, axis)
    if axis is None and x.ndim is not None:
        return primitive(x, bool(keepdims), tuple(range(x.ndim)))
    if (unknown := computed_axes.computed(axis)) is not None:
        return computed_axes.reduced(
            lambda rows: primitive(rows, False, 1), x, unknown, bool(keepdims)
        )
    if axis is not None:
        return primitive(x, bool(keepdims), as_ints(axis))
    result = primitive(p.reshape(x, (-1,)), False, 0)
    return p.reshape(result, p.shape(x) * 0 + 1) if keepdims else result


@export("math.reduce_sum", "reduce_sum")
def reduce_sum(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """The sum. Floats are added pairwise, and halves in float32."""
    return _reduce(p.reduce_sum, input_tensor, axis, keepdims)


@export("math.reduce_prod", "reduce_prod")
def reduce_prod(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """The product."""
    return _reduce(p.reduce_prod, input_tensor, axis, keepdims)


@export("math.reduce_max", "reduce_max")
def reduce_max(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """The largest element, or NaN if any is."""
    return _reduce(p.reduce_max, input_tensor, axis, keepdims)


@export("math.reduce_min", "reduce_min")
def reduce_min(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """The smallest element, or NaN if any is."""
    return _reduce(p.reduce_min, input_tensor, axis, keepdims)


def _bools(value: TensorLike) -> TensorLike:
    try:
        return to_tensor(value, dtypes.bool)
    except NotDense:
        return value


@export("math.reduce_all", "reduce_all")
def reduce_all(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """Whether every bool is true."""
    return _reduce(p.reduce_all, _bools(input_tensor), axis, keepdims)


@export("math.reduce_any", "reduce_any")
def reduce_any(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """Whether some bool is true."""
    return _reduce(p.reduce_any, _bools(input_tensor), axis, keepdims)


@export("math.reduce_mean", "reduce_mean")
def reduce_mean(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """The mean. That of integers is rounded toward zero."""
    try:
        x = to_tensor(input_tensor)
    except NotDense as refusal:
        return refusal.instead(reduce_mean, input_tensor, axis, keepdims)
    if not x.dtype.is_integer:
        return _reduce(p.reduce_mean, x, axis, keepdims)
    is_unsigned = x.dtype.is_unsigned
    total = reduce_sum(
        cast_tensor(x, dtypes.uint64 if is_unsigned else dtypes.int64), axis, keepdims
    )
    count = as_number(larger(1, _terms_in_each(x, total)), total.dtype)
    mean = (
        total // count if is_unsigned else p.select(total < 0, total + (count - 1), total) // count
    )
    return cast_tensor(mean, x.dtype)


@export("math.reduce_logsumexp", "reduce_logsumexp")
def reduce_logsumexp(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """log(sum(exp(x))), without overflow."""
    given = floats(input_tensor)
    x = widened(given)
    peak = reduce_max(p.stop_gradient(x), axis, keepdims=True)
    shift = p.select(is_finite(peak), peak, 0)
    # The sum is under 1 only if every element is -inf, and then no gradient should flow.
    result = p.log(p.maximum(reduce_sum(p.exp(x - shift), axis, keepdims), 1))
    return narrowed(result + p.reshape(peak, shape_of(result)), given)


@export("math.reduce_variance")
def reduce_variance(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """The mean squared distance from the mean."""
    x = inexact(input_tensor, TypeError)
    gaps = _centered(x, axis)
    if x.dtype.is_complex:
        return reduce_mean(p.cast(gaps * conjugate(gaps), x.dtype.real_dtype), axis, keepdims)
    return narrowed(reduce_mean(p.square(gaps), axis, keepdims), x)


def _centered(x: Tensor, axis: IntsLike | None) -> Tensor:
    wide = widened(x)
    return wide - reduce_mean(wide, axis, keepdims=True)


def _terms_in_each(x: Tensor, reduced: Tensor) -> Size:
    return count_of(shape_of(x)) // larger(1, count_of(shape_of(reduced)))


@export("math.reduce_std")
def reduce_std(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """The square root of `reduce_variance`. Its gradient is zero where it is zero."""
    x = inexact(input_tensor, TypeError)
    length = reduce_euclidean_norm(_centered(x, axis), axis, keepdims)
    length = cast_tensor(length, length.dtype.real_dtype)
    return narrowed(length / as_number(_terms_in_each(x, length), length.dtype) ** 0.5, x)


@export("math.reduce_euclidean_norm")
def reduce_euclidean_norm(
    input_tensor: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool = False,
    name: str | None = None,
) -> Tensor:
    """The square root of the sum of squares, even if those overflow. Its gradient at 0 is 0."""
    return _reduce(p.reduce_norm, input_tensor, axis, keepdims)


@export("math.count_nonzero")
def count_nonzero(
    input: TensorLike,
    axis: IntsLike | None = None,
    keepdims: bool | None = None,
    dtype: DTypeLike = dtypes.int64,
    name: str | None = None,
) -> Tensor:
    """How many elements are not zero, or not the empty string."""
    x = to_tensor(input)
    truths = p.not_equal(x, b"") if x.dtype is dtypes.string else cast_tensor(x, dtypes.bool)
    flags = p.cast(truths, dtypes.int64)
    return cast_tensor(_reduce(p.reduce_sum, flags, axis, keepdims), as_dtype(dtype))


def _on_axis(primitive: Primitive, x: TensorLike, axis: IntLike, *flags: bool) -> Tensor:
    if (unknown := computed_axes.computed(axis)) is None:
        return primitive(x, as_int(axis), *flags)
    return computed_axes.along_axis(
        lambda block: primitive(block, 1, *flags), to_tensor(x), unknown
    )


def _position(
    primitive: Primitive, x: TensorLike, axis: IntLike | None, output_type: DTypeLike
) -> Tensor:
    dtype = as_dtype(output_type)
    if not dtype.is_integer:
        raise wrong_dtype(f"output_type must be an integer dtype, not {dtype.name}")
    places = _on_axis(primitive, x, 0 if axis is None else axis)
    if dtype.size < dtypes.int32.size:
        require(places <= dtype.max, f"an index is beyond {dtype.name}; use a wider output_type")
    return cast_tensor(places, dtype)


@export("math.argmax", "argmax")
def argmax(
    input: TensorLike,
    axis: IntLike | None = None,
    output_type: DTypeLike = dtypes.int64,
    name: str | None = None,
) -> Tensor:
    """The first index of the largest element along `axis`, by default 0. NaN is passed over."""
    return _position(p.argmax, input, axis, output_type)


@export("math.argmin", "argmin")
def argmin(
    input: TensorLike,
    axis: IntLike | None = None,
    output_type: DTypeLike = dtypes.int64,
    name: str | None = None,
) -> Tensor:
    """The first index of the smallest element along `axis`, by default 0. NaN is passed over."""
    return _position(p.argmin, input, axis, output_type)


@export("math.cumsum", "cumsum")
def cumsum(
    x: TensorLike,
    axis: IntLike = 0,
    exclusive: bool = False,
    reverse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Running sums. An `exclusive` one leaves out its own element."""
    return _on_axis(p.cumsum, x, axis, bool(exclusive), bool(reverse))


@export("math.cumprod")
def cumprod(
    x: TensorLike,
    axis: IntLike = 0,
    exclusive: bool = False,
    reverse: bool = False,
    name: str | None = None,
) -> Tensor:
    """Running products. An `exclusive` one leaves out its own element."""
    return _on_axis(p.cumprod, x, axis, bool(exclusive), bool(reverse))
