"""Tensors that stand for Python objects, so that those can pass through a graph."""

import itertools
import weakref
from typing import Any

import numpy as np

from tapeflow._native import Tensor, buffer_address
from tapeflow._src.base import dtypes
from tapeflow._src.values.dlpack import from_dlpack

TICKET = (dtypes.int64, (1,))

_held: dict[int, tuple[Any, int]] = {}  # With the address of the ticket's memory.
_numbers = itertools.count()


def ticket_for(value: object) -> Tensor:
    """A number, in memory whose release lets go of the value."""
    number = next(_numbers)
    memory = np.array([number], np.int64)
    weakref.finalize(memory, _held.pop, number)
    ticket = from_dlpack(memory)
    _held[number] = value, buffer_address(ticket)
    return ticket


def held_by(ticket: Tensor) -> Any:
    """None if the value has been let go. A copy of the ticket does as well."""
    return _held.get(int(ticket.numpy()[0]), (None,))[0]


def is_ticket(x: Tensor) -> bool:
    if (x.dtype, x._dims) != TICKET:
        return False
    return _held.get(int(x.numpy()[0]), (None, None))[1] == buffer_address(x)
