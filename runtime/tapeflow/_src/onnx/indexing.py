"""Rules for the primitives that move elements."""

from collections.abc import Callable, Sequence

from tapeflow._src.base import dtypes
from tapeflow._src.base.primitives import FAIL
from tapeflow._src.graph.ir import Node, Value
from tapeflow._src.onnx.builder import Term, Unsupported, rule, shape_of, widened

_FAR = 2**62
_COMBINERS = {
    "update": "none",
    "add": "add",
    "subtract": "add",
    "multiply": "mul",
    "max": "max",
    "min": "min",
}


def _length(vector: Value) -> int:
    length = (*shape_of(vector), 1)[0]
    if length is None:
        raise Unsupported("with an unknown number of indices")
    return length


@rule("shape", widens=False)
def shape(node: Node, x: Term) -> Term:
    return x.sizes()


@rule("range")
def range_(node: Node, start: Term, limit: Term, delta: Term) -> Term:
    return start.op("Range", limit, delta)


@rule("reshape", widens=False)
def reshape(node: Node, x: Term, sizes: Term) -> Term:
    result = node.outputs[0].shape
    if result is not None and None not in result:
        return x.reshape([size or 0 for size in result])
    return x.reshape(sizes)


@rule("transpose", widens=False)
def transpose(node: Node, x: Term, *order: int) -> Term:
    return x.op("Transpose", perm=[axis % len(order) for axis in order]) if order else x


@rule("broadcast_to", widens=False)
def broadcast_to(node: Node, x: Term, sizes: Term) -> Term:
    return x.op("Expand", x.builder.vector(sizes))


@rule("concat", widens=False)
def concat(node: Node, first: Term, *rest: Term | int) -> Term:
    *others, axis = rest
    return first.op("Concat", *others, axis=axis)


@rule("split", widens=False)
def split(node: Node, x: Term, sizes: Term, axis: int) -> list[Term]:
    given = x.builder.vector(sizes)
    left_over = x.sizes().op("Gather", [axis]) - given.op("ReduceSum") - 1
    exact = given.equal(-1).where(left_over, given)
    return x.builder.emit("Split", [x, exact], [x.dtype] * len(node.outputs), axis=axis)


def _sliced(node: Node, x: Term, bounds: Sequence[Term], masks: Sequence[int]) -> Term:
    """`x[...]`, one axis after another."""
    count, rank = _length(node.inputs[-1]), len(shape_of(node.inputs[0]))
    open_begin, open_end, ellipsis, new_axis, shrink = (
        {i for i in range(count) if mask >> i & 1} for mask in masks
    )
    axis = 0  # In the result so far.
    for i in range(count):
        begin, end, step = (
            _element(*pair, i) for pair in zip(bounds, node.inputs[-3:], strict=True)
        )
        if i in ellipsis:
            axis += rank - count + len(ellipsis | new_axis)
            continue
        if i in new_axis:
            x = x.op("Unsqueeze", [axis])
        elif i in shrink:
            x = x.op("Gather", x.builder.vector(begin).scalar(), axis=axis)
            continue
        elif i not in open_begin or i not in open_end or step != [1]:
            first, last = None if i in open_begin else begin, None if i in open_end else end
            x = _range_along(x, axis, first, last, step)
        axis += 1
    return x


_Index = Term | list[int]


def _element(vector: Term, value: Value, position: int) -> _Index:
    known = None if value.elements is None else value.elements[position]
    return vector.builder.vector(vector).op("Gather", [position]) if known is None else [known]


def _range_along(
    x: Term, axis: int, begin: _Index | None, end: _Index | None, step: _Index
) -> Term:
    vector = x.builder.vector
    if isinstance(step, list) and step[0] > 0:
        return x.op("Slice", vector(begin or [0]), vector(end or [_FAR]), [axis], step)
    is_forward, far = vector(step) > 0, vector([_FAR])
    first = vector(begin) if begin else is_forward.where(0, far)
    last = vector(end) if end else is_forward.where(far, -_FAR)
    # Going back from before the start gives nothing, where ONNX would give the first element.
    last = (~is_forward & (first + x.sizes(axis, axis + 1) < 0)).where(0, last)
    return x.op("Slice", first, last, [axis], vector(step))


@rule("slice", widens=False)
def slice_(node: Node, x: Term, begin: Term, end: Term, strides: Term, *masks: int) -> Term:
    return _sliced(node, x, (begin, end, strides), masks)


def _written(x: Term, pick: Callable[[Term], Term], values: Term, reduction: str) -> Term:
    """Writes `values` to the elements that `pick` would read.

    It picks from the elements' places, counted from 1. Place 0 takes what is to be skipped.
    """
    places = pick((x.builder.count_up(x.op("Size")) + 1).reshape(x.sizes())).flat()
    padded = x.alike(0).flat().op("Concat", x.flat(), axis=0)
    written = padded.op("ScatterElements", places, values.flat(), reduction=reduction)
    return written.op("Slice", [1], [_FAR]).reshape(x.sizes())


@rule("update_slice", widens=False)
def update_slice(
    node: Node, x: Term, values: Term, begin: Term, end: Term, strides: Term, *masks: int
) -> Term:
    return _written(
        x, lambda places: _sliced(node, places, (begin, end, strides), masks), values, "none"
    )


@rule("gather", "gather_rows", widens=False)
def gather(
    node: Node, x: Term, indices: Term, axis: int, batch_dims: int, is_nd: int, policy: int
) -> Term:
    if not batch_dims and not is_nd and policy == FAIL:
        return x.op("Gather", indices, axis=axis)
    rank, index_shape = len(shape_of(node.inputs[0])), shape_of(node.inputs[1])
    depth = index_shape[-1] if is_nd else 1
    if depth is None:
        raise Unsupported("with indices of unknown length")
    first = axis if axis >= 0 else axis + rank
    points = (
        indices.cast(dtypes.int64) if is_nd else indices.cast(dtypes.int64).op("Unsqueeze", [-1])
    )
    if depth == 0:  # Each index takes everything, which is the one item of a new axis.
        x, rank, depth = x.op("Unsqueeze", [first]), rank + 1, 1
        points = points.alike(0).op("Expand", x.builder.vector(points.sizes(0, -1), [1]))
    if policy != FAIL:
        x, points = _with_zeros_to_skip_to(x, points, first, depth)
    # GatherND takes the indexed axes right after the batch, so those between go behind for now.
    batch, between = range(batch_dims), range(batch_dims, first)
    if between:
        x = x.op(
            "Transpose",
            perm=[*batch, *range(first, first + depth), *between, *range(first + depth, rank)],
        )
    rows = x.op("GatherND", points, batch_dims=batch_dims)
    if not between:
        return rows
    end = len(index_shape) - bool(is_nd)
    rest = range(end + len(between), end + rank - depth - batch_dims)
    return rows.op(
        "Transpose", perm=[*batch, *range(end, end + len(between)), *range(batch_dims, end), *rest]
    )


def _with_zeros_to_skip_to(x: Term, points: Term, first: int, depth: int) -> tuple[Term, Term]:
    """Each indexed axis gains zeros at its end, and indices that are out of range point there."""
    sizes = x.sizes(first, first + depth)
    for axis in range(first, first + depth):
        zeros = x.alike(0).op("Expand", x.builder.vector(x.sizes(0, axis), [1], x.sizes(axis + 1)))
        x = x.op("Concat", zeros, axis=axis)
    return x, (points < 0).where(sizes, points.op("Min", sizes))


@rule(*(f"scatter_{name}" for name in _COMBINERS), widens=False)
def scatter(node: Node, x: Term, indices: Term, updates: Term, *lookup: int) -> Term:
    name = node.op.removeprefix("scatter_")
    if name != "update":
        x, updates = widened(x), widened(updates)

    def pick(places: Term) -> Term:
        return gather(node, places, indices, *lookup)

    return _written(x, pick, 0 - updates if name == "subtract" else updates, _COMBINERS[name])
