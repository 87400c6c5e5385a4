"""Binomial and Poisson draws, by NumPy. TensorFlow draws other numbers from the same seed."""

from typing import Any

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntsLike, TensorLike
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import same_shape
from tapeflow._src.ops.sizes import Sizes, as_shape, as_sizes, ranked
from tapeflow._src.random import streams
from tapeflow._src.random.stateless import state_of_seed
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array
from tapeflow._src.values.conversion import cast


def _rule(state: Value, counts: Value, probs: Value) -> Kind:
    require_dtype(state, dtypes.int64)
    require_dtype(counts, dtypes.int64)
    require_dtype(probs, dtypes.float64)
    return dtypes.int64, same_shape(counts.shape, probs.shape)


@host_primitive("random.binomial", _rule)
def _binomial(state: Array, counts: Array, probs: Array) -> Any:
    # Unlike NumPy's Generator, RandomState promises the same numbers in every version.
    return np.random.RandomState(state.reshape(-1).view(np.uint32)).binomial(counts, probs)


@export("random.stateless_binomial")
def stateless_binomial(
    shape: IntsLike,
    seed: TensorLike,
    counts: TensorLike,
    probs: TensorLike,
    output_dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """The number of successes in `counts` trials, each with the probability `probs`."""
    trials, chances = (
        p.broadcast_to(p.stop_gradient(cast(x, dtype)), as_shape(shape))
        for x, dtype in ((counts, dtypes.int64), (probs, dtypes.float64))
    )
    return to_tensor(cast(_binomial(state_of_seed(seed, "philox"), trials, chances), output_dtype))


def _poisson_rule(state: Value, rates: Value) -> Kind:
    require_dtype(state, dtypes.int64)
    require_dtype(rates, dtypes.float64)
    return dtypes.int64, rates.shape


@host_primitive("random.poisson", _poisson_rule)
def _poisson(state: Array, rates: Array) -> Any:
    return np.random.RandomState(state.reshape(-1).view(np.uint32)).poisson(rates)


def _counts(state: Tensor, shape: Sizes | Tensor, lam: TensorLike, dtype: DTypeLike) -> Tensor:
    rates = p.broadcast_to(p.stop_gradient(cast(lam, dtypes.float64)), shape)
    return to_tensor(cast(_poisson(state, rates), dtype))


@export("random.stateless_poisson")
def stateless_poisson(
    shape: IntsLike,
    seed: TensorLike,
    lam: TensorLike,
    dtype: DTypeLike = dtypes.int32,
    name: str | None = None,
) -> Tensor:
    """Poisson distributed. The shape ends with that of the rates, `lam`."""
    return _counts(state_of_seed(seed, "philox"), as_shape(shape), lam, dtype)


@export("random.poisson")
def poisson(
    shape: IntsLike,
    lam: TensorLike,
    dtype: DTypeLike = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Poisson draws of `shape` for each of the rates, `lam`."""
    whole = (*as_sizes(shape), *ranked(lam)._dims)
    return _counts(streams.reserve("poisson", seed, whole), whole, lam, dtype)
