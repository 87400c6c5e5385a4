"""The functions that those methods trace which are made of other methods."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import user_code
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.data.arguments import as_sizes, known_shape
from tapeflow._src.data.structure import Structure
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to, ones_like
from tapeflow._src.ops.reductions import reduce_all, reduce_max, reduce_sum
from tapeflow._src.random.stateless import stateless_categorical
from tapeflow._src.sparse.tensor import SparseTensor, shaped
from tapeflow._src.tracing.symbols import get_static_value
from tapeflow._src.values.conversion import cast_tensor

_Item = TypeVar("_Item")
_PRIOR_COUNT = 10.0  # Of each class, before any has been seen.


def with_weight(items: Sequence[_Item], weights: Any) -> tuple[list[_Item], Tensor]:
    """Without those of weight zero, whose end would be waited for in vain."""
    x = to_tensor([1.0] * len(items) if weights is None else weights)
    if x.shape != [len(items)] or not x.dtype.is_floating:
        raise error(ValueError, f"there must be a float weight for each of {len(items)} datasets")
    if (known := get_static_value(x)) is None:
        return list(items), x
    if not np.all(known >= 0) or not np.any(known > 0):
        raise error(ValueError, f"weights must not be negative, nor all zero, unlike {known}")
    kept = np.flatnonzero(known).tolist()
    return [items[i] for i in kept], to_tensor(known[kept])


def drawn_index(weights: Tensor, seed: Tensor) -> Tensor:
    return p.reshape(stateless_categorical(p.log(weights)[None], 1, seed), ())


def as_sparse(x: Tensor, row_shape: Any) -> SparseTensor:
    """With every element present, zeros too."""
    sizes, shape = as_sizes(row_shape), cast_tensor(p.shape(x), dtypes.int64)
    dense_shape = p.select(sizes < 0, shape, sizes)
    require(reduce_all(shape <= dense_shape), "the shape {} is beyond row_shape {}", shape, sizes)
    sparse = SparseTensor(p.where(ones_like(x, dtypes.bool)), p.reshape(x, (-1,)), dense_shape)
    return shaped(sparse, known_shape(sizes)._dims)


class Buckets:
    def __init__(
        self, length_of: Callable[..., Any], boundaries: Sequence[int], sizes: Sequence[int]
    ) -> None:
        if len(sizes) != len(boundaries) + 1:
            raise error(ValueError, "there must be one batch size more than there are boundaries")
        self._length_of = length_of
        self._boundaries, self._sizes = (to_tensor(x, dtypes.int64) for x in (boundaries, sizes))

    def index(self, *element: Any) -> Tensor:
        length = to_tensor(user_code("element_length_func", self._length_of)(*element))
        is_beyond = cast_tensor(length, dtypes.int64) >= self._boundaries
        return reduce_sum(cast_tensor(is_beyond, dtypes.int64))

    def batch_size(self, index: Tensor) -> Tensor:
        return self._sizes[index]

    def longest_shapes(self, index: Tensor, structure: Structure, shapes: Any) -> Any:
        """With the bucket's greatest length in place of each None."""
        message = "with pad_to_bucket_boundary, each length must be below the last boundary"
        require(index < len(self._boundaries), message)
        longest = self._boundaries[index] - 1
        given = (
            [x.shape for x in structure.leaves] if shapes is None else structure.at_leaves(shapes)
        )
        return structure.filled(
            [[longest if size is None else size for size in TensorShape(each)] for each in given]
        )


class Balance:
    """Keeps an element with a chance that is higher the rarer its class is, beside the target."""

    def __init__(
        self, class_of: Callable[..., Any], target: TensorLike, initial: TensorLike | None
    ) -> None:
        self._class_of, self._is_counting = class_of, initial is None
        self._target = cast_tensor(to_tensor(target), dtypes.float64)
        given = ones_like(self._target) * _PRIOR_COUNT if initial is None else to_tensor(initial)
        self.counts = cast_tensor(given, dtypes.float64)

    def judged(self, counts: Tensor, pair: tuple[Any, Tensor]) -> Any:
        element, draw = pair
        arguments = element if type(element) is tuple else (element,)
        label = to_tensor(user_code("class_func", self._class_of)(*arguments))
        if self._is_counting:
            is_its = p.equal(count_to(len(self._target)), cast_tensor(label, dtypes.int64))
            counts += cast_tensor(is_its, dtypes.float64)
        ratios = p.select(counts > 0, self._target / counts, 0)
        chance = ratios[label] / reduce_max(ratios)
        return counts, (cast_tensor(draw, dtypes.float64) < chance * 2**32, (label, element))
