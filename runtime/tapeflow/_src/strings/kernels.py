"""What the host primitives on strings share."""

import functools
import importlib
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import error
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import require, with_rank
from tapeflow._src.ops.sizes import with_rank as as_rank
from tapeflow._src.ragged.making import maybe_ragged
from tapeflow._src.ragged.tensor import MaybeRagged, RaggedTensor, with_ragged_rank
from tapeflow._src.tracing.host import HostPrimitive, Rule, require_dtype
from tapeflow._src.values.arrays import Array

Text = str | bytes


@functools.cache
def library(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as cause:
        advice = f"this op needs the module {name}: pip install 'tapeflow[text]'"
        raise error(ImportError, advice) from cause


def as_bytes(text: Text) -> bytes:
    if not isinstance(text, (str, bytes)):
        raise error(TypeError, f"expected a Python string, not a {type(text).__name__}")
    return text.encode() if isinstance(text, str) else text


def each_gives(dtype: DType) -> Rule:
    """The rule of a kernel that gives one value for each string."""

    def rule(x: Value, *scalars: Value, **options: object) -> Kind:
        require_strings(x, *scalars)
        for each in scalars:
            with_rank(each.shape, 0)
        return dtype, x.shape

    return rule


def require_strings(*values: Value) -> None:
    for each in values:
        require_dtype(each, dtypes.string)


def rows_of(x: Value, *kinds: DType) -> list[Kind]:
    """For a kernel that gives a row for each string of a vector: the splits, and the values."""
    require_strings(x)
    (count,) = with_rank(x.shape, 1)
    splits: Kind = dtypes.int64, (None if count is None else count + 1,)
    return [splits, *((dtype, (None,)) for dtype in kinds)]


def mapped(function: Callable[..., object], *arrays: Array) -> Array:
    """Elementwise, over arrays of one shape."""
    results = map(function, *(each.ravel().tolist() for each in arrays))
    return np.fromiter(results, object, arrays[0].size).reshape(arrays[0].shape)


def packed(rows: Iterable[Sequence[Any]]) -> tuple[list[int], list[Any]]:
    """The splits and the values."""
    listed = list(rows)
    return [0, *accumulate(map(len, listed))], list(chain.from_iterable(listed))


def unpacked(values: Array, splits: Array) -> list[list[Any]]:
    ends, items = splits.tolist(), values.tolist()
    are_splits = ends[:1] == [0] and ends == sorted(ends) and ends[-1] == len(items)
    require(are_splits, "the row splits must ascend from 0 to the number of values")
    return [items[start:end] for start, end in pairwise(ends)]


def on_each(primitive: HostPrimitive, value: Any, *operands: Any, **options: object) -> MaybeRagged:
    """An elementwise primitive, of strings that may be ragged."""
    x = maybe_ragged(value, dtypes.string)
    if isinstance(x, RaggedTensor):
        return x.with_flat_values(primitive(x.flat_values, *operands, **options))
    return primitive(x, *operands, **options)


def with_new_rows(split: Callable[[Tensor], RaggedTensor], value: Any) -> MaybeRagged:
    """Each string becomes a row, given what does that to a vector."""
    x = maybe_ragged(value, dtypes.string)
    if isinstance(x, RaggedTensor):
        return x.with_flat_values(with_new_rows(split, x.flat_values))
    if x.ndim == 0:
        return split(x[None]).values
    if (x.ndim or 1) > 1:
        return with_new_rows(split, with_ragged_rank(x, x.ndim - 1))
    return split(as_rank(x, 1))
