"""Indexing and elementwise operators, which are added to the class."""

import operator
from collections.abc import Callable
from typing import Any

from tapeflow._native import Tensor
from tapeflow._src.base.arguments import describe, is_operand
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.export import export
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to
from tapeflow._src.ops.sizes import ranked, size_at
from tapeflow._src.ragged import splits as partitions
from tapeflow._src.ragged.tensor import (
    MaybeRagged,
    RaggedTensor,
    assembled,
    coordinates_of,
    levels_of,
    row_count,
    rows_at,
    with_ragged_rank,
)
from tapeflow._src.sparse.layout import longs
from tapeflow._src.values import nest
from tapeflow._src.values.conversion import hinted


def require_same_rows(a: RaggedTensor, b: RaggedTensor) -> None:
    if a.ragged_rank != b.ragged_rank:
        raise error(ValueError, f"the ragged ranks {a.ragged_rank} and {b.ragged_rank} differ")
    for one, other in zip(a.nested_row_splits, b.nested_row_splits, strict=True):
        if one is not other:
            require(size_at(one, 0) == size_at(other, 0), "the numbers of rows differ")
            require(longs(one) == longs(other), "the lengths of the rows differ")


@export("ragged.map_flat_values")
def map_flat_values(op: Callable[..., Any], *args: Any, **kwargs: Any) -> MaybeRagged:
    """Call `op` with the `flat_values` of the ragged arguments, which must have the same rows."""
    ragged = [each for each in nest.flatten((args, kwargs)) if isinstance(each, RaggedTensor)]
    if not ragged:
        return op(*args, **kwargs)
    for other in ragged[1:]:
        require_same_rows(ragged[0], other)
    args, kwargs = nest.map_structure(
        lambda each: each.flat_values if isinstance(each, RaggedTensor) else each, (args, kwargs)
    )
    return ragged[0].with_flat_values(op(*args, **kwargs))


def elementwise(op: Callable[..., Any], *operands: Any) -> MaybeRagged:
    """The ragged operands have the same rows, and the dense ones are broadcast to those."""
    ragged = [each for each in operands if isinstance(each, RaggedTensor)]
    if not ragged:
        return op(*operands)
    rank = max(each.ragged_rank for each in ragged)
    model = with_ragged_rank(ragged[0], rank)
    return map_flat_values(op, *(_fitted(each, model) for each in operands))


def _fitted(operand: Any, model: RaggedTensor) -> Any:
    if isinstance(operand, RaggedTensor):
        return with_ragged_rank(operand, model.ragged_rank)
    if isinstance(operand, (int, float, str, bytes)):
        return operand
    x = ranked(operand if is_operand(operand) else hinted(operand, model.dtype))
    if x.ndim == 0 or x.ndim < ranked(model.flat_values).ndim:
        return x
    if x.ndim > len(model.shape):
        raise error(ValueError, f"cannot broadcast {describe(x)} to shape {model.shape}")
    x = p.reshape(x, (1,) * (len(model.shape) - x.ndim) + tuple(x._dims))
    sizes: Tensor = p.shape(x)[: model.ragged_rank + 1]
    lengths = [longs(row_count(model)), *(longs(each.row_lengths()) for each in levels_of(model))]
    for axis, length in enumerate(lengths):
        fits = (sizes[axis] == 1) | (sizes[axis] == length)
        require(fits, "cannot broadcast {kind} to the lengths of the rows", x)
    return p.gather(x, p.select(sizes == 1, 0, coordinates_of(model)), 0, 0, True, FAIL)


def _get_item(x: RaggedTensor, key: Any) -> MaybeRagged:
    keys = list(key) if isinstance(key, tuple) else [key]
    if ellipses := [place for place, each in enumerate(keys) if each is ...]:
        count = len(x.shape) - sum(each is not None for each in keys) + 1
        keys[ellipses[0] : ellipses[0] + 1] = [slice(None)] * count
    return _indexed(x, keys)


def _indexed(x: MaybeRagged, keys: list[Any]) -> MaybeRagged:
    if not keys or not isinstance(x, RaggedTensor):
        return x[tuple(keys)] if keys else x
    first, *rest = keys
    if first is None:
        inner = _indexed(x, rest)
        return RaggedTensor.from_uniform_row_length(inner, row_count(inner), 1)
    if isinstance(first, slice):
        rows = x if _is_whole(first) else rows_at(x, count_to(row_count(x))[first])
        return _within_rows(rows, rest)
    if type(first) is int and x.shape[0] is not None and not -x.shape[0] <= first < x.shape[0]:
        raise error(IndexError, f"there is no row {first} among {x.shape[0]}")
    return _indexed(x._values[x.row_starts()[first] : x.row_limits()[first]], rest)


def _within_rows(x: MaybeRagged, keys: list[Any]) -> MaybeRagged:
    if not keys or not isinstance(x, RaggedTensor):
        return x[(slice(None), *keys)] if keys else x
    first, *rest = keys
    if first is None:
        inner = _within_rows(x, rest)
        return RaggedTensor.from_uniform_row_length(inner, 1, row_count(inner))
    if not isinstance(first, slice):
        if x._width is None:
            raise error(ValueError, "a ragged dimension cannot be indexed, only sliced")
        places = count_to(x._width)[first] + longs(x.row_starts())
        return _within_rows(rows_at(x._values, places), rest)
    if not _is_whole(first):
        places, splits = partitions.sliced(x._splits, first)
        is_plain = all(type(n) is int or n is None for n in (first.start, first.stop, first.step))
        width = len(range(x._width)[first]) if is_plain and x._width is not None else None
        x = assembled(rows_at(x._values, places), splits, width)
    return x.with_values(_within_rows(x._values, rest))


def _is_whole(part: slice) -> bool:
    return part.start is part.stop is part.step is None


def _add_operator(name: str, has_reflection: bool) -> None:
    op = getattr(operator, f"__{name}__")

    def apply(*operands: object) -> Any:
        return NotImplemented if operands[-1] is None else elementwise(op, *operands)

    setattr(RaggedTensor, f"__{name}__", apply)
    if has_reflection:
        setattr(RaggedTensor, f"__r{name}__", lambda x, other: elementwise(op, other, x))


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor"):
    _add_operator(_name, has_reflection=True)
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "invert"):
    _add_operator(_name, has_reflection=False)
RaggedTensor.__getitem__ = _get_item  # type: ignore[method-assign]
