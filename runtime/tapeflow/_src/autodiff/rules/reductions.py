"""Gradients of reductions, scans and softmax."""

import math

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import Shape
from tapeflow._src.base.arguments import shape_of
from tapeflow._src.base.gradients import gradient
from tapeflow._src.base.precision import narrowed, widened
from tapeflow._src.base.primitives import p
from tapeflow._src.ops.computed_axes import Around, axis_mask
from tapeflow._src.ops.creation import zeros_like
from tapeflow._src.ops.search import take_along_last
from tapeflow._src.ops.shapes import swap_with_last
from tapeflow._src.ops.sizes import Size, Sizes, as_number, is_known, larger, refined


def _with_kept_dims(reduced: Tensor, shape: Sizes | Tensor, axes: Shape) -> Tensor:
    if isinstance(shape, Tensor):
        return p.reshape(reduced, p.select(axis_mask(shape, axes), 1, shape))
    sizes = list(shape)
    for axis in axes:
        sizes[axis] = 1
    return p.reshape(reduced, sizes)


@gradient(p.reduce_sum)
def reduce_sum(g: Tensor, x_shape: Sizes | Tensor, axes: Shape) -> Tensor:
    return p.broadcast_to(_with_kept_dims(g, x_shape, axes), x_shape)


@gradient(p.reduce_mean)
def reduce_mean(g: Tensor, x_shape: Sizes | Tensor, axes: Shape) -> Tensor:
    count = larger(1, math.prod(x_shape[axis] for axis in axes))
    wide = widened(g)
    return reduce_sum(narrowed(wide * as_number(1 / count, wide.dtype), g), x_shape, axes)


@gradient(p.reduce_norm)
def reduce_norm(g: Tensor, x: Tensor, result: Tensor, axes: Shape) -> Tensor:
    """It is zero at zero."""
    shape = p.shape(x) if x.ndim is None else x._dims
    length = p.select(p.equal(result, 0), math.inf, result)
    return x / _with_kept_dims(length, shape, axes) * _with_kept_dims(g, shape, axes)


@gradient(p.reduce_max)
@gradient(p.reduce_min)
def reduce_extreme(g: Tensor, x: Tensor, result: Tensor, axes: Shape) -> Tensor:
    """Ties share the gradient equally."""
    shape = p.shape(x) if x.ndim is None else x._dims
    winners = p.cast(p.equal(x, _with_kept_dims(result, shape, axes)), g.dtype)
    return winners / p.reduce_sum(winners, True, axes) * _with_kept_dims(g, shape, axes)


@gradient(p.reduce_prod)
def reduce_prod(g: Tensor, x: Tensor, axes: Shape) -> Tensor:
    """The product of the others, from both sides, since dividing by x would fail at zeros."""
    result = _with_kept_dims(g, shape_of(x), axes)
    for axis in axes:
        result *= p.cumprod(x, axis, True, False) * p.cumprod(x, axis, True, True)
        x = p.reduce_prod(x, True, axis)
    return result


@gradient(p.cumsum)
def cumsum(g: Tensor, axis: int, exclusive: int, reverse: int) -> Tensor:
    return p.cumsum(g, axis, exclusive, not reverse)


def _shifted(x: Tensor, steps: Size) -> Tensor:
    """Moves the last axis toward its start, and fills its end with zeros."""
    return refined(p.concat([x[..., steps:], zeros_like(x[..., :steps])], -1), x._dims)


def _with_twice_the_reach(
    reach: Size, sums: Tensor, factors: Tensor
) -> tuple[Size, Tensor, Tensor]:
    further = p.multiply_no_nan(factors, _shifted(sums, reach))
    return reach * 2, sums + further, factors * _shifted(factors, reach)


@gradient(p.cumprod)
def cumprod(g: Tensor, x: Tensor, axis: int, exclusive: int, reverse: int) -> Tensor:
    """The product before x[i], times s[i] = g[i] + x[i + 1] s[i + 1]. It works at zeros."""
    if x.ndim is None:
        around = Around(x, axis)
        return around.restored(cumprod(Around(g, axis).block, around.block, 1, exclusive, reverse))
    order = slice(None, None, -1 if reverse else 1)
    sums, values = (swap_with_last(each, axis)[..., order] for each in (g, x))
    if exclusive:
        sums = _shifted(sums, 1)
    state, length = (1, sums, _shifted(values, 1)), values._dims[-1]
    if is_known(length):
        while state[0] < length:
            state = _with_twice_the_reach(*state)
    else:
        from tapeflow._src.control.statements import while_loop

        start = to_tensor(1, dtypes.int64), *state[1:]
        state = while_loop(lambda reach, *_: reach < length, _with_twice_the_reach, start)
    sums = state[1]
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
