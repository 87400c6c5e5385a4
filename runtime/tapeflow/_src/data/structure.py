"""What the elements of a dataset are like, and how they map to flat lists of tensors."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.aliases import DTypeLike, ShapeLike
from tapeflow._src.base.dtypes import as_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, is_within, joined, kind_of
from tapeflow._src.ragged.making import maybe_ragged
from tapeflow._src.ragged.spec import RaggedTensorSpec
from tapeflow._src.ragged.tensor import with_ragged_rank
from tapeflow._src.sparse.tensor import SparseTensorSpec
from tapeflow._src.tracing.layout import Layout, Leaf, Whole
from tapeflow._src.values import nest
from tapeflow._src.values.composite import spec_of, taken_apart
from tapeflow._src.values.tensor_spec import TensorSpec
from tapeflow._src.values.type_spec import is_spec, type_spec_from_value

Element: TypeAlias = list[Tensor]  # Nobody changes one.
Spec: TypeAlias = Any  # A TensorSpec, the spec of a composite value, or None for None.


class RaggedRowSpec(TensorSpec):
    """A dense row of a ragged tensor, whose batches are ragged again."""

    __slots__ = ("row_splits_dtype",)

    def __init__(self, shape: ShapeLike, dtype: DTypeLike, row_splits_dtype: DTypeLike) -> None:
        super().__init__(shape, dtype)
        self.row_splits_dtype = as_dtype(row_splits_dtype)


class Structure:
    def __init__(self, spec: Any) -> None:
        self.spec = spec
        self.leaves: list[Spec] = nest.flatten(spec)
        parts = list(map(_parts_of, self.leaves))
        self.kinds: list[Kind] = [(x.dtype, x.shape._dims) for own in parts for x in own]
        borders = itertools.accumulate(map(len, parts), initial=0)
        self.spans = list(itertools.starmap(slice, itertools.pairwise(borders)))
        layout = Layout(self.filled([None] * len(parts)), list(map(_place_of, self.leaves)))
        self.rebuild: Callable[[Sequence[Tensor]], Any] = layout.rebuild

    @classmethod
    def of(cls, value: Any) -> tuple[Structure, Element]:
        whole = normalized(value)
        parts = [part for leaf in nest.flatten(whole) for part in _parts_of(leaf)]
        return cls(nest.map_structure(_spec_for, whole)), parts

    @staticmethod
    def shared_by(structures: Sequence[Structure]) -> Structure:
        shared = structures[0]
        for each in structures:
            if (both := shared.joined(each)) is None:
                raise error(TypeError, f"elements differ in more than shapes: {shared} and {each}")
            shared = both
        return shared

    def filled(self, leaves: Sequence[Any]) -> Any:
        return nest.pack_sequence_as(self.spec, leaves)

    def mapped(self, change: Callable[[Spec], Spec]) -> Structure:
        return Structure(self.filled([None if x is None else change(x) for x in self.leaves]))

    def joined(self, other: Structure) -> Structure | None:
        """What holds for the elements of both, if they differ only in their shapes."""
        if not nest.are_interchangeable(self.spec, other.spec):
            return None
        leaves = list(map(_joined, self.leaves, other.leaves))
        return None if any(x is NotImplemented for x in leaves) else Structure(self.filled(leaves))

    def at_leaves(self, value: Any) -> list[Any]:
        """What `value` has at the place of each leaf, which may itself be nested."""
        return list(_at_leaves(self.spec, value))

    def flattened(self, value: Any) -> Element:
        """Converts the leaves, and raises TypeError or ValueError if they do not fit."""
        pairs = zip(self.leaves, self.at_leaves(value), strict=True)
        return [part for spec, leaf in pairs for part in _fitted(spec, leaf)]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Structure):
            return False
        mine, theirs = ([type(x.spec), *map(type, x.leaves)] for x in (self, other))
        return mine == theirs and bool(self.spec == other.spec)

    def __hash__(self) -> int:
        return hash(tuple(self.leaves))

    def __repr__(self) -> str:
        return repr(self.spec)


@export("data.ElementSpec")
class ElementSpec:
    """What DatasetSpec, IteratorSpec and OptionalSpec share."""

    value_type: ClassVar[type]

    def __init__(self, element_spec: Any) -> None:
        self._structure = Structure(element_spec)

    @classmethod
    def from_value(cls, value: Any) -> Self:
        """The spec of this value."""
        return cls(value.element_spec)

    @property
    def element_spec(self) -> Any:
        """The specs of an element's tensors."""
        return self._structure.spec

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._structure == other._structure

    def __hash__(self) -> int:
        return hash(self._structure)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._structure})"


spec_of.register(ElementSpec, lambda spec: spec)


def normalized(value: Any, depth: int = 0) -> Any:
    """With tensors for leaves. As in TensorFlow, a list is one tensor, and no structure."""
    if value is None or type(value) is Tensor:
        return value
    is_nested = isinstance(value, (tuple, Mapping)) or hasattr(type(value), "__attrs_attrs__")
    if is_nested:
        children = nest.children_of(value, depth) or []
        return nest.rebuilt(value, [normalized(each, depth + 1) for each in children])
    pieces = taken_apart(value)
    return value if pieces and pieces[0].is_tensor else to_tensor(value)


def checked_signature(signature: Any) -> Structure:
    for leaf in nest.flatten(signature):
        if leaf is not None and not is_spec(leaf):
            raise error(TypeError, f"expected specs, such as tf.TensorSpec, not {leaf!r:.80}")
    return Structure(signature)


def shape_with_rows(spec: Spec) -> TensorShape:
    if not isinstance(spec, (TensorSpec, RaggedTensorSpec, SparseTensorSpec)):
        raise error(
            TypeError,
            f"only tensors have rows and batches, unlike {spec!r:.80}; "
            "to batch windows, use flat_map(lambda window: window.batch(size))",
        )
    return spec.shape


def batch_spec(spec: Spec, size: int | None) -> Spec:
    shape = TensorShape([size]).concatenate(shape_with_rows(spec))
    if isinstance(spec, RaggedRowSpec):
        return RaggedTensorSpec(shape, spec.dtype, 1, spec.row_splits_dtype)
    if isinstance(spec, RaggedTensorSpec):
        return RaggedTensorSpec(shape, spec.dtype, spec.ragged_rank + 1, spec.row_splits_dtype)
    return type(spec)(shape, spec.dtype)


def row_spec(spec: Spec) -> Spec:
    if shape_with_rows(spec).rank == 0:
        raise error(ValueError, f"a scalar has no rows, and this is one: {spec!r}")
    shape = spec.shape[1:]
    if not isinstance(spec, RaggedTensorSpec):
        return (TensorSpec if isinstance(spec, TensorSpec) else SparseTensorSpec)(shape, spec.dtype)
    if spec.ragged_rank == 1:
        return RaggedRowSpec(shape, spec.dtype, spec.row_splits_dtype)
    return RaggedTensorSpec(shape, spec.dtype, spec.ragged_rank - 1, spec.row_splits_dtype)


def _parts_of(leaf: Any) -> list[Any]:
    pieces = taken_apart(leaf)
    return pieces[1] if pieces else [] if leaf is None else [leaf]


def _spec_for(leaf: Any) -> Spec:
    return None if leaf is None else type_spec_from_value(leaf)


def _place_of(spec: Spec) -> Leaf:
    if pieces := taken_apart(spec):
        count = len(pieces[1])
        return Whole(pieces[0], Layout([None] * count, [Tensor] * count))
    return None if spec is None else Tensor


def _joined(one: Spec, other: Spec) -> Spec:
    """NotImplemented if there is no spec for both."""
    if isinstance(one, TensorSpec) and isinstance(other, TensorSpec) and one.dtype is other.dtype:
        shape = joined(one.shape._dims, other.shape._dims)
        if isinstance(one, RaggedRowSpec) and isinstance(other, RaggedRowSpec):
            return RaggedRowSpec(shape, one.dtype, one.row_splits_dtype)
        return TensorSpec(shape, one.dtype)
    mine, theirs = taken_apart(one), taken_apart(other)
    if not mine or not theirs or mine[0].kind is not theirs[0].kind:
        return None if one is None and other is None else NotImplemented
    form, parts = mine[0].merged(theirs[0]), list(map(_joined, mine[1], theirs[1]))
    if form is None or any(each is NotImplemented for each in parts):
        return NotImplemented
    return form.outlined(parts)


def _at_leaves(spec: Any, value: Any) -> Iterator[Any]:
    wanted = nest.children_of(spec, 0)
    if wanted is None:
        yield value
        return
    given = list(value) if isinstance(value, np.ndarray) else nest.children_of(value, 0)
    keys = [set(each) if isinstance(each, Mapping) else None for each in (spec, value)]
    if given is None or len(given) != len(wanted) or keys[0] != keys[1]:
        raise error(ValueError, f"{value!r:.200} is not nested like {spec!r:.200}")
    for pair in zip(wanted, given, strict=True):
        yield from _at_leaves(*pair)


def _fitted(spec: Spec, leaf: Any) -> Element:
    if isinstance(spec, TensorSpec):
        is_of_other_dtype = isinstance(leaf, Tensor) and leaf.dtype is not spec.dtype
        leaf = to_tensor(leaf.numpy() if is_of_other_dtype else leaf, spec.dtype)
        fits = leaf.dtype is spec.dtype and is_within(kind_of(leaf)[1], spec.shape._dims)
    else:
        if isinstance(spec, RaggedTensorSpec):
            leaf = with_ragged_rank(maybe_ragged(leaf, spec.dtype), spec.ragged_rank)
        leaf = normalized(leaf)
        fits = _joined(spec, _spec_for(leaf)) == _joined(spec, spec)
    if not fits:
        raise error(ValueError, f"expected {spec!r}, not {_spec_for(leaf)!r}")
    return _parts_of(leaf)
