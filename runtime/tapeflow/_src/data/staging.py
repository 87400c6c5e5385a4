"""Doing something to a stage now or, while tracing, each time the graph runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Self, TypeVar

from tapeflow._native import Operand, Tensor, to_tensor
from tapeflow._src.base.executors import executing_eagerly, executing_on
from tapeflow._src.data.structure import ElementSpec, Structure
from tapeflow._src.graph.ir import Kind
from tapeflow._src.tracing.effects import CALLBACK, effect
from tapeflow._src.values.composite import Pieces, taken_apart
from tapeflow._src.values.tensor_spec import TensorSpec
from tapeflow._src.values.tickets import TICKET, held_by, ticket_for

_Made = TypeVar("_Made")
_TENSOR, _HELD = object(), object()


class Deferred(NamedTuple):
    """An object that exists only when the graph runs."""

    ticket: Tensor


class Action:
    """The payload of a node that calls a function of Python values, tensors and held objects."""

    def __init__(self, function: Callable[..., list[Tensor]], arguments: list[Any]) -> None:
        self._function, self._arguments = function, arguments

    def __call__(self, inputs: list[Tensor]) -> list[Tensor]:
        return self._function(*_filled(self._arguments, iter(inputs)))


def performed(
    function: Callable[..., list[Tensor]], *arguments: Any, kinds: Sequence[Kind]
) -> list[Tensor]:
    """The function sees no tape and no device, and an object in place of each `Deferred`."""
    inputs: list[Tensor] = []
    action = Action(function, _emptied(list(arguments), inputs))
    if not executing_eagerly():
        return effect(CALLBACK, inputs, action, kinds)
    with executing_on(None, []):
        return action([x if x._handle is None else x._handle.fetch("array") for x in inputs])


def made(make: Callable[..., _Made], *arguments: Any) -> _Made | Deferred:
    def make_ticket(*given: Any) -> list[Tensor]:
        return [ticket_for(make(*given))]

    (ticket,) = performed(make_ticket, *arguments, kinds=[TICKET])
    source: _Made | Deferred = source_of(ticket)
    return source


def source_of(ticket: Tensor) -> Any:
    is_traced = ticket._handle is not None and ticket._handle.name is not None
    return Deferred(ticket) if is_traced else held_by(ticket)


def _emptied(value: Any, inputs: list[Tensor]) -> Any:
    if type(value) is list:
        return [_emptied(each, inputs) for each in value]
    if not isinstance(value, (Operand, Deferred)):
        return value
    inputs.append(value.ticket if isinstance(value, Deferred) else to_tensor(value))
    return _HELD if isinstance(value, Deferred) else _TENSOR


def _filled(value: Any, inputs: Iterator[Tensor]) -> Any:
    if type(value) is list:
        return [_filled(each, inputs) for each in value]
    if value is _HELD:
        return held_by(next(inputs))
    return next(inputs) if value is _TENSOR else value


class _HeldForm(NamedTuple):
    structure: Structure
    kind: type
    spec_class: type[ElementSpec]
    is_tensor: bool = True

    def rebuilt(self, parts: Sequence[Any]) -> Any:
        return self.kind(self.structure, source_of(parts[0]))

    def outlined(self, parts: Sequence[Any]) -> Any:
        is_spec = isinstance(parts[0], TensorSpec)
        return self.spec_class(self.structure.spec) if is_spec else parts[0]

    def merged(self, other: Self) -> Self | None:
        structure = self.structure.joined(other.structure)
        return None if structure is None else self._replace(structure=structure)


def register_held(spec_class: type[ElementSpec], source_in: Callable[[Any], object]) -> None:
    """Lets a class that is made of a structure and a source pass through graphs, as a ticket."""
    kind, (dtype, shape) = spec_class.value_type, TICKET

    def pieces(value: Any) -> Pieces:
        source = source_in(value)
        ticket = source.ticket if isinstance(source, Deferred) else ticket_for(source)
        return _HeldForm(value._structure, kind, spec_class), [ticket]

    def pieces_of_spec(spec: ElementSpec) -> Pieces:
        return _HeldForm(spec._structure, kind, spec_class), [TensorSpec(shape, dtype)]

    taken_apart.register(kind, pieces)
    taken_apart.register(spec_class, pieces_of_spec)
