"""Rules for reductions, scans, searches and products."""

from tapeflow._src.base import dtypes
from tapeflow._src.graph.ir import Node
from tapeflow._src.onnx.builder import Term, rule, shape_of

_REDUCERS = {"sum": "Sum", "prod": "Prod", "max": "Max", "min": "Min", "mean": "Mean", "norm": "L2"}


def _as_number(x: Term) -> Term:
    return x.cast(dtypes.int32) if x.dtype is dtypes.bool else x


@rule(*(f"reduce_{name}" for name in _REDUCERS), "reduce_any", "reduce_all")
def reduce(node: Node, x: Term, keepdims: int, *axes: int) -> Term:
    if not axes:
        return x.op("Abs") if node.op == "reduce_norm" else x
    shape = node.inputs[0].shape
    places = [axis % len(shape) for axis in axes] if shape else list(axes)
    name, keeps = node.op.removeprefix("reduce_"), int(bool(keepdims))
    if name == "any":
        return _as_number(x).op("ReduceSum", places, keepdims=keeps) > 0
    if name == "all":
        return _as_number(~x).op("ReduceSum", places, keepdims=keeps).equal(0)
    return x.op(f"Reduce{_REDUCERS[name]}", places, keepdims=keeps)


@rule("sum_to")
def sum_to(node: Node, x: Term, shape: Term) -> Term:
    sizes = x.builder.vector(shape)
    ones = x.alike([1]).op("Expand", x.sizes().sizes() - sizes.sizes())
    axes = (~x.builder.vector(ones, sizes).equal(x.sizes())).op("NonZero").flat()
    return x.op("ReduceSum", axes, noop_with_empty_axes=1).reshape(sizes)


@rule("argmax", "argmin")
def arg_extreme(node: Node, x: Term, axis: int) -> Term:
    shape, kind = node.inputs[0].shape, "ArgMax" if node.op == "argmax" else "ArgMin"
    return _as_number(x).op(kind, axis=axis % len(shape) if shape else axis, keepdims=0)


@rule("cumsum")
def cumsum(node: Node, x: Term, axis: int, exclusive: int, reverse: int) -> Term:
    place = x.builder.literal(axis, dtypes.int64)
    return x.op("CumSum", place, exclusive=int(bool(exclusive)), reverse=int(bool(reverse)))


@rule("softmax", "log_softmax")
def softmax(node: Node, logits: Term) -> Term:
    return logits.op("Softmax" if node.op == "softmax" else "LogSoftmax", axis=-1)


@rule("sparse_cross_entropy")
def sparse_cross_entropy(node: Node, logits: Term, labels: Term) -> Term:
    places = labels.op("Unsqueeze", [-1])
    return (
        -logits.op("LogSoftmax", axis=-1).op("GatherElements", places, axis=-1).op("Squeeze", [-1])
    )


@rule("argsort")
def argsort(node: Node, x: Term, count: int, descending: int) -> Term:
    wanted = x.alike([count]) if count > 0 else x.sizes(-1)
    results = [x.dtype, dtypes.int64]
    order = x.builder.emit("TopK", [x, wanted], results, largest=int(bool(descending)))[1]
    return order if count else order.op("Slice", [0], [0], [-1])


@rule("search_sorted")
def search_sorted(node: Node, sorted_rows: Term, values: Term, after_equals: int) -> Term:
    """Compares each with each, as ONNX has no search."""
    rows = sorted_rows.reshape(values.sizes(0, -1), [1], sorted_rows.sizes(-1))
    before = rows.op("LessOrEqual" if after_equals else "Less", values.op("Unsqueeze", [-1]))
    last = len(shape_of(node.inputs[1]))
    return before.cast(dtypes.int64).op("ReduceSum", [last], keepdims=0)


@rule("unique")
def unique(node: Node, x: Term) -> list[Term]:
    keys = x if x.dtype.is_floating else x.cast(dtypes.int64)
    return x.builder.emit("Unique", [keys], [keys.dtype, dtypes.int64, dtypes.int64], sorted=0)[1:]


@rule("where")
def where(node: Node, condition: Term) -> Term:
    # With an axis more, as runtimes disagree on scalars.
    coordinates = condition.op("Unsqueeze", [0]).op("NonZero").op("Transpose", perm=[1, 0])
    return coordinates.op("Slice", [1], [2**31 - 1], [1])


@rule("matmul")
def matmul(node: Node, a: Term, b: Term, *transposes: int) -> Term:
    factors = [a, b]
    for side, is_transposed in enumerate(transposes):
        if is_transposed:
            rank = len(shape_of(node.inputs[side]))
            order = [*range(rank - 2), rank - 1, rank - 2]
            factors[side] = factors[side].op("Transpose", perm=order)
    return factors[0].op("MatMul", factors[1])


@rule("det")
def det(node: Node, a: Term) -> Term:
    return a.op("Det")
