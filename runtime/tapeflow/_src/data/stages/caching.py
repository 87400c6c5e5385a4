"""Keeping the elements of the first whole pass."""

from __future__ import annotations

from tapeflow._native import Tensor
from tapeflow._src.data.stages.base import Stage, State, Transform
from tapeflow._src.data.stages.columns import joiners_for
from tapeflow._src.data.stages.orders import Span
from tapeflow._src.data.stages.rows import Rows
from tapeflow._src.data.stages.sources import Listed
from tapeflow._src.data.stages.storing import CachedInFile
from tapeflow._src.data.structure import Element, Structure, batch_spec
from tapeflow._src.values.tensor_spec import TensorSpec

# Larger elements stay apart, as joining them takes their memory twice over and gains little.
_LARGEST_ROW_BYTES, _LARGEST_TABLE_BYTES = 2**14, 2**28


def cached(source: Stage, structure: Structure, filename: Tensor) -> Stage:
    prefix = filename.numpy()
    return CachedInFile(source, structure, prefix) if prefix else Cached(source, structure)


class _Store:
    """All cursors of a cache share it."""

    kept: Stage | None = None


class Cached(Transform):
    """A pass that is given up, or that has an error, is not kept."""

    saved = ("elements",)

    def __init__(self, source: Stage, structure: Structure) -> None:
        super().__init__(source)
        self.structure, self.store, self.cardinality = structure, _Store(), source.cardinality
        rows: Rows | None = source.in_memory()
        if rows and isinstance(rows.order, Span):
            self.store.kept = rows

    def in_memory(self, fills_caches: bool = False) -> Rows | None:
        kept = self._filled() if fills_caches else self.store.kept
        return kept if isinstance(kept, Rows) else None

    def open(self) -> Stage:
        return (self.store.kept or self).copied()

    def resumed(self, state: State) -> Stage:
        kept = state["kind"] != type(self).__name__ and self._filled()
        return kept.resumed(state) if kept else super().resumed(state)

    def _filled(self) -> Stage | None:
        cursor = self.open()
        while self.store.kept is None and cursor.next() is not None:
            pass
        return self.store.kept

    def start(self) -> None:
        super().start()
        self.elements: list[Element] | None = []

    def next(self) -> Element | None:
        elements, self.elements = self.elements, None
        element = self.input.next()
        if elements is None:
            return element
        if element is not None:
            elements.append(element)
        # A reader that knows the length may never ask for more.
        if element is not None and len(elements) != self.cardinality:
            self.elements = elements
        elif self.store.kept is None:
            self.store.kept = self._packed(elements)
        return element

    def _packed(self, elements: list[Element]) -> Stage:
        """As rows, if they are small tensors of one shape."""
        leaves = self.structure.leaves
        is_dense = all(type(each) is TensorSpec for each in leaves) and leaves
        if not is_dense or len({tuple(x._dims for x in each) for each in elements}) != 1:
            return Listed(elements)
        size = sum((x.shape.num_elements() or 0) * x.dtype.size for x in elements[0])
        if size > min(_LARGEST_ROW_BYTES, _LARGEST_TABLE_BYTES / len(elements)):
            return Listed(elements)
        whole = [part for join in joiners_for(self.structure) for part in join(elements)]
        return Rows.sliced(self.structure.mapped(lambda x: batch_spec(x, None)), whole)
