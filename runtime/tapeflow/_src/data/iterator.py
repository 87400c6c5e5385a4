"""Reading a dataset, one element at a time."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Self

from tapeflow._native import Tensor, current_executor, recorders, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.errors import OutOfRangeError, error
from tapeflow._src.base.executors import current_tracer, executing_on
from tapeflow._src.base.forking import ForkSafeLock
from tapeflow._src.data.optional import Optional, list_of
from tapeflow._src.data.stages import packing
from tapeflow._src.data.stages.base import Stage
from tapeflow._src.data.staging import Deferred, performed, register_held
from tapeflow._src.data.structure import Element, ElementSpec, Structure
from tapeflow._src.export import export
from tapeflow._src.graph.ir import describe_kind
from tapeflow._src.io.fields import Malformed, require
from tapeflow._src.tracing.lists import LIST_KIND
from tapeflow._src.values import nest
from tapeflow._src.values.feeds import Feed, Position, Positioned, Steps

_MOST_TRACED_STEPS = 10_000
_VERSION = 1  # Of the saved state.


class Reading:
    """One pass over a stage, which threads may share. At the end it lets its cursor go."""

    def __init__(self, stage: Stage) -> None:
        self._stage, self._lock = stage, ForkSafeLock()
        self._cursor: Stage | None = stage.open()
        self._peeked: Element | None = None

    def next(self) -> Element | None:
        if current_executor() is not None or recorders():
            with executing_on(None, []):
                return self.next()
        with self._lock:
            if self._peeked is not None:
                peeked, self._peeked = self._peeked, None
                return peeked
            try:
                element = None if self._cursor is None else self._cursor.next()
            except StopIteration as stray:  # It would pass for the end.
                raise RuntimeError("a dataset's function raised StopIteration") from stray
            if element is None:
                self._cursor = None
            return element

    def required(self) -> Element:
        if (element := self.next()) is None:
            raise error(OutOfRangeError, "End of sequence")
        return element

    def has_next(self) -> Element:
        with self._lock:
            self._peeked = self.next()
            return [to_tensor(self._peeked is not None)]

    def next_as_list(self) -> Element:
        return [list_of(self.next())]

    def saved(self, structure: Structure) -> bytes:
        with self._lock:
            state = {"cursor": self._cursor and self._cursor.save(), "peeked": self._peeked}
            return packing.packed({"version": _VERSION, "kinds": _described(structure), **state})

    def restoring(self, structure: Structure, data: bytes) -> Callable[[], None]:
        state = packing.unpacked(data)
        try:
            require(state["version"] <= _VERSION, "a newer tapeflow saved it")
            require(state["kinds"] == _described(structure), f"it gave {state['kinds']}")
            cursor, peeked = (
                state["cursor"] and self._stage.resumed(state["cursor"]),
                state["peeked"],
            )
        except (Malformed, *packing.MISTAKES) as mistake:
            raise ValueError(f"another dataset was saved: {mistake}") from None

        def restore() -> None:
            with self._lock:
                self._cursor, self._peeked = cursor, peeked

        return restore


def _described(structure: Structure) -> str:
    return ", ".join(map(describe_kind, structure.kinds))


@export("data.Iterator")
@Feed.register
@Positioned.register
class Iterator:
    """What `iter(dataset)` gives. A tf.function may take one, and a Checkpoint may hold one."""

    def __init__(self, structure: Structure, reading: Reading | Deferred) -> None:
        """Use `iter(dataset)` to make one."""
        self._structure, self._reading = structure, reading
        self._traced_steps: tuple[int, int] = (0, 0)  # A trace's id, and how many it has made.

    @property
    def element_spec(self) -> Any:
        """The specs of an element's tensors."""
        return self._structure.spec

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if isinstance(self._reading, Deferred) or current_tracer():
            self._count_traced_step()
            return self.get_next()
        if (element := self._reading.next()) is None:
            raise StopIteration
        return self._structure.rebuild(element)

    next = __next__

    def get_next(self) -> Any:
        """The next element. At the end it raises OutOfRangeError, as `next` does in a graph."""
        kinds = self._structure.kinds
        return self._structure.rebuild(performed(Reading.required, self._reading, kinds=kinds))

    def get_next_as_optional(self) -> Optional:
        """The next element, or at the end an empty Optional."""
        if isinstance(self._reading, Deferred) or current_tracer():
            (items,) = performed(Reading.next_as_list, self._reading, kinds=[LIST_KIND])
            return Optional(self._structure, None, items)
        return Optional(self._structure, self._reading.next(), None)

    def _has_next(self) -> Tensor:
        return performed(Reading.has_next, self._reading, kinds=[(dtypes.bool, ())])[0]

    def _steps(self) -> Steps:
        return Steps(self._has_next, self.get_next)

    def _position(self) -> Position:
        if isinstance(reading := self._reading, Deferred):
            raise error(ValueError, "an iterator of a traced function cannot be saved or restored")
        return Position(
            functools.partial(reading.saved, self._structure),
            functools.partial(reading.restoring, self._structure),
        )

    def _count_traced_step(self) -> None:
        """Tracing never sees the end, so Python's own loop over it would never stop."""
        trace, count = self._traced_steps
        self._traced_steps = id(current_tracer()), count + 1 if trace == id(current_tracer()) else 1
        if self._traced_steps[1] > _MOST_TRACED_STEPS:
            self._traced_steps = (0, 0)
            raise error(
                TypeError,
                "while tracing, only a `for` statement that autograph converts can go over a "
                "dataset; use one, or `reduce`, in place of a comprehension, `list` or the like",
            )

    def __repr__(self) -> str:
        return f"<tf.data.Iterator element_spec={self._structure}>"


@export("data.NumpyIterator")
@Positioned.register
class NumpyIterator:
    """What `as_numpy_iterator` gives."""

    def __init__(self, iterator: Iterator) -> None:
        self._iterator = iterator

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return nest.map_structure(_as_numpy, next(self._iterator))

    next = __next__

    def _position(self) -> Position:
        return self._iterator._position()


def _as_numpy(leaf: Any) -> Any:
    """A sparse tensor stays one."""
    return leaf.numpy() if hasattr(leaf, "numpy") else leaf


@export("data.IteratorSpec")
class IteratorSpec(ElementSpec):
    """Describes an iterator, for an `input_signature`."""

    value_type = Iterator


register_held(IteratorSpec, lambda iterator: iterator._reading)
