"""Gradients of reductions, scans and softmax."""

import math

from tapeflow._native import Tensor
from tapeflow._src.aliases import Shape
from tapeflow._src.autodiff.registry import gradient
from tapeflow._src.ops.creation import zeros_like
from tapeflow._src.ops.search import take_along_last
from tapeflow._src.ops.shapes import permute, swap_with_last
from tapeflow._src.primitives import p


def _with_kept_dims(reduced: Tensor, shape: Shape, axes: Shape) -> Tensor:
    sizes = list(shape)
    for axis in axes:
        sizes[axis] = 1
    return p.reshape(reduced, sizes)


@gradient(p.reduce_sum)
def reduce_sum(g: Tensor, x_shape: Shape, axes: Shape) -> Tensor:
    return p.broadcast_to(_with_kept_dims(g, x_shape, axes), x_shape)


@gradient(p.reduce_mean)
def reduce_mean(g: Tensor, x_shape: Shape, axes: Shape) -> Tensor:
    return reduce_sum(g * (1 / max(1, math.prod(x_shape[axis] for axis in axes))), x_shape, axes)


@gradient(p.reduce_max)
@gradient(p.reduce_min)
def reduce_extreme(g: Tensor, x: Tensor, result: Tensor, axes: Shape) -> Tensor:
    """Ties share the gradient equally."""
    winners = p.cast(p.equal(x, _with_kept_dims(result, x._dims, axes)), g.dtype)
    return winners / p.reduce_sum(winners, True, axes) * _with_kept_dims(g, x._dims, axes)


@gradient(p.reduce_prod)
def reduce_prod(g: Tensor, x: Tensor, axes: Shape) -> Tensor:
    """The product of the others, from both sides, since dividing by x would fail at zeros."""
    reduced = [axis % x.ndim for axis in axes]
    order = reduced + [axis for axis in range(x.ndim) if axis not in reduced]
    moved = permute(x, order)
    lines = p.reshape(moved, (math.prod(moved._dims[: len(axes)]), *moved._dims[len(axes) :]))
    others = p.reshape(
        p.cumprod(lines, 0, True, False) * p.cumprod(lines, 0, True, True), moved._dims
    )
    return permute(others, sorted(range(x.ndim), key=order.__getitem__)) * _with_kept_dims(
        g, x._dims, axes
    )


@gradient(p.cumsum)
def cumsum(g: Tensor, axis: int, exclusive: int, reverse: int) -> Tensor:
    return p.cumsum(g, axis, exclusive, not reverse)


def _shifted(x: Tensor, steps: int) -> Tensor:
    """Moves the last axis toward its start, and fills its end with zeros."""
    return p.concat([x[..., steps:], zeros_like(x[..., :steps])], -1)


@gradient(p.cumprod)
def cumprod(g: Tensor, x: Tensor, axis: int, exclusive: int, reverse: int) -> Tensor:
    """The product before x[i], times s[i] = g[i] + x[i + 1] s[i + 1]. It works at zeros."""
    order = slice(None, None, -1 if reverse else 1)
    sums, values = (swap_with_last(each, axis)[..., order] for each in (g, x))
    if exclusive:
        sums = _shifted(sums, 1)
    # Each round doubles the reach of every sum.
    factors, reach = _shifted(values, 1), 1
    while reach < values._dims[-1]:
        sums += p.multiply_no_nan(factors, _shifted(sums, reach))
        factors *= _shifted(factors, reach)
        reach *= 2
    return swap_with_last((p.cumprod(values, -1, True, False) * sums)[..., order], axis)


@gradient(p.softmax)
def softmax(g: Tensor, result: Tensor) -> Tensor:
    return (g - p.reduce_sum(g * result, True, -1)) * result


@gradient(p.log_softmax)
def log_softmax(g: Tensor, result: Tensor) -> Tensor:
    return g - p.reduce_sum(g, True, -1) * p.exp(result)


@gradient(p.sparse_cross_entropy)
def sparse_cross_entropy(g: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
    return p.sparse_cross_entropy_gradient(g, logits, labels)


@gradient(p.sparse_cross_entropy_gradient, "upstream")
def sparse_cross_entropy_gradient_upstream(g: Tensor, logits: Tensor, labels: Tensor) -> Tensor:
    return p.reduce_sum(g * p.softmax(logits), False, -1) - take_along_last(g, labels)


@gradient(p.sparse_cross_entropy_gradient, "logits")
def sparse_cross_entropy_gradient_logits(g: Tensor, upstream: Tensor, logits: Tensor) -> Tensor:
    return softmax(g * upstream[..., None], p.softmax(logits))
