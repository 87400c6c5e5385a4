"""The specs of all kinds of value."""

from typing import Any

from tapeflow._native import to_tensor
from tapeflow._src.base.errors import error
from tapeflow._src.export import export
from tapeflow._src.values.composite import spec_of, taken_apart
from tapeflow._src.values.indexed_slices import IndexedSlices
from tapeflow._src.values.tensor_spec import TensorSpec


def is_spec(value: object) -> bool:
    return isinstance(value, TensorSpec) or (value is not None and spec_of(value) is value)


class _AnySpec(type):
    def __instancecheck__(cls, value: object) -> bool:
        return is_spec(value)


@export("TypeSpec")
class TypeSpec(metaclass=_AnySpec):
    """For `isinstance`: the spec of a tensor of any kind, a dataset, an iterator or an Optional."""


@export("type_spec_from_value")
def type_spec_from_value(value: Any) -> Any:
    """The spec of a value of one of those kinds, or of what converts to a tensor."""
    pieces = taken_apart(value)
    if pieces is None:
        return TensorSpec.from_tensor(to_tensor(value))
    if isinstance(value, IndexedSlices) or not pieces[0].is_tensor:
        raise error(TypeError, f"tapeflow has no spec for a {type(value).__name__}")
    return spec_of(value) or pieces[0].outlined(list(map(TensorSpec.from_tensor, pieces[1])))
