"""Sums and products of sparse tensors."""

from collections.abc import Callable
from typing import Any

from tapeflow._native import Tensor
from tapeflow._src.base.aliases import IntsLike, TensorLike
from tapeflow._src.base.arguments import known_integers
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.export import export
from tapeflow._src.ops import segments, shapes
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to
from tapeflow._src.ops.sizes import are_same_shape, as_size, refined, size_at, with_rank
from tapeflow._src.ops.unary import abs_
from tapeflow._src.sparse import indices as indexing
from tapeflow._src.sparse.layout import among_axes, longs, retain, taken, to_dense, where_true
from tapeflow._src.sparse.tensor import SparseTensor, parts_of, shaped
from tapeflow._src.values.composite import variant
from tapeflow._src.values.conversion import cast, cast_tensor, convert_to_tensor

Combine = Callable[[Tensor, Tensor, Any], Tensor]


def merged(
    indices: Tensor, values: Tensor, shape: Tensor, combine: Combine = segments.unsorted_segment_sum
) -> SparseTensor:
    """With the values at one index combined."""
    distinct, numbers = indexing.distinct.many(indices)
    return SparseTensor(distinct, combine(values, numbers, size_at(distinct, 0)), shape)


@export("sparse.add")
def add(
    a: SparseTensor | TensorLike, b: SparseTensor | TensorLike, threshold: TensorLike = 0
) -> Any:
    """The sum, which is sparse if both are. Then it lacks the values smaller than `threshold`."""
    if isinstance(a, SparseTensor) and isinstance(b, SparseTensor):
        require(are_same_shape(a.dense_shape, b.dense_shape), "the shapes must be the same")
        indices, values = p.concat([a.indices, b.indices], 0), p.concat([a.values, b.values], 0)
        total = shaped(merged(indices, values, a.dense_shape), a._dims)
        return retain(total, ~(abs_(total.values) < threshold))
    if isinstance(b, SparseTensor):
        return add(b, a)
    if not isinstance(a, SparseTensor):
        raise error(TypeError, "at least one operand must be a tf.SparseTensor")
    dense = convert_to_tensor(b, a.dtype)
    require(are_same_shape(a.dense_shape, p.shape(dense)), "the shapes must be the same")
    return p.scatter_add(dense, a.indices, a.values, 0, 0, True, FAIL)


def _paired(op: Callable[..., Tensor], a: SparseTensor, b: SparseTensor) -> SparseTensor:
    """At each index that either has. The other counts as 0 there."""
    require(are_same_shape(a.dense_shape, b.dense_shape), "the shapes must be the same")
    distinct, numbers = indexing.distinct.many(p.concat([a.indices, b.indices], 0))
    count, split = size_at(distinct, 0), size_at(a.values, 0)
    first = segments.unsorted_segment_sum(a.values, numbers[:split], count)
    second = segments.unsorted_segment_sum(b.values, numbers[split:], count)
    return shaped(SparseTensor(distinct, op(first, second), a.dense_shape), a._dims)


@export("sparse.maximum")
def maximum(sp_a: SparseTensor, sp_b: SparseTensor, name: str | None = None) -> SparseTensor:
    """The larger of each pair of elements."""
    return _paired(p.maximum, sp_a, sp_b)


@export("sparse.minimum")
def minimum(sp_a: SparseTensor, sp_b: SparseTensor, name: str | None = None) -> SparseTensor:
    """The smaller of each pair of elements."""
    return _paired(p.minimum, sp_a, sp_b)


def _reduced(
    combine: Combine, x: SparseTensor, axis: IntsLike | None, keepdims: bool | None, is_sparse: bool
) -> Any:
    indices, values, shape = parts_of(x)
    axes = count_to(size_at(shape, 0)) if axis is None else longs(axis)
    goes = among_axes(x, axes)
    kept = where_true(goes | ~goes if keepdims else ~goes)
    indices = p.gather(p.select(goes, 0, indices), kept, 1, 0, False, FAIL)
    result = merged(indices, values, taken(p.select(goes, 1, shape), kept), combine)
    known = known_integers(axes)
    if x.shape.rank is not None and known is not None and None not in known:
        gone = {each % x.shape.rank for each in known}
        sizes = enumerate(x.shape)
        shaped(result, tuple(1 if i in gone else n for i, n in sizes if keepdims or i not in gone))
    return result if is_sparse else to_dense(result)


@export("sparse.reduce_sum")
def reduce_sum(
    sp_input: SparseTensor,
    axis: IntsLike | None = None,
    keepdims: bool | None = None,
    output_is_sparse: bool = False,
    name: str | None = None,
) -> Any:
    """The sums of the values, as a dense tensor unless `output_is_sparse`."""
    return _reduced(segments.unsorted_segment_sum, sp_input, axis, keepdims, output_is_sparse)


@export("sparse.reduce_max")
def reduce_max(
    sp_input: SparseTensor,
    axis: IntsLike | None = None,
    keepdims: bool | None = None,
    output_is_sparse: bool = False,
    name: str | None = None,
) -> Any:
    """The largest of the values that are present, or 0 where there are none."""
    return _reduced(segments.unsorted_segment_max, sp_input, axis, keepdims, output_is_sparse)


@export("sparse.sparse_dense_matmul")
def sparse_dense_matmul(
    sp_a: SparseTensor | TensorLike,
    b: SparseTensor | TensorLike,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    name: str | None = None,
) -> Tensor:
    """The product of two real matrices, of which one is sparse."""
    if isinstance(sp_a, SparseTensor) and not isinstance(b, SparseTensor):
        return _product(sp_a, convert_to_tensor(b, sp_a.dtype), adjoint_a, adjoint_b)
    if isinstance(b, SparseTensor) and not isinstance(sp_a, SparseTensor):
        return shapes.transpose(sparse_dense_matmul(b, sp_a, not adjoint_b, not adjoint_a))
    raise error(TypeError, "exactly one operand must be a tf.SparseTensor")


def _product(a: SparseTensor, b: Tensor, transposes_a: bool, transposes_b: bool) -> Tensor:
    (indices, values, shape), b = parts_of(a), with_rank(b, 2)
    if (
        a.shape.rank not in (2, None)
        or b.ndim != 2
        or (b.dtype.is_complex and (transposes_a or transposes_b))
    ):
        raise error(ValueError, "expected two matrices, which are real if one is transposed")
    outer, inner = (1, 0) if transposes_a else (0, 1)
    b = shapes.transpose(b) if transposes_b else b
    require(shape[inner] == size_at(b, 0), "cannot multiply shape {} by {kind}", shape, b)
    require(indices >= 0, "indices must not be negative")
    terms = values[:, None] * taken(b, indices[:, inner])
    product = segments.unsorted_segment_sum(terms, indices[:, outer], as_size(shape[outer]))
    return refined(product, (a.shape[outer], None))


@export("sparse.map_values")
def map_values(op: Callable[..., TensorLike], *args: Any, **kwargs: Any) -> SparseTensor:
    """Call `op` with the values of the sparse arguments, which must have the same indices."""
    sparse = [each for each in (*args, *kwargs.values()) if isinstance(each, SparseTensor)]
    if not sparse:
        raise error(ValueError, "at least one argument must be a tf.SparseTensor")

    def values_of(value: object) -> object:
        if not isinstance(value, SparseTensor):
            return value
        if value.indices is not sparse[0].indices:
            require(value.indices == sparse[0].indices, "the indices must be the same")
        return value.values

    named = {name: values_of(each) for name, each in kwargs.items()}
    return sparse[0].with_values(op(*map(values_of, args), **named))


variant(SparseTensor, cast)(lambda x, dtype: x.with_values(cast_tensor(x.values, dtype)))
variant(SparseTensor, p.identity)(lambda x: x.with_values(p.identity(x.values)))
variant(SparseTensor, shapes.shape_)(lambda x, dtype: cast_tensor(x.dense_shape, dtype))
