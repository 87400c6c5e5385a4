"""Remembering what is derived from a tensor's value, such as the index of a vocabulary."""

from collections.abc import Callable
from typing import TypeAlias

from tapeflow._native import Tensor, buffer_address, shares_buffer
from tapeflow._src.base.primitives import p
from tapeflow._src.values.arrays import Array, array_of

Prepare: TypeAlias = Callable[[Array], object]

# By address, as a graph makes a new tensor for each use of a value. An entry shares its buffer,
# which therefore is neither overwritten nor reused.
_entries: dict[int, tuple[Tensor, dict[object, object]]] = {}


def prepared_by(prepare: Prepare, tensor: Tensor) -> object:
    """Call it with no executor and no tape active."""
    address, key = buffer_address(tensor), (prepare, tensor.dtype.name, tensor._dims)
    if address not in _entries:
        for other, (holder, _) in _entries.copy().items():
            if not shares_buffer(holder):
                _entries.pop(other, None)
    results = _entries.setdefault(address, (p.identity(tensor), {}))[1]
    if key not in results:
        results[key] = prepare(array_of(tensor))
    return results[key]
