"""A value that may be absent, also inside a graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.arguments import shape_hint
from tapeflow._src.base.errors import InvalidArgumentError, error
from tapeflow._src.base.executors import executing_eagerly, executing_on
from tapeflow._src.base.primitives import p
from tapeflow._src.base.tensor_shape import TensorShape, with_wildcards
from tapeflow._src.data.structure import Element, ElementSpec, Structure
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Shape
from tapeflow._src.tracing.effects import runtime_check
from tapeflow._src.values.composite import Pieces, taken_apart
from tapeflow._src.values.tensor_spec import TensorSpec

_NO_VALUE = "the Optional has no value; ask has_value() first"
with executing_on(None, []):
    _ANSWERS = to_tensor(False), to_tensor(True)


@export("experimental.Optional", "data.experimental.Optional")
class Optional:
    """A value, or nothing. Unlike None, it can be what a graph decides."""

    __slots__ = ("_element", "_items", "_structure")

    def __init__(self, structure: Structure, element: Element | None, items: Tensor | None) -> None:
        """Use `empty` or `from_value` to make one."""
        # In a graph it is a list, `items`: empty, or the element's tensors and a spare place.
        self._structure, self._element, self._items = structure, element, items

    @staticmethod
    def empty(element_spec: Any) -> Optional:
        """One with no value. In a branch or a loop, a spec of None gives way to the other's."""
        return Optional(Structure(element_spec), None, None)

    @staticmethod
    def from_value(value: Any) -> Optional:
        """One that holds a tensor, or a structure of them."""
        return Optional(*Structure.of(value), None)

    @property
    def element_spec(self) -> Any:
        """The specs of the value's tensors."""
        return self._structure.spec

    @property
    def _element_spec(self) -> Any:
        """TensorFlow's name, which libraries set once tracing has shown what a loop gives."""
        return self._structure.spec

    @_element_spec.setter
    def _element_spec(self, spec: Any) -> None:
        self._structure = Structure(spec)

    def has_value(self, name: str | None = None) -> Tensor:
        """A bool scalar."""
        if self._items is None:
            return _ANSWERS[self._element is not None]
        return p.list_size(self._items) > 0

    def get_value(self, name: str | None = None) -> Any:
        """The value. Raises InvalidArgumentError if there is none."""
        if self._element is not None:
            return self._structure.rebuild(self._element)
        if executing_eagerly() and not self.has_value():
            raise error(InvalidArgumentError, _NO_VALUE)
        items = self._as_list()
        runtime_check(p.list_size(items) > 0, _NO_VALUE)
        element = [
            _shaped(p.list_get(items, place, shape_hint(shape), dtype, True), shape)
            for place, (dtype, shape) in enumerate(self._structure.kinds)
        ]
        return self._structure.rebuild(element)

    def _as_list(self) -> Tensor:
        return list_of(self._element) if self._items is None else self._items

    def __repr__(self) -> str:
        return f"<tf.experimental.Optional of {self._structure}>"


def list_of(element: Element | None) -> Tensor:
    items = p.list_new(0 if element is None else len(element) + 1)
    for place, part in enumerate(element or ()):
        items = p.list_set(items, place, part, False)
    return items


def _shaped(x: Tensor, shape: Shape) -> Tensor:
    return x if shape is None else p.ensure_shape(x, with_wildcards(TensorShape(shape)))


@export("OptionalSpec")
class OptionalSpec(ElementSpec):
    """Describes an Optional, for an `input_signature` or a generator's `output_signature`."""

    __module__ = "tapeflow"
    value_type = Optional


class _Form(NamedTuple):
    structure: Structure
    kind: type = Optional
    is_tensor: bool = True

    def rebuilt(self, parts: Sequence[Any]) -> Optional:
        return Optional(self.structure, None, parts[0])

    def outlined(self, parts: Sequence[Any]) -> Any:
        return OptionalSpec(self.structure.spec) if isinstance(parts[0], TensorSpec) else parts[0]

    def merged(self, other: Self) -> Self | None:
        if self.structure.spec is None or other.structure.spec is None:
            return other if self.structure.spec is None else self
        structure = self.structure.joined(other.structure)
        return None if structure is None else self._replace(structure=structure)


@taken_apart.register(Optional)
def _pieces(optional: Optional) -> Pieces:
    return _Form(optional._structure), [optional._as_list()]


@taken_apart.register(OptionalSpec)
def _pieces_of_spec(spec: OptionalSpec) -> Pieces:
    return _Form(spec._structure), [TensorSpec((), dtypes.LIST)]
