"""Taking rows out of dense, ragged and sparse tensors, and putting rows together."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import invalid
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.data.stages.orders import Places
from tapeflow._src.data.structure import Element, RaggedRowSpec, Spec, Structure
from tapeflow._src.ragged.spec import RaggedTensorSpec
from tapeflow._src.sparse.tensor import SparseTensorSpec
from tapeflow._src.values.arrays import array_of
from tapeflow._src.values.tensor_spec import TensorSpec

# Gives the parts of one leaf of a batch, from those in each element.
Joiner: TypeAlias = Callable[[Sequence[Element]], Element]


class Column:
    count: int

    def at(self, place: int) -> Element:
        raise NotImplementedError

    def gathered(self, places: Places) -> Element:
        raise NotImplementedError


class Numbers(Column):
    def __init__(self, numbers: range, dtype: DType) -> None:
        self._numbers, self._dtype, self.count = numbers, dtype, len(numbers)

    def at(self, place: int) -> Element:
        return [p.cast(np.int64(self._numbers[place]), self._dtype)]

    def gathered(self, places: Places) -> Element:
        return [p.cast(self._numbers.start + places * self._numbers.step, self._dtype)]


class Dense(Column):
    def __init__(self, x: Tensor) -> None:
        if not x.ndim:
            raise invalid("a scalar has no rows")
        self._x, self.count = x, x._dims[0]

    def at(self, place: int) -> Element:
        return [p.gather(self._x, place, 0, 0, False, FAIL)]

    def gathered(self, places: Places) -> Element:
        return [p.gather(self._x, places, 0, 0, False, FAIL)]


class _Ragged(Column):
    def __init__(self, values: Tensor, *splits: Tensor) -> None:
        self._values, self._splits = Dense(values), list(map(array_of, splits))
        self.count = len(self._splits[0]) - 1

    def at(self, place: int) -> Element:
        values, _, *splits = self.gathered(np.array([place]))
        return [values, *splits]

    def gathered(self, places: Places) -> Element:
        found = []
        for splits in self._splits:
            places, own = _spanned(splits, places)
            found.append(to_tensor(own.astype(splits.dtype)))
        return self._values.gathered(places) + found


class _Sparse(Column):
    def __init__(self, indices: Tensor, values: Tensor, shape: Tensor) -> None:
        self._indices, self._values = array_of(indices), Dense(values)
        self.count, *self._row_shape = shape.numpy().tolist()
        rows = self._indices[:, 0]
        if np.any((rows < 0) | (rows >= self.count)):
            raise invalid(f"a sparse tensor of {self.count} rows has an index outside them")
        self._by_row = np.argsort(rows, kind="stable")
        self._splits = _splits_of(np.bincount(rows, minlength=self.count))

    def at(self, place: int) -> Element:
        indices, values, shape = self.gathered(np.array([place]))
        return [indices[:, 1:], values, shape[1:]]

    def gathered(self, places: Places) -> Element:
        inner, splits = _spanned(self._splits, places)
        entries = self._by_row[inner]
        indices = self._indices[entries]
        indices[:, 0] = np.repeat(np.arange(len(places)), np.diff(splits))
        shape = np.array([len(places), *self._row_shape], np.int64)
        return [to_tensor(indices), *self._values.gathered(entries), to_tensor(shape)]


def _splits_of(lengths: Places) -> Places:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths, dtype=np.int64)])


def _spanned(splits: Places, rows: Places) -> tuple[Places, Places]:
    """The places of these rows' values, and the splits of those."""
    lengths = splits[rows + 1] - splits[rows]
    own = _splits_of(lengths)
    return np.repeat(splits[rows] - own[:-1], lengths) + np.arange(own[-1]), own


def columns_of(structure: Structure, whole: Element) -> list[Column]:
    columns: list[Column] = []
    for spec, span in zip(structure.leaves, structure.spans, strict=True):
        if isinstance(spec, TensorSpec):
            columns.append(Dense(*whole[span]))
        elif spec is not None:
            columns.append((_Sparse if type(spec) is SparseTensorSpec else _Ragged)(*whole[span]))
    counts = sorted({each.count for each in columns})
    if len(counts) != 1:
        raise invalid(f"the tensors must have one number of rows, not {counts}")
    return columns


def stacked(rows: Sequence[Tensor]) -> Tensor:
    shape = rows[0]._dims
    for row in rows:
        if row._dims != shape:
            raise invalid(
                f"cannot batch tensors of shapes {list(shape)} and {list(row._dims)}; "
                "use padded_batch or ragged_batch"
            )
    joined = p.concat(rows if shape else [p.reshape(row, (1,)) for row in rows], 0)
    return p.reshape(joined, (len(rows), *shape))


def joiner_for(spec: Spec, span: slice) -> Joiner:
    first = span.start

    def dense(elements: Sequence[Element]) -> Element:
        return [stacked([each[first] for each in elements])]

    def ragged(elements: Sequence[Element]) -> Element:
        values, *levels = zip(*(each[span] for each in elements), strict=True)
        counts = [len(each) - 1 for each in levels[0]] if levels else list(map(len, values))
        inner = [np.concatenate([np.diff(array_of(each)) for each in level]) for level in levels]
        lengths = np.array(counts, np.int64), *inner
        splits = [to_tensor(_splits_of(each), spec.row_splits_dtype) for each in lengths]
        return [p.concat(values, 0), *splits]

    def sparse(elements: Sequence[Element]) -> Element:
        indices, values, shapes = zip(*(each[span] for each in elements), strict=True)
        rows = np.repeat(np.arange(len(values)), list(map(len, values)))
        shape = np.array([len(values), *array_of(stacked(shapes)).max(axis=0)], np.int64)
        joined = np.column_stack([rows, array_of(p.concat(indices, 0))])
        return [to_tensor(joined), p.concat(values, 0), to_tensor(shape)]

    if isinstance(spec, (RaggedRowSpec, RaggedTensorSpec)):
        return ragged
    return dense if isinstance(spec, TensorSpec) else sparse


def joiners_for(structure: Structure) -> list[Joiner]:
    pairs = zip(structure.leaves, structure.spans, strict=True)
    return [joiner_for(spec, span) for spec, span in pairs if spec is not None]
