"""A dataset's elements in a file, for `save`, `load` and `cache`. docs/formats.md describes it."""

from __future__ import annotations

import contextlib
import os
import weakref
from collections.abc import Mapping
from typing import Any, BinaryIO

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.errors import InvalidArgumentError, OpError, UnimplementedError, error
from tapeflow._src.data.stages import packing
from tapeflow._src.data.stages.base import Stage, State, Transform
from tapeflow._src.data.stages.files import Files
from tapeflow._src.data.stages.sources import Listed
from tapeflow._src.data.structure import Element, RaggedRowSpec, Spec, Structure
from tapeflow._src.graph.ir import is_within, kind_of
from tapeflow._src.io import gfile, schemes, tfrecords
from tapeflow._src.io.failures import file_error, translated
from tapeflow._src.io.fields import Malformed, damage_in, field, require
from tapeflow._src.io.storage import unique_token
from tapeflow._src.io.tfrecords import TFRecordWriter
from tapeflow._src.ragged.spec import RaggedTensorSpec
from tapeflow._src.sparse.tensor import SparseTensorSpec
from tapeflow._src.values import nest
from tapeflow._src.values.tensor_spec import TensorSpec

_FORMAT, _VERSION = "tapeflow.dataset", 1
_SPECS = {x.__name__: x for x in (TensorSpec, RaggedRowSpec, RaggedTensorSpec, SparseTensorSpec)}


def _described(spec: Spec) -> object:
    if isinstance(spec, Mapping):
        return {"dict": [[key, _described(each)] for key, each in spec.items()]}
    if (children := nest.children_of(spec, 0)) is not None:
        return {"tuple": list(map(_described, children))}
    if spec is None:
        return None
    if type(spec).__name__ not in _SPECS:
        raise error(UnimplementedError, f"only tensors can be stored, unlike {spec!r:.80}")
    more: list[object] = [spec.ragged_rank] if isinstance(spec, RaggedTensorSpec) else []
    if isinstance(spec, (RaggedRowSpec, RaggedTensorSpec)):
        more.append(spec.row_splits_dtype.name)
    return {type(spec).__name__: [spec.shape._dims, spec.dtype.name, *more]}


def _revived(record: Any) -> Spec:
    if record is None:
        return None
    ((kind, content),) = record.items()
    if kind == "dict":
        return {key: _revived(each) for key, each in content}
    return tuple(map(_revived, content)) if kind == "tuple" else _SPECS[kind](*content)


def structure_in(path: str) -> Structure:
    with tfrecords.opened(path, "") as file, translated(path), damage_in(path):
        header = packing.unpacked(tfrecords.next_record(file) or b"")
        require(field(header, "format", str) == _FORMAT, "it holds no dataset")
        if field(header, "version", int) > _VERSION:
            raise file_error(UnimplementedError, path, "a newer tapeflow wrote it; upgrade")
        try:
            return Structure(_revived(header["element_spec"]))
        except (AttributeError, *packing.MISTAKES) as mistake:
            raise Malformed(f"its element_spec is wrong: {mistake}") from None


class Stored(Files):
    def __init__(self, path: str, structure: Structure) -> None:
        super().__init__(Listed([[to_tensor(os.fsencode(path))]]), to_tensor(""), "://" in path)
        self.kinds, found = structure.kinds, structure_in(path)
        if [dtype for dtype, _ in found.kinds] != [dtype for dtype, _ in self.kinds] or not all(
            map(is_within, (x for _, x in found.kinds), (x for _, x in self.kinds))
        ):
            reason = f"it holds elements of {found}, not of {structure}; delete it, or use another"
            raise file_error(InvalidArgumentError, path, reason)

    def begin(self, file: BinaryIO) -> None:
        tfrecords.next_record(file)

    def read(self, file: BinaryIO) -> Element | None:
        require((record := tfrecords.next_record(file)) is not None, "it is cut short")
        if (element := packing.unpacked(record or b"")) is None:
            return None
        require(type(element) is list and len(element) == len(self.kinds), "an element is wrong")
        for x, (dtype, shape) in zip(element, self.kinds, strict=True):
            fits = type(x) is Tensor and x.dtype is dtype and is_within(kind_of(x)[1], shape)
            require(fits, "an element does not fit its element_spec")
        return list(element)


class _Draft:
    """The file gets its name only once it is whole."""

    def __init__(self, path: str, structure: Structure) -> None:
        header = {
            "format": _FORMAT,
            "version": _VERSION,
            "element_spec": _described(structure.spec),
        }
        if folder := schemes.split(path)[0]:
            gfile.makedirs(folder)
        self._path, self._temporary = path, f"{path}.{unique_token()}.tmp"
        self._writer, self.process = TFRecordWriter(self._temporary), os.getpid()
        self._discard = weakref.finalize(self, _discard, self._writer, self._temporary, os.getpid())
        self.count = -1  # Of the elements.
        self.add(header)

    def add(self, value: object) -> None:
        """None marks the end."""
        self._writer.write(packing.packed(value))
        self._writer.flush()  # Or a forked child would write it too.
        self.count += 1
        if value is None:
            self._writer.close()
            gfile.rename(self._temporary, self._path, overwrite=True)
            self._discard.detach()


def _discard(writer: TFRecordWriter, path: str, process: int) -> None:
    if process == os.getpid():
        with contextlib.suppress(OpError):
            writer.close()
        with contextlib.suppress(OpError):
            gfile.remove(path)


def write(stage: Stage, structure: Structure, path: Tensor) -> Element:
    draft, cursor = _Draft(elements_in(path), structure), stage.open()
    while (element := cursor.next()) is not None:
        draft.add(element)
    draft.add(None)
    return []


def elements_in(folder: Tensor) -> str:
    return schemes.join(folder.numpy(), "elements.tfrecord")


class CachedInFile(Transform):
    """A pass that is given up, that has an error or that was restored is not kept."""

    def __init__(self, source: Stage, structure: Structure, prefix: bytes) -> None:
        super().__init__(source)
        self.structure, self.path = structure, f"{os.fsdecode(prefix)}.tfrecord"
        self.cardinality = source.cardinality

    def open(self) -> Stage:
        return (Stored(self.path, self.structure) if gfile.exists(self.path) else self).copied()

    def resumed(self, state: State) -> Stage:
        is_read = state["kind"] == Stored.__name__
        return (
            Stored(self.path, self.structure).resumed(state) if is_read else super().resumed(state)
        )

    def start(self) -> None:
        super().start()
        self.is_new = True
        self.draft: _Draft | None = None

    def load(self, state: State) -> None:
        super().load(state)
        self.is_new = False

    def next(self) -> Element | None:
        if self.is_new:
            self.draft, self.is_new = _Draft(self.path, self.structure), False
        draft, self.draft = self.draft, None
        element = self.input.next()
        if draft is not None and draft.process == os.getpid():
            draft.add(element)
            if element is not None and draft.count == self.cardinality:
                draft.add(None)  # A reader that knows the length may never ask for more.
            elif element is not None:
                self.draft = draft
        return element
