"""Gamma draws by Marsaglia and Tsang's method, which Keras's mixing layers need."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntsLike, TensorLike
from tapeflow._src.base.arguments import shape_of
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import require, same_shape
from tapeflow._src.ops.shapes import broadcast_dynamic_shape
from tapeflow._src.ops.sizes import Sizes, as_shape, as_sizes, count_of, larger, ranked
from tapeflow._src.random import streams
from tapeflow._src.random.distributions import STEPS_PER_NUMBER, state_of
from tapeflow._src.random.stateless import state_of_seed
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array
from tapeflow._src.values.conversion import convert_to_tensor


def _draw(alpha: float, states: Iterator[Tensor]) -> float:
    """Each state gives two numbers, which are used in TensorFlow's order."""
    uniform_pairs = (p.random_uniform(state, (2,), dtypes.float64) for state in states)
    normal_pairs = (p.random_normal(state, (2,), dtypes.float64, False) for state in states)
    uniforms, normals = (
        (x for pair in pairs for x in pair.numpy()[::-1]) for pairs in (uniform_pairs, normal_pairs)
    )
    if alpha == 1:
        return -math.log1p(-next(uniforms))
    d = alpha + (alpha < 1) - 1 / 3
    while True:
        x = next(normals)
        v = (1 + x / math.sqrt(9 * d)) ** 3
        if v > 0 and np.log(next(uniforms)) < x * x / 2 + d * (1 - v + math.log(v)):
            return float(d * v * (next(uniforms) ** (1 / alpha) if alpha < 1 else 1))


def _rule(state: Value, alphas: Value) -> Kind:
    require_dtype(state, dtypes.int64)
    same_shape(state.shape, (3,))
    require_dtype(alphas, dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64)
    return alphas.kind


@host_primitive("random.gamma", _rule)
def gamma(state: Array, alphas: Array) -> Array:
    """One draw of scale 1 for each of `alphas`."""
    require(((alphas > 0) & (alphas < np.inf)).all(), "alpha must be positive and finite")
    low, high, key = state.view(np.uint64).tolist()
    draws = []
    for i, alpha in enumerate(alphas.reshape(-1).tolist()):
        counters = itertools.count(low + i * STEPS_PER_NUMBER)
        draws.append(_draw(alpha, (state_of(n, high + (n >> 64), key) for n in counters)))
    return np.reshape(draws, alphas.shape)


def gamma_of_shape(state: Tensor, shape: Sizes | Tensor, alpha: Tensor) -> Tensor:
    """The shape ends with that of `alpha`. All the draws for one alpha are made in a row."""
    alphas = p.reshape(p.broadcast_to(alpha, shape), (-1, larger(count_of(shape_of(alpha)), 1)))
    return p.reshape(p.transpose(gamma(state, p.transpose(alphas, (1, 0))), (1, 0)), shape)


@export("random.stateless_gamma")
def stateless_gamma(
    shape: IntsLike,
    seed: TensorLike,
    alpha: TensorLike,
    beta: TensorLike | None = None,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """Gamma distributed, with shape `alpha` and rate `beta`. It has no gradient by `alpha`."""
    return _scaled(state_of_seed(seed, "philox"), as_shape(shape), *_parameters(alpha, beta, dtype))


@export("random.gamma")
def seeded_gamma(
    shape: IntsLike,
    alpha: TensorLike,
    beta: TensorLike | None = None,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Draws of `shape` for each pair of `alpha` and `beta`. It has no gradient by `alpha`."""
    alphas, rates = _parameters(alpha, beta, dtype)
    whole = (*as_sizes(shape), *ranked(alphas)._dims)
    return _scaled(streams.reserve("gamma", seed, whole), whole, alphas, rates)


def _parameters(alpha: TensorLike, beta: TensorLike | None, dtype: DTypeLike) -> list[Tensor]:
    alphas, rates = (convert_to_tensor(x, dtype) for x in (alpha, 1 if beta is None else beta))
    return [p.broadcast_to(alphas, broadcast_dynamic_shape(p.shape(alphas), p.shape(rates))), rates]


def _scaled(state: Tensor, shape: Sizes | Tensor, alphas: Tensor, rates: Tensor) -> Tensor:
    draws = gamma_of_shape(state, shape, alphas)
    smallest = float(
        np.finfo(np.float32 if draws.dtype is dtypes.bfloat16 else draws.dtype.name).tiny
    )
    return p.maximum(draws / rates, smallest)
