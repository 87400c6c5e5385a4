"""Adding up the gradients of one value, where plain additions would be slow or inexact."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.base.precision import widened, working_dtype
from tapeflow._src.base.primitives import FAIL, SKIP_NEGATIVE, p
from tapeflow._src.values.conversion import cast_tensor
from tapeflow._src.values.indexed_slices import IndexedSlices

# Eagerly, each patch that is added alone copies the whole. Past this many, one scatter is faster.
_MOST_ADDED_ALONE = 32


class Patch(NamedTuple):
    """The gradient of a slice or a gather: zeros of `shape`, but for `values` at what it took."""

    values: Tensor
    shape: Any
    is_slice: bool
    indices: Sequence[Tensor]
    attributes: tuple[int, ...]

    def taken_from(self, whole: Tensor) -> Tensor:
        return (p.slice if self.is_slice else p.gather)(whole, *self.indices, self.attributes)

    def added_to(self, whole: Tensor) -> Tensor:
        values = cast_tensor(self.values, whole.dtype)
        if not self.is_slice:
            return p.scatter_add(whole, *self.indices, values, self.attributes)
        sums = p.add(self.taken_from(whole), values)
        return p.update_slice(whole, sums, *self.indices, self.attributes)

    def dense(self, dtype: DType) -> Tensor:
        zeros = p.broadcast_to(to_tensor(False, dtype), self.shape)
        if not self.is_slice:
            return self.added_to(zeros)
        values = cast_tensor(self.values, dtype)
        return p.update_slice(zeros, values, *self.indices, self.attributes)


class DeferredSum:
    """Its work is linear in the sizes of the terms, and it adds halves in float32."""

    def __init__(self) -> None:
        self._dense: Tensor | None = None
        self._rows: list[IndexedSlices] = []
        self._patches: list[Patch] = []
        self._patched_elements = 0
        self._dtype: DType

    def add(self, term: Tensor | IndexedSlices | Patch | DeferredSum) -> None:
        if isinstance(term, DeferredSum):
            self._dtype = term._dtype
            self._rows += term._rows
            for patch in term._patches:
                self._add_patch(patch)
            if term._dense is not None:
                self._add_dense(term._dense)
        elif isinstance(term, Patch):
            self._dtype = term.values.dtype
            self._add_patch(term)
        elif isinstance(term, IndexedSlices):
            self._dtype = term.dtype
            self._rows.append(term)
        else:
            self._dtype = term.dtype
            self._add_dense(term)

    def total(self, last: Tensor | None) -> Tensor | IndexedSlices:
        if last is not None:
            self._add_dense(last, is_final=not self._patches and not self._rows)
        if self._patches:
            self._apply_patches(is_final=not self._rows)
        if self._dense is None:
            return _joined(self._rows)
        total = with_rows_added(self._dense, _joined(self._rows)) if self._rows else self._dense
        return cast_tensor(total, self._dtype)

    def _add_dense(self, term: Tensor, is_final: bool = False) -> None:
        if self._dense is None:
            self._dense = term
        elif is_final and self._dense.dtype is term.dtype:
            self._dense = p.add(self._dense, term)
        else:
            self._dense = p.add(widened(self._dense), widened(term))

    def _add_patch(self, patch: Patch) -> None:
        self._patches.append(patch)
        if len(self._patches) > 1 and _is_here(patch):
            # Those that wait never take much more memory than the whole.
            self._patched_elements += math.prod(patch.values._dims)
            if self._patched_elements > math.prod(patch.shape):
                self._apply_patches(is_final=False)

    def _apply_patches(self, is_final: bool) -> None:
        patches, self._patches, self._patched_elements = self._patches, [], 0
        dtype = self._dtype if is_final and len(patches) == 1 else working_dtype(self._dtype)
        if len(patches) > _MOST_ADDED_ALONE and all(map(_is_here, patches)):
            self._add_dense(_scattered(patches, dtype))
            return
        if self._dense is None:
            self._dense = patches.pop().dense(dtype)
        elif dtype is not self._dtype:
            self._dense = widened(self._dense)
        for patch in patches:  # A graph does this in place.
            self._dense = patch.added_to(self._dense)


def with_rows_added(whole: Tensor, rows: IndexedSlices) -> Tensor:
    values = cast_tensor(rows.values, whole.dtype)
    return p.scatter_add(whole, rows.indices, values, 0, 0, False, FAIL)


def _is_here(patch: Patch) -> bool:
    """Whether it is eager, with sizes that Python knows. Replicas may differ in theirs."""
    is_known = isinstance(patch.shape, tuple) and all(type(n) is int for n in patch.shape)
    return is_known and executing_eagerly() and patch.values.shape.is_fully_defined()


def _scattered(patches: list[Patch], dtype: DType) -> Tensor:
    shape = patches[0].shape
    size = math.prod(shape)
    # From 1, as a gather gives 0 for an index that it skips.
    numbers = p.reshape(p.range(1, to_tensor(size + 1, dtypes.int64), 1), shape)
    places = p.concat([p.reshape(each.taken_from(numbers), (-1,)) for each in patches], 0) - 1
    values = cast_tensor(p.concat([p.reshape(each.values, (-1,)) for each in patches], 0), dtype)
    zeros = p.broadcast_to(to_tensor(False, dtype), (size,))
    return p.reshape(p.scatter_add(zeros, places, values, 0, 0, False, SKIP_NEGATIVE), shape)


def _joined(terms: list[IndexedSlices]) -> IndexedSlices:
    first = terms[0]
    if len(terms) == 1:
        return first
    indices = p.concat([cast_tensor(each.indices, first.indices.dtype) for each in terms], 0)
    return IndexedSlices(p.concat([each.values for each in terms], 0), indices, first.dense_shape)
