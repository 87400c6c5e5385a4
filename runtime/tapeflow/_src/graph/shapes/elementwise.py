"""Rules for the primitives that map, reduce, search and make elements."""

from tapeflow._native import primitives
from tapeflow._src.base import dtypes
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import (
    broadcast,
    integers,
    position,
    product,
    replaced,
    require,
    rule,
    same_shape,
    same_size,
    shape_in,
    with_rank,
)


def _of_class(shape_class: str) -> str:
    return " ".join(name for name, each in primitives.items() if each.shape_class == shape_class)


@rule(_of_class("like_operand"))
def unary(x: Value) -> Kind:
    return x.kind


@rule(_of_class("broadcast"))
def binary(x: Value, y: Value) -> Kind:
    return x.dtype, broadcast(x.shape, y.shape)


@rule(_of_class("comparison"))
def comparison(x: Value, y: Value) -> Kind:
    return dtypes.bool, broadcast(x.shape, y.shape)


@rule("select")
def select(condition: Value, x: Value, y: Value) -> Kind:
    return x.dtype, broadcast(condition.shape, broadcast(x.shape, y.shape))


@rule("cast")
def cast(x: Value, dtype: int) -> Kind:
    return dtypes.BY_CODE[dtype], x.shape


@rule("bitcast")
def bitcast(x: Value, dtype: int) -> Kind:
    wanted = dtypes.BY_CODE[dtype]
    if x.shape is None or wanted.size == x.dtype.size:
        return wanted, x.shape
    if wanted.size < x.dtype.size:
        return wanted, (*x.shape, x.dtype.size // wanted.size)
    same_size(x.shape[position(-1, x.shape)], wanted.size // x.dtype.size)
    return wanted, x.shape[:-1]


@rule("reduce_sum reduce_prod reduce_max reduce_min reduce_any reduce_all reduce_mean reduce_norm")
def reduction(x: Value, keepdims: int, *axes: int) -> Kind:
    if x.shape is None:
        return x.kind
    reduced = {position(axis, x.shape) for axis in axes}
    require(len(reduced) == len(axes), "an axis is given twice")
    sizes = enumerate(x.shape)
    return x.dtype, tuple(
        1 if i in reduced else n for i, n in sizes if keepdims or i not in reduced
    )


@rule("argmax argmin")
def arg_reduction(x: Value, axis: int) -> Kind:
    if x.shape is None:
        return dtypes.int64, None
    axis = position(axis, x.shape)
    require(x.shape[axis] != 0, f"axis {axis} is empty")
    return dtypes.int64, replaced(x.shape, axis)


@rule("cumsum cumprod softmax log_softmax")
def along_an_axis(x: Value, axis: int = -1, *_: int) -> Kind:
    if x.shape is not None:
        position(axis, x.shape)
    return x.kind


@rule("sparse_cross_entropy")
def sparse_cross_entropy(logits: Value, labels: Value) -> Kind:
    require(logits.shape != (), "logits must have at least one dimension")
    return logits.dtype, same_shape(logits.shape and logits.shape[:-1], labels.shape)


@rule("sparse_cross_entropy_gradient")
def sparse_cross_entropy_gradient(upstream: Value, logits: Value, labels: Value) -> Kind:
    same_shape(upstream.shape, sparse_cross_entropy(logits, labels)[1])
    return logits.kind


@rule("argsort")
def argsort(x: Value, count: int, descending: int) -> Kind:
    require(count >= -1, f"k is {count}, but must not be negative")
    if x.shape is None:
        return dtypes.int64, None
    length = x.shape[position(-1, x.shape)]
    require(length is None or count <= length, f"k is {count}, but must be at most {length}")
    return dtypes.int64, (*x.shape[:-1], length if count < 0 else count)


@rule("search_sorted")
def search_sorted(sequence: Value, values: Value, after_equals: int) -> Kind:
    require(() not in (sequence.shape, values.shape), "both must have at least one dimension")
    if sequence.shape and values.shape:
        same_size(product(sequence.shape[:-1]), product(values.shape[:-1]), "numbers of rows")
    return dtypes.int64, values.shape


@rule("unique")
def unique(x: Value) -> list[Kind]:
    return [(dtypes.int64, (None,)), (dtypes.int64, with_rank(x.shape, 1))]


@rule("where")
def where(condition: Value) -> Kind:
    return dtypes.int64, (None, None if condition.shape is None else len(condition.shape))


@rule("range")
def range_(*bounds: Value) -> Kind:
    require(not any(each.shape for each in bounds), "start, limit and delta must be scalars")
    match [integers(each) if each.dtype.is_integer else None for each in bounds]:
        case [(int(start),), (int(limit),), (int(delta),)] if delta:
            return bounds[0].dtype, (max(0, -((start - limit) // delta)),)
    return bounds[0].dtype, (None,)


@rule("random_uniform random_normal")
def random(state: Value, shape: Value, dtype: int, truncated: int = False) -> Kind:
    return dtypes.BY_CODE[dtype], shape_in(shape)
