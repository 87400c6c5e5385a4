"""Rarer functions of each element, and scans."""

import math

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.primitives import p
from tapeflow._src.control.folds import scan
from tapeflow._src.ops.joining import stack
from tapeflow._src.ops.reductions import reduce_logsumexp
from tapeflow._src.ops.shapes import swap_with_last, transpose
from tapeflow._src.ops.sizes import ranked
from tapeflow._src.tensorflow_formats.table import implements

_NEWTON_STEPS = 6


def _erfc_inverse(tail: Tensor) -> Tensor:
    """For float64 in [0, 1], by Newton's method on the logarithm, from a bound above."""
    safe = p.select(tail > 0, tail, 1)
    y = p.stop_gradient(p.sqrt(-p.log(safe)))
    for _ in range(_NEWTON_STEPS):
        value = p.erfc(y)
        y += p.log(value / safe) * value * p.exp(y * y) * (math.sqrt(math.pi) / 2)
    return p.select(tail > 0, y, p.select(tail < 0, to_tensor(math.nan, tail.dtype), math.inf))


@implements("Ndtri(x) -> y")
def _ndtri(x: Tensor) -> Tensor:
    """By way of `erfinv`, the tails would lose their digits."""
    twice = 2 * p.cast(x, dtypes.float64)
    y = math.sqrt(2) * _erfc_inverse(p.select(twice < 1, twice, 2 - twice))
    return p.cast(p.select(twice < 1, -y, y), x.dtype)


@implements("CumulativeLogsumexp(x, axis; exclusive=False, reverse=False) -> out")
def _cumulative_logsumexp(x: Tensor, axis: Tensor, exclusive: bool, reverse: bool) -> Tensor:
    rows = transpose(swap_with_last(ranked(x), axis))[:: -1 if reverse else 1]
    nothing = p.broadcast_to(to_tensor(-math.inf, x.dtype), rows._dims[1:])
    sums = scan(lambda total, row: reduce_logsumexp(stack([total, row]), 0), rows, nothing)
    if exclusive:
        sums = p.concat([nothing[None], sums], 0)[:-1]
    return swap_with_last(transpose(sums[:: -1 if reverse else 1]), axis)
