"""Tensors, arrays and numbers as state. They cannot be assigned to, so they are replaced."""

from collections.abc import MutableMapping, MutableSequence
from typing import Any

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.values import nest


def is_data(value: object, was_asked_for: bool) -> bool:
    """What no tensor can hold counts only if it was asked for, and is then refused."""
    if isinstance(value, Tensor):
        handle = value._handle  # What a trace or replicas left behind has no one value.
        return handle is None or not (handle.name or handle.parts)
    if isinstance(value, np.generic) or type(value) is np.ndarray:
        return value.dtype.kind in "biufc" or (was_asked_for and value.dtype != object)
    return was_asked_for and type(value) in (bool, int, float)


def form_of(value: object) -> str:
    if isinstance(value, Tensor):
        return "tensor"
    if isinstance(value, np.ndarray):
        return "array"
    return "scalar" if isinstance(value, np.generic) else "number"


def as_tensor(value: Any) -> Tensor:
    """Python's numbers keep all their bits."""
    if isinstance(value, Tensor):
        return value
    if (array := np.asarray(value)).dtype.kind in "SU":
        raise TypeError("text would come back as an array of bytes objects")
    return to_tensor(array)


def position_of(iterator: Any) -> Tensor:
    """A tensor stands in for one that a restore still waits for."""
    if isinstance(iterator, Tensor):
        return iterator
    return to_tensor(np.frombuffer(iterator._position().saved(), np.uint8))


def in_form(tensor: Tensor, form: str) -> Any:
    if form == "tensor":
        return tensor
    array = np.asarray(tensor)
    if form == "array" or array.ndim:
        return array
    return array[()] if form == "scalar" else array.item()


def restored(old: Any, tensor: Tensor, is_shared: bool) -> Any:
    """An array is filled in place if it can be, as the program may know it by other names."""
    new = in_form(tensor, form_of(old))
    is_free = isinstance(old, np.ndarray) and old.flags.writeable and not is_shared
    if is_free and (old.dtype, old.shape) == (new.dtype, new.shape):
        old[...] = new
        return old
    return new


def with_members(holder: Any, members: dict[Any, Any]) -> Any:
    """The holder, changed in place unless it is a tuple."""
    if isinstance(holder, tuple):
        return nest.rebuilt(holder, [members.get(place, old) for place, old in enumerate(holder)])
    for key, value in members.items():
        if isinstance(holder, (MutableMapping, MutableSequence)):
            holder[key] = value
        else:
            object.__setattr__(holder, key, value)  # Also of a frozen dataclass.
    return holder
