"""The host primitives of sparse tensors, which see only indices and shapes."""

import math

import numpy as np

from tapeflow._src.base import dtypes
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import Sizes, require, same_size, with_rank
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array


def _sizes(value: Value, rank: int) -> Sizes:
    require_dtype(value, dtypes.int64)
    return with_rank(value.shape, rank)


def _count(indices: Value, shape: Value) -> int | None:
    count, rank = _sizes(indices, 2)
    same_size(rank, _sizes(shape, 1)[0], "ranks of the indices and the shape")
    return count


def _positions_rule(indices: Value, shape: Value, *, must_ascend: bool) -> Kind:
    return dtypes.int64, (_count(indices, shape),)


@host_primitive("sparse.positions", _positions_rule)
def positions(indices: Array, shape: Array, *, must_ascend: bool = False) -> Array:
    """Where each index is in the flattened tensor."""
    found = _positions(indices, shape.tolist())
    if must_ascend and (steps := np.diff(found)).min(initial=1) <= 0:
        place = int(np.argmax(steps <= 0))
        fault = "out of order; use tf.sparse.reorder" if steps[place] else "repeated"
        require(False, f"indices[{place + 1}] = {indices[place + 1].tolist()} is {fault}")
    return found


def _positions(indices: Array, shape: list[int]) -> Array:
    require(min(shape, default=0) >= 0, f"the shape {shape} has a negative size")
    require(math.prod(shape) < 2**63, f"the shape {shape} has too many elements")
    if len(outside := indices[((indices < 0) | (indices >= shape)).any(axis=1)]):
        require(False, f"the index {outside[0].tolist()} is outside the shape {shape}")
    return indices @ _strides(shape)


def _strides(shape: list[int]) -> Array:
    return np.cumprod([1, *shape[::-1]], dtype=np.int64)[-2::-1]


def _reshape_rule(indices: Value, shape: Value, new_shape: Value) -> list[Kind]:
    (rank,) = _sizes(new_shape, 1)
    return [(dtypes.int64, (_count(indices, shape), rank)), (dtypes.int64, (rank,))]


@host_primitive("sparse.reshape", _reshape_rule)
def reshaped(indices: Array, shape: Array, new_shape: Array) -> tuple[Array, list[int]]:
    found, sizes = _positions(indices, shape.tolist()), new_shape.tolist()
    count = math.prod(shape.tolist())
    if sizes.count(-1) == 1 and (others := -math.prod(sizes)):
        sizes[sizes.index(-1)] = count // others
    fits = math.prod(sizes) == count and min(sizes, default=0) >= 0
    require(fits, f"cannot reshape {shape.tolist()} to {new_shape.tolist()}")
    return found[:, None] // _strides(sizes) % np.array(sizes, np.int64), sizes


@host_primitive("sparse.order", lambda indices: (dtypes.int64, _sizes(indices, 2)[:1]))
def order(indices: Array) -> Array:
    """What sorts the indices. Equal ones keep their order."""
    return np.lexsort(indices.T[::-1]) if indices.size else np.arange(len(indices))


def _distinct_rule(indices: Value) -> list[Kind]:
    count, rank = _sizes(indices, 2)
    return [(dtypes.int64, (None, rank)), (dtypes.int64, (count,))]


@host_primitive("sparse.distinct", _distinct_rule)
def distinct(indices: Array) -> tuple[Array, Array]:
    """Each index once, in order, and the number among those of each given one."""
    found, numbers = np.unique(indices, axis=0, return_inverse=True)
    return found, numbers.reshape(-1)


def _fill_rule(rows: Value, count: Value) -> list[Kind]:
    _sizes(count, 0)
    return [(dtypes.int64, (None,)), (dtypes.int64, _sizes(rows, 1)), (dtypes.bool, (None,))]


@host_primitive("sparse.fill", _fill_rule)
def filled(rows: Array, count: Array) -> tuple[Array, Array, Array]:
    """With an entry for each empty row: the entries' rows, the old ones' places, and emptiness."""
    require(((rows >= 0) & (rows < count)).all(), f"an entry is outside the {count} rows")
    is_empty = np.bincount(rows, minlength=int(count)) == 0
    all_rows = np.concatenate([rows, np.flatnonzero(is_empty)])
    # As in TensorFlow, entries are grouped by row even if none is added.
    ordering = np.argsort(all_rows, kind="stable")
    return all_rows[ordering], np.argsort(ordering)[: len(rows)], is_empty
