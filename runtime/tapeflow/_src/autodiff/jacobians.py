"""Jacobians, a row for each backward pass."""

import math
from collections.abc import Callable
from typing import Any

from tapeflow._native import Operand, Tape, Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.dtypes import is_differentiable
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.base.primitives import p
from tapeflow._src.control.tensor_array import TensorArray
from tapeflow._src.ops.creation import count_to, full
from tapeflow._src.ops.sizes import Size, Sizes, is_known
from tapeflow._src.values.conversion import pack

# A graph computes a Jacobian with more rows than this in a loop, so that its size stays small.
_MOST_UNROLLED_ROWS = 8


def jacobian_rows(
    tape: Tape, y: Operand, shape: Sizes, sources: list[Operand], fills_zeros: bool
) -> list[Tensor | None]:
    """For each source, a gradient for each element of `shape`, the last dimensions of y."""
    count, positions = math.prod(shape), p.reshape(count_to(math.prod(shape)), shape)

    def row(index: Size) -> list[Tensor | None]:
        seed = p.broadcast_to(p.cast(p.equal(positions, index), y.dtype), y._dims)
        gradients = tape.backward([y], [seed], sources, False)
        return [None if g is None else to_tensor(g) for g in gradients]

    stacks: list[Tensor | None] = [None] * len(sources)
    is_empty = is_known(count) and not count
    if is_differentiable(y.dtype) and not is_empty:
        is_unrolled = is_known(count) and (count <= _MOST_UNROLLED_ROWS or executing_eagerly())
        stacks = _stacked(row, count) if is_unrolled else _stacked_in_a_loop(row, count, sources)
    return [
        full((count, *x._dims), 0, x.dtype) if rows is None and (fills_zeros or is_empty) else rows
        for rows, x in zip(stacks, sources, strict=True)
    ]


def _stacked(row: Callable[[Size], list[Any]], count: int) -> list[Tensor | None]:
    columns = zip(*map(row, range(count)), strict=True)
    return [None if column[0] is None else pack(column) for column in columns]


def _stacked_in_a_loop(
    row: Callable[[Size], list[Any]], count: Size, sources: list[Operand]
) -> list[Tensor | None]:
    from tapeflow._src.control.statements import while_loop

    reached: set[int] = set()

    def step(index: Tensor, arrays: list[TensorArray]) -> tuple[Tensor, list[TensorArray]]:
        gradients = row(index)
        reached.update(i for i, g in enumerate(gradients) if g is not None)
        pairs = zip(arrays, gradients, strict=True)
        return index + 1, [array if g is None else array.write(index, g) for array, g in pairs]

    start = (
        to_tensor(0, dtypes.int64),
        [TensorArray(x.dtype, count, element_shape=x.shape) for x in sources],
    )
    _, arrays = while_loop(lambda index, _: index < count, step, start)
    return [
        p.reshape(array.stack(), (count, *x._dims)) if i in reached else None
        for i, (array, x) in enumerate(zip(arrays, sources, strict=True))
    ]
