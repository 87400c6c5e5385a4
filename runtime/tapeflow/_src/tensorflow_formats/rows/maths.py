"""Elementwise functions, reductions and products."""

from collections.abc import Callable
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.primitives import p
from tapeflow._src.ops import binary, logic, reductions, special, unary
from tapeflow._src.ops.clipping import clip_by_value
from tapeflow._src.ops.einsum import einsum
from tapeflow._src.ops.products import cross, matmul
from tapeflow._src.tensorflow_formats.table import implements, row
from tapeflow._src.values.conversion import bitcast, cast, cast_tensor

_UNARY: dict[str, Callable[[Tensor], Tensor]] = {
    "Abs": unary.abs_, "Acos": unary.acos, "Acosh": unary.acosh, "Asin": unary.asin,
    "Asinh": unary.asinh, "Atan": unary.atan, "Atanh": unary.atanh, "Ceil": unary.ceil,
    "Cos": unary.cos, "Cosh": unary.cosh, "Digamma": unary.digamma, "Erf": unary.erf,
    "Erfc": unary.erfc, "Exp": unary.exp, "Expm1": unary.expm1, "Floor": unary.floor,
    "Inv Reciprocal": unary.reciprocal, "Invert": logic.invert, "IsFinite": unary.is_finite,
    "IsInf": unary.is_inf, "IsNan": unary.is_nan, "Lgamma": unary.lgamma, "Log": unary.log,
    "Log1p": unary.log1p, "LogicalNot": logic.logical_not, "Neg": unary.negative,
    "Rint": unary.rint, "Round": unary.round_, "Rsqrt": unary.rsqrt, "Sigmoid": unary.sigmoid,
    "Sign": unary.sign, "Sin": unary.sin, "Sinh": unary.sinh, "Sqrt": unary.sqrt,
    "Square": unary.square, "Tan": unary.tan, "Tanh": unary.tanh, "Erfinv": special.erfinv,
    "BesselI0": special.bessel_i0, "BesselI1": special.bessel_i1,
}  # fmt: skip
_BINARY: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "Add AddV2": binary.add, "BitwiseAnd": logic.bitwise_and, "BitwiseOr": logic.bitwise_or,
    "BitwiseXor": logic.bitwise_xor, "DivNoNan": binary.divide_no_nan, "FloorDiv": binary.floordiv,
    "FloorMod": binary.floormod, "Greater": logic.greater, "GreaterEqual": logic.greater_equal,
    "LeftShift": logic.left_shift, "Less": logic.less, "LessEqual": logic.less_equal,
    "LogicalAnd": logic.logical_and, "LogicalOr": logic.logical_or, "Maximum": binary.maximum,
    "Minimum": binary.minimum, "Mul": binary.multiply, "MulNoNan": binary.multiply_no_nan,
    "Pow": binary.pow_, "RightShift": logic.right_shift, "Sub": binary.subtract,
    "SquaredDifference": binary.squared_difference, "Xdivy": binary.xdivy,
    "Xlog1py": binary.xlog1py, "Xlogy": binary.xlogy, "Mod TruncateMod": binary.truncatemod,
    "TruncateDiv": binary.truncatediv,
}  # fmt: skip
_REDUCTIONS: dict[str, Callable[..., Tensor]] = {
    "All": reductions.reduce_all, "Any": reductions.reduce_any, "Max": reductions.reduce_max,
    "EuclideanNorm": reductions.reduce_euclidean_norm, "Mean": reductions.reduce_mean,
    "Min": reductions.reduce_min, "Prod": reductions.reduce_prod, "Sum": reductions.reduce_sum,
}  # fmt: skip

for _name, _of_one in _UNARY.items():
    row(f"{_name}(x) -> y", _of_one)
for _name, _of_two in _BINARY.items():
    row(f"{_name}(x:T, y:T) -> z", _of_two)
for _name, _reduce in _REDUCTIONS.items():
    row(f"{_name}(input, reduction_indices:I; keep_dims=False) -> output", _reduce)

row("Cross(a:T, b:T) -> product", cross)
row("Atan2(y:T, x:T) -> z", binary.atan2)
row("Igamma(a:T, x:T) -> z", special.igamma)
row("Igammac(a:T, x:T) -> z", special.igammac)
row("NextAfter(x1:T, x2:T) -> output", special.nextafter)
row("Polygamma(a:T, x:T) -> z", binary.polygamma)
row("Cast(x; DstT:type | Truncate) -> y", cast)
row("Bitcast(input; type:type) -> output", bitcast)
row("ClipByValue(t:T, clip_value_min:T, clip_value_max:T) -> output", clip_by_value)
row("SelectV2(condition, t:T, e:T) -> output", logic.where)
row("ArgMax(input, dimension; output_type=int64) -> output", reductions.argmax)
row("ArgMin(input, dimension; output_type=int64) -> output", reductions.argmin)
row("Cumsum(x, axis; exclusive=False, reverse=False) -> out", reductions.cumsum)
row("Cumprod(x, axis; exclusive=False, reverse=False) -> out", reductions.cumprod)
row(
    "MatMul(a:T, b:T; transpose_a=False, transpose_b=False | grad_a, grad_b) -> product",
    matmul,
)
row("Einsum(inputs*:T; equation) -> output", lambda inputs, equation: einsum(equation, *inputs))
row("ApproximateEqual(x:T, y:T; tolerance=1e-5) -> z", lambda x, y, most: abs(x - y) < most)


@implements("AddN(inputs*:T) -> sum")
def _add_n(inputs: list[Tensor]) -> Any:
    if inputs[0].dtype is not dtypes.LIST:
        return binary.add_n(inputs)
    total, *others = inputs
    for other in others:
        total = p.list_add(total, other)
    return total


@implements("Div RealDiv(x:T, y:T) -> z")
def _divide(x: Tensor, y: Tensor) -> Tensor:
    return binary.truncatediv(x, y) if x.dtype.is_integer else binary.divide(x, y)


def _comparison(compare: Callable[[Tensor, Tensor], Tensor], if_unlike: bool) -> Any:
    def compared(x: Tensor, y: Tensor, incompatible_shape_error: bool) -> Tensor:
        pairs = zip((x.shape._dims or ())[::-1], (y.shape._dims or ())[::-1], strict=False)
        is_unlike = any(len({m, n} - {1, None}) == 2 for m, n in pairs)
        return to_tensor(if_unlike) if is_unlike and not incompatible_shape_error else compare(x, y)

    return compared


row("Equal(x:T, y:T; incompatible_shape_error=True) -> z", _comparison(logic.equal, False))
row("NotEqual(x:T, y:T; incompatible_shape_error=True) -> z", _comparison(logic.not_equal, True))


@implements("Select(condition, t:T, e:T) -> output")
def _select(condition: Tensor, t: Tensor, e: Tensor) -> Tensor:
    """A vector of conditions chooses among rows."""
    if condition.ndim == 0 or (condition.ndim is not None and condition.ndim == t.ndim):
        return logic.where(condition, t, e)
    padded = p.concat([p.shape(condition), p.shape(t) * 0 + 1], 0)
    rank = p.shape(p.shape(t))[0]
    return logic.where(p.reshape(condition, padded[:rank]), t, e)


@implements(
    "BatchMatMul BatchMatMulV2(x:T, y:T; adj_x=False, adj_y=False | grad_x, grad_y) -> output"
)
def _batch_matmul(x: Tensor, y: Tensor, adj_x: bool, adj_y: bool) -> Tensor:
    return matmul(x, y, adjoint_a=adj_x, adjoint_b=adj_y)


@implements("BatchMatMulV3(x, y; Tout:type, adj_x=False, adj_y=False | grad_x, grad_y) -> output")
def _mixed_matmul(x: Tensor, y: Tensor, dtype: DType, adj_x: bool, adj_y: bool) -> Tensor:
    return _batch_matmul(cast_tensor(x, dtype), cast_tensor(y, dtype), adj_x, adj_y)


@implements(
    "SparseMatMul(a, b; transpose_a=False, transpose_b=False | a_is_sparse, b_is_sparse) -> product"
)
def _sparse_matmul(a: Tensor, b: Tensor, transpose_a: bool, transpose_b: bool) -> Tensor:
    return _mixed_matmul(a, b, dtypes.float32, transpose_a, transpose_b)


@implements("PopulationCount(x) -> y")
def _population_count(x: Tensor) -> Tensor:
    shifts = to_tensor(list(range(8 * x.dtype.size)), x.dtype)
    bits = p.bitwise_and(p.right_shift(x[..., None], shifts), 1)
    return cast_tensor(reductions.reduce_sum(bits, -1), dtypes.uint8)


row("SigmoidGrad(y:T, dy:T) -> z", lambda y, dy: dy * y * (1 - y))
row("TanhGrad(y:T, dy:T) -> z", lambda y, dy: dy * (1 - y * y))
row("SqrtGrad(y:T, dy:T) -> z", lambda y, dy: 0.5 * dy / y)
row("RsqrtGrad(y:T, dy:T) -> z", lambda y, dy: -0.5 * dy * y * y * y)
row("InvGrad ReciprocalGrad(y:T, dy:T) -> z", lambda y, dy: -dy * y * y)
