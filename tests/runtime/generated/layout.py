"""Ops that move elements."""

import numpy as np

from generated.drawing import ANY, NUMBERS, WIDE, Case, call, generator


def any_array(draw, min_rank=0, least=0):
    return draw.array(draw.shape(min_rank, least=least), draw.pick(ANY))


@generator
def index(draw):
    x, items = any_array(draw), []
    for size in x.shape[: draw.integer(0, x.ndim)]:
        bounds = [None if draw.chance(0.4) else draw.integer(-size - 2, size + 2) for _ in range(2)]
        step = 0 if draw.slips() else draw.pick([None, 1, 2, 3, -1, -2])
        items.append(
            draw.integer(-size, size - 1) if size and draw.chance(0.3) else slice(*bounds, step)
        )
    if draw.chance(0.3):
        items = [..., *(slice(None, None, -1) for _ in items)]
    if draw.chance(0.3):
        items.insert(draw.integer(0, len(items)), None)
    return Case(f"x[{items}]", lambda tf, x: x[tuple(items)], [x], lambda x: x[tuple(items)])


@generator
def block(draw):
    x = any_array(draw)
    begin = [draw.integer(0, size) for size in x.shape]
    sizes = [draw.integer(-1, size - start) for size, start in zip(x.shape, begin, strict=True)]
    parts = tuple(
        slice(start, None if n < 0 else start + n) for start, n in zip(begin, sizes, strict=True)
    )
    return call("slice", [x], lambda x: x[parts], begin, sizes) if x.ndim else block(draw)


@generator
def transpose(draw):
    x = draw.array([size * draw.pick([1, 1, 5]) for size in draw.shape(1, 3)], draw.pick(ANY))
    order = draw.axes(x.shape) if draw.slips() else draw.rng.permutation(x.ndim).tolist()
    return call("transpose", [x], lambda x: x.transpose(order), order)


@generator
def reshape(draw):
    x = any_array(draw, 1, least=1)
    shape = [size + draw.slips() for size in draw.rng.permutation(x.shape).tolist()]
    shape[draw.rng.integers(len(shape))] = -1
    return call("reshape", [x], lambda x: x.reshape(shape), shape)


@generator
def expand_and_squeeze(draw):
    x = any_array(draw)
    axis = draw.axis((*x.shape, 1))
    if draw.chance():
        return call("expand_dims", [x], lambda x: np.expand_dims(x, axis), axis)
    axes = [each for each in draw.axes(x.shape) if draw.faulty or x.shape[each] == 1] or None
    return call("squeeze", [x], lambda x: np.squeeze(x, axes and tuple(axes)), axes)


@generator
def join(draw):
    name, shape, dtype = draw.pick(["concat", "stack"]), draw.shape(1), draw.pick(ANY)
    axis = draw.axis(shape)
    shapes = [list(shape) for _ in range(draw.pick([2, 2, 3, 7]))]
    for each in shapes if name == "concat" else ():
        each[axis % len(shape)] = draw.size()
    arrays = [draw.array(each, dtype) for each in shapes]
    return Case(
        f"{name} {axis}",
        lambda tf, *xs: getattr(tf, name)(list(xs), axis),
        arrays,
        lambda *xs: getattr(np, name)(xs, axis),
    )


@generator
def split(draw):
    x = any_array(draw, 1)
    axis = draw.axis(x.shape)
    if draw.chance():
        return call("unstack", [x], lambda x: list(np.moveaxis(x, axis, 0)), axis=axis)
    cut = draw.integer(0, x.shape[axis % x.ndim])
    return call("split", [x], lambda x: np.split(x, [cut], axis), [cut, -1], axis)


@generator
def tile(draw):
    x = any_array(draw, 1)
    counts = [draw.integer(0, 3) for _ in x.shape]
    return call("tile", [x], lambda x: np.tile(x, counts), counts)


@generator
def repeat(draw):
    x = any_array(draw, 1)
    axis = draw.axis(x.shape)
    counts = (
        draw.integer(0, 3) if draw.chance() else draw.array([x.shape[axis % x.ndim]], "int32", 0, 3)
    )
    return call("repeat", [x], lambda x: np.repeat(x, counts, axis), counts, axis)


@generator
def pad(draw):
    x, mode = (
        draw.array(draw.shape(1, least=1), draw.pick(NUMBERS)),
        draw.pick(["constant", "reflect", "symmetric"]),
    )
    paddings = [[draw.integer(0, size - (mode == "reflect")) for _ in range(2)] for size in x.shape]
    return call("pad", [x], lambda x: np.pad(x, paddings, mode), paddings, mode.upper())


@generator
def reverse_and_roll(draw):
    x = any_array(draw, 1)
    axes = draw.axes(x.shape) or [0]
    if draw.chance():
        return call("reverse", [x], lambda x: np.flip(x, axes), axes)
    shifts = [draw.integer(-20, 20) for _ in axes]
    return call("roll", [x], lambda x: np.roll(x, shifts, axes), shifts, axes)


@generator
def broadcast_to(draw):
    shape = draw.shape(1)
    return call(
        "broadcast_to",
        [draw.array(draw.broadcastable(shape), draw.pick(ANY))],
        lambda x: np.broadcast_to(x, shape),
        shape,
    )


@generator
def gather(draw):
    x = any_array(draw, 1, least=1)
    axis = draw.axis(x.shape)
    indices = draw.indices(draw.shape(0, 2), x.shape[axis % x.ndim])
    return call("gather", [x, indices], lambda x, i: np.take(x, i, axis), axis=axis)


@generator
def batched_gather(draw):
    x = any_array(draw, 2, least=1)
    batch = draw.integer(1, x.ndim - 1)
    indices = draw.indices((*x.shape[:batch], draw.size()), x.shape[batch % x.ndim])

    def expected(x, i):
        return np.take_along_axis(x, i.reshape(i.shape + (1,) * (x.ndim - i.ndim)), batch)

    return call("gather", [x, indices], expected, batch_dims=batch)


def coordinates(draw, shape):
    depth, lead = draw.rng.integers(1, len(shape) + 1), draw.shape(1, 2)
    columns = [draw.rng.integers(size + draw.slips(), size=lead) for size in shape[:depth]]
    return np.stack(columns, -1), lead + shape[depth:]


@generator
def gather_nd(draw):
    x = any_array(draw, 1, least=1)
    return call(
        "gather_nd",
        [x, coordinates(draw, x.shape)[0]],
        lambda x, i: x[tuple(np.moveaxis(i, -1, 0))],
    )


@generator
def scatter_nd(draw):
    name, function = draw.pick(
        [("add", np.add), ("sub", np.subtract), ("max", np.maximum), ("min", np.minimum)]
    )
    x = draw.array(draw.shape(1, least=1), draw.pick((*WIDE, "int32", "int64")))
    indices, shape = coordinates(draw, x.shape)

    def expected(x, i, updates):
        function.at(result := x.copy(), tuple(np.moveaxis(i, -1, 0)), updates)
        return result

    return call(
        f"tensor_scatter_nd_{name}", [x, indices, draw.array(shape, x.dtype.name)], expected
    )


@generator
def mask(draw):
    x = any_array(draw, 1)
    flags = draw.array(x.shape[: draw.integer(1, x.ndim)], "bool")
    if draw.chance(0.3):
        return call("where", [flags], np.argwhere)
    return call("boolean_mask", [x, flags], lambda x, flags: x[flags])


@generator
def segments(draw):
    name, is_sorted = draw.pick(["sum", "mean", "max", "min"]), draw.chance()
    x = draw.array(
        draw.shape(1, least=1), draw.dtype(WIDE if name == "mean" else (*WIDE, "int32", "int64"))
    )
    ids = draw.indices(x.shape[:1], 4)

    def expected(x, ids):
        count, bounds = (
            ids[-1] + 1 if is_sorted else 4,
            (np.finfo if x.dtype.kind == "f" else np.iinfo)(x.dtype),
        )
        empty = 0 if is_sorted else {"max": bounds.min, "min": bounds.max}.get(name, 0)
        rows = [
            getattr(np, name)(x[ids == i], 0) if i in ids else np.full(x.shape[1:], empty)
            for i in range(count)
        ]
        return np.array(rows, x.dtype)

    if is_sorted:
        return call(f"math.segment_{name}", [x, ids if draw.slips() else np.sort(ids)], expected)
    return call(f"math.unsorted_segment_{name}", [x, ids], expected, 4)


@generator
def one_hot(draw):
    labels, depth = (
        draw.array(draw.shape(0, 3), draw.pick(["int32", "int64", "uint8"]), -1, 5),
        draw.integer(0, 5),
    )
    axis = draw.integer(-1, labels.ndim)
    return call(
        "one_hot",
        [labels],
        lambda x: np.moveaxis(x[..., None] == np.arange(depth), -1, axis).astype("float32"),
        depth,
        axis=axis,
    )


@generator
def bincount(draw):
    values, least = draw.array([draw.size()], "int32", -draw.slips(), 6), draw.integer(0, 9)
    return call(
        "math.bincount",
        [values],
        lambda x: np.bincount(x, minlength=least).astype("int32"),
        minlength=least,
    )
