"""Elementwise ops, reductions, scans and sorting."""

import operator

import numpy as np
from scipy import special

from generated.drawing import ANY, FLOATS, NUMBERS, SIGNED, UNSIGNED, WIDE, Case, call, generator

FLOAT_FUNCTIONS = {
    **{
        name: getattr(np, name)
        for name in [
            "sqrt",
            "exp",
            "expm1",
            "log",
            "log1p",
            "sin",
            "cos",
            "tan",
            "sinh",
            "cosh",
            "tanh",
        ]
    },
    **{name: getattr(np, name) for name in ["floor", "ceil", "rint", "reciprocal"]},
    **{
        f"a{name}": getattr(np, f"arc{name}")
        for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
    },
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": special.expit,
    "log_sigmoid": special.log_expit,
    "softplus": lambda x: np.logaddexp(x, 0),
    "erf": special.erf,
    "erfc": special.erfc,
    "lgamma": lambda x: np.where(np.isinf(x), np.inf, special.gammaln(x)),
    "is_nan": np.isnan,
    "is_inf": np.isinf,
    "is_finite": np.isfinite,
}
INTEGERS = (*SIGNED, *UNSIGNED)
BINARY = {
    "math.add": (np.add, NUMBERS),
    "math.subtract": (np.subtract, NUMBERS),
    "math.multiply": (np.multiply, NUMBERS),
    "math.maximum": (np.maximum, NUMBERS),
    "math.minimum": (np.minimum, NUMBERS),
    "math.divide": (np.divide, FLOATS),
    "math.atan2": (np.arctan2, FLOATS),
    "math.pow": (np.power, FLOATS),
    "math.squared_difference": (lambda x, y: (x - y) ** 2, (*FLOATS, "int32", "int64")),
    "math.multiply_no_nan": (lambda x, y: np.where(y == 0, 0, x * y), FLOATS),
    "math.divide_no_nan": (lambda x, y: np.where(y == 0, 0, x / y), FLOATS),
    "math.xlogy": (lambda x, y: np.where(x == 0, 0, x * np.log(y)), FLOATS),
    **{f"math.{name}": (getattr(np, name), ANY) for name in ("equal", "not_equal")},
    **{
        f"math.{name}": (getattr(np, name), NUMBERS)
        for name in ("less", "less_equal", "greater", "greater_equal")
    },
    **{
        f"math.logical_{name}": (getattr(np, f"logical_{name}"), ["bool"])
        for name in ("and", "or", "xor")
    },
    **{
        f"bitwise.bitwise_{name}": (getattr(np, f"bitwise_{name}"), INTEGERS)
        for name in ("and", "or", "xor")
    },
}


@generator
def float_function(draw):
    name = draw.pick(list(FLOAT_FUNCTIONS))
    x = draw.with_edges(draw.array(draw.shape(), draw.dtype(FLOATS)))
    return call(f"math.{name}", [x], FLOAT_FUNCTIONS[name])


@generator
def signed_function(draw):
    name = draw.pick(["negative", "abs", "sign", "square", "round"])
    x = draw.with_edges(draw.array(draw.shape(), draw.dtype((*FLOATS, *SIGNED))))
    return call(name, [x], getattr(np, name))


def broadcasting_pair(draw, dtypes, **bounds):
    shape, dtype = draw.shape(), draw.dtype(dtypes)
    other = draw.pick(ANY) if draw.slips() else dtype
    return [draw.array(draw.broadcastable(shape), each, **bounds) for each in (dtype, other)]


@generator
def binary(draw):
    name = draw.pick(list(BINARY))
    reference, dtypes = BINARY[name]
    return call(name, [*map(draw.with_edges, broadcasting_pair(draw, dtypes))], reference)


@generator
def floor_division(draw):
    x, y = broadcasting_pair(draw, (*WIDE, *INTEGERS), low=-9, high=9)
    name, reference = draw.pick([("floordiv", np.floor_divide), ("floormod", np.mod)])
    return call(
        f"math.{name}",
        [x, y if draw.slips() else np.where(y == 0, 3, y).astype(y.dtype)],
        reference,
    )


@generator
def shift_and_power(draw):
    name, reference, dtypes = draw.pick(
        [
            ("bitwise.left_shift", np.left_shift, INTEGERS),
            ("bitwise.right_shift", np.right_shift, INTEGERS),
            ("pow", np.power, SIGNED),
        ]
    )
    shape, dtype = draw.shape(), draw.dtype(dtypes)
    return call(
        name,
        [draw.array(shape, dtype, -9, 9), draw.array(shape, dtype, -draw.slips(), 7)],
        reference,
    )


@generator
def operator_with_python_number(draw):
    name = draw.pick(["add", "sub", "mul", "lt", "ge", "eq", "ne"])
    x = draw.array(draw.shape(), draw.dtype(NUMBERS))
    number = draw.pick([0.5, 2.0] if (x.dtype.kind == "f") != draw.slips() else [1, 3])
    order = draw.pick([1, -1])

    def apply(x):
        return getattr(operator, name)(*[x, number][::order])

    return Case(f"{name} {number} {order}", lambda tf, x: apply(x), [x], apply)


@generator
def cast(draw):
    dtype = draw.pick(ANY)
    x = draw.array(draw.shape(), draw.pick(ANY), low=0 if dtype in UNSIGNED else -100, high=100)
    return call("cast", [x], lambda x: x.astype(dtype), dtype)


@generator
def select(draw):
    x, y = broadcasting_pair(draw, ANY)
    return call("where", [draw.array(draw.broadcastable(x.shape), "bool"), x, y], np.where)


@generator
def clip(draw):
    x = draw.with_edges(draw.array(draw.shape(), draw.dtype((*FLOATS, *SIGNED))))
    return call("clip_by_value", [x], lambda x: np.clip(x, -1, 2), -1, 2)


@generator
def reduction(draw):
    name, reference, dtypes = draw.pick(
        [
            ("reduce_sum", np.sum, NUMBERS),
            ("reduce_max", np.max, NUMBERS),
            ("reduce_min", np.min, NUMBERS),
            ("reduce_mean", np.mean, FLOATS),
            ("reduce_all", np.all, ["bool"]),
            ("reduce_any", np.any, ["bool"]),
            ("reduce_variance", np.var, WIDE),
            ("reduce_std", np.std, WIDE),
            ("reduce_logsumexp", special.logsumexp, WIDE),
        ]
    )
    x = draw.array(draw.shape(least=1), draw.dtype(dtypes))
    axis, keepdims = None if draw.chance(0.2) else tuple(draw.axes(x.shape)), draw.chance()

    def expected(x):
        return np.asarray(reference(x, axis=axis, keepdims=keepdims)).astype(x.dtype)

    return call(f"math.{name}", [x], expected if x.ndim else None, axis, keepdims)


@generator
def reduction_of_empty_or_special(draw):
    name = draw.pick(["sum", "prod", "max", "min", "mean"])
    x = draw.with_edges(
        draw.array(draw.shape(max_rank=2), draw.dtype((*WIDE, "int32", "int64")), -2, 2)
    )
    axis = tuple(draw.axes(x.shape))
    has_reference = name in ("sum", "prod") or (x.size and x.dtype.kind == "f")
    return call(
        f"reduce_{name}",
        [x],
        (lambda x: getattr(np, name)(x, axis).astype(x.dtype)) if has_reference else None,
        axis,
    )


@generator
def arg_extreme(draw):
    name = draw.pick(["argmax", "argmin"])
    x = draw.array(draw.shape(1, least=1), draw.dtype(ANY))
    axis = draw.axis(x.shape)
    return call(name, [x], lambda x: getattr(np, name)(x, axis), axis)


@generator
def scan(draw):
    name, exclusive, reverse = draw.pick(["cumsum", "cumprod"]), draw.chance(), draw.chance()
    x = draw.array(draw.shape(1), draw.dtype((*WIDE, *INTEGERS)), -2, 2)
    axis = draw.axis(x.shape)

    def expected(x):
        lines = np.moveaxis(x, axis, 0)[:: -1 if reverse else 1]
        if exclusive:
            lines = np.concatenate([np.full_like(lines[:1], name == "cumprod"), lines[:-1]])
        return np.moveaxis(getattr(np, name)(lines, 0, x.dtype)[:: -1 if reverse else 1], 0, axis)

    return call(f"math.{name}", [x], expected, axis, exclusive, reverse)


@generator
def sort(draw):
    x = draw.array(draw.shape(1), draw.dtype(NUMBERS))
    axis, direction = draw.axis(x.shape), draw.pick(["ASCENDING", "DESCENDING"])

    def order(x):
        return np.argsort(x.astype(float) * (1 if direction == "ASCENDING" else -1), axis, "stable")

    if draw.chance():
        return call(
            "argsort", [x], lambda x: order(x).astype("int32"), axis, direction, stable=True
        )
    return call("sort", [x], lambda x: np.take_along_axis(x, order(x), axis), axis, direction)


@generator
def top_k(draw):
    x = draw.array(draw.shape(1), draw.dtype(NUMBERS))
    k = draw.integer(0, x.shape[-1])

    def expected(x):
        order = np.argsort(-x.astype(float), -1, "stable")[..., :k]
        return np.take_along_axis(x, order, -1), order.astype("int32")

    return call("math.top_k", [x], expected, k)


@generator
def searchsorted(draw):
    dtype, side = draw.dtype(NUMBERS), draw.pick(["left", "right"])
    edges, values = np.sort(draw.array([draw.size(1)], dtype)), draw.array([draw.size(1)], dtype)
    return call(
        "searchsorted",
        [edges, values],
        lambda a, v: np.searchsorted(a, v, side).astype("int32"),
        side,
    )


@generator
def unique(draw):
    def expected(x):
        values = list(dict.fromkeys(x.tolist()))
        groups = np.array([values.index(each) for each in x.tolist()], "int32")
        return np.array(values, x.dtype), groups, np.bincount(groups).astype("int32")

    return call(
        "unique_with_counts", [draw.array([draw.size()], draw.dtype(NUMBERS), -1, 1)], expected
    )


@generator
def number_range(draw):
    start, delta = draw.integer(-5, 5), draw.pick([1, 2, -1, -3, 0.25, -0.5, 0.1])
    limit = start + delta * draw.integer(0, 20) + delta / 2 * isinstance(delta, float)
    limit = limit if isinstance(delta, float) else int(limit)
    dtype = "float32" if isinstance(delta, float) else "int32"
    return call(
        "range", [], lambda: np.arange(start, limit, delta).astype(dtype), start, limit, delta
    )


@generator
def linspace(draw):
    shape, count = draw.shape(0, 2), draw.integer(1, 9)
    ends, axis = [draw.array(shape, "float64") for _ in range(2)], draw.axis((*shape, 1))
    return call(
        "linspace", ends, lambda a, b: np.linspace(a, b, count, axis=axis), count, axis=axis
    )
