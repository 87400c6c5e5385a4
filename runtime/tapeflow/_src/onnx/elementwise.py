"""Rules for the primitives that work element by element."""

import math
from collections.abc import Callable

from tapeflow._src.base import dtypes
from tapeflow._src.graph.ir import Node
from tapeflow._src.onnx.builder import Term, Unsupported, rule

_SAME_NAME = "abs sign reciprocal sqrt exp log sin cos tan asin acos atan sinh cosh tanh asinh"
_DIRECT = {
    **{name: name.capitalize() for name in _SAME_NAME.split()},
    **{name: name.capitalize() for name in ("acosh", "atanh", "sigmoid", "softplus", "erf")},
    "negative": "Neg",
    "logical_not": "Not",
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "pow": "Pow",
    "maximum": "Max",
    "minimum": "Min",
    "equal": "Equal",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "greater": "Greater",
    "greater_equal": "GreaterOrEqual",
}
_GELU_SCALE, _GELU_CUBIC = math.sqrt(2 / math.pi), 0.044715
_COMPOSED: dict[str, Callable[..., Term]] = {
    "square": lambda x: x * x,
    "rsqrt": lambda x: x.op("Sqrt").op("Reciprocal"),
    "expm1": lambda x: (x * 0.5).op("Tanh") * (x.op("Exp") + 1),  # Exact near zero too.
    "elu": lambda x: (x < 0).where(_COMPOSED["expm1"](x), x),  # Elu is inexact near zero.
    "silu": lambda x: x * x.op("Sigmoid"),
    "softsign": lambda x: x / (x.op("Abs") + 1),
    "erfc": lambda x: 1 - x.op("Erf"),
    "relu": lambda x: x.op("Relu") if x.dtype.is_floating else x.op("Max", 0),
    "gelu_tanh": lambda x: x * 0.5 * (((x + x * x * x * _GELU_CUBIC) * _GELU_SCALE).op("Tanh") + 1),
    "not_equal": lambda x, y: ~x.equal(y),
    "multiply_no_nan": lambda x, y: y.equal(0).where(0, x * y),
    "divide_no_nan": lambda x, y: y.equal(0).where(0, x / y),
    "select": lambda condition, x, y: condition.where(x, y),
    "relu_gradient": lambda upstream, x: (x > 0).where(upstream, 0),
    "tanh_gradient": lambda upstream, y: upstream * (1 - y * y),
    "sigmoid_gradient": lambda upstream, y: upstream * y * (1 - y),
}


@rule(*_DIRECT)
def direct(node: Node, x: Term, *others: Term) -> Term:
    return x.op(_DIRECT[node.op], *others)


@rule(*_COMPOSED)
def composed(node: Node, *operands: Term) -> Term:
    return _COMPOSED[node.op](*operands)


@rule("identity", "stop_gradient", "ensure_shape", "cast", widens=False)
def unchanged(node: Node, x: Term, *_: int) -> Term:
    return x


@rule("floor", "ceil", "round")
def rounding(node: Node, x: Term) -> Term:
    return x.op(node.op.capitalize()) if x.dtype.is_floating else x


@rule("log1p")
def log1p(node: Node, x: Term) -> Term:
    """Makes up for the digits that are lost in 1 + x."""
    rounded = x + 1
    logarithm = rounded.op("Log")
    return (rounded.equal(1) | rounded.equal(math.inf)).where(x, logarithm * (x / (rounded - 1)))


@rule("atan2")
def atan2(node: Node, y: Term, x: Term) -> Term:
    both_zero = y.equal(0) & x.equal(0)
    both_infinite = y.op("Abs").equal(math.inf) & x.op("Abs").equal(math.inf)
    slope = both_zero.where(0, both_infinite.where(y.op("Sign") * x.op("Sign"), y / x))
    half_turn = _has_minus_sign(y).where(x.alike(-math.pi), math.pi)
    return slope.op("Atan") + _has_minus_sign(x).where(half_turn, 0)


def _has_minus_sign(x: Term) -> Term:
    return (x < 0) | (x.op("Reciprocal") < 0)


@rule("floor_mod")
def floor_mod(node: Node, x: Term, y: Term) -> Term:
    if x.dtype.is_integer:
        return x.op("Mod", y)
    rest = x.op("Mod", y, fmod=1)
    return (~rest.equal(0) & (rest < 0).op("Xor", y < 0)).where(rest + y, rest)


@rule("floor_divide")
def floor_divide(node: Node, x: Term, y: Term) -> Term:
    return (x - x.op("Mod", y)) / y if x.dtype.is_integer else (x / y).op("Floor")


@rule("invert", "bitwise_and", "bitwise_or", "bitwise_xor")
def bitwise(node: Node, x: Term, *others: Term) -> Term:
    kind = "Not" if node.op == "invert" else node.op.removeprefix("bitwise_").capitalize()
    return x.op(kind if x.dtype is dtypes.bool else f"Bitwise{kind}", *others)


@rule("left_shift", "right_shift", widens=False)
def shift(node: Node, x: Term, y: Term) -> Term:
    if not x.dtype.is_unsigned:
        raise Unsupported("for signed integers")
    count = y.cast(dtypes.uint64).op("Min", 8 * x.dtype.size - 1)
    return x.cast(dtypes.uint64).op("BitShift", count, direction=node.op.partition("_")[0].upper())
