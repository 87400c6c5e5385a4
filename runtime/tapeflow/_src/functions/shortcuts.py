"""Sparing a call the work of binding and matching its arguments, when it is like an earlier one.

`_native.Traced` makes a key of the arguments as they were written: tuples, lists and dicts item
by item, numbers and strings by value, tensors and arrays by dtype and shape, and all else by
address. Under that key is a function of the list of tensors, a Program with one result, or a
Program and the place among its results for each key of a dict.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias

from tapeflow._native import Program, Tensor, Traced, call_unrecorded, recorders
from tapeflow._src.base.primitives import p
from tapeflow._src.control.calls import executor_within
from tapeflow._src.export import export
from tapeflow._src.functions import keys
from tapeflow._src.graph.ir import Graph
from tapeflow._src.passes.lowering import compiled_for, is_settled
from tapeflow._src.tracing.layout import Layout
from tapeflow._src.values import nest

Arguments: TypeAlias = tuple[tuple[Any, ...], dict[str, Any]]


class _Concrete(Protocol):
    """A concrete function, which has shortcuts itself."""

    _layout: Layout

    @property
    def _graph_to_run(self) -> Graph: ...

    @property
    def _can_have_shortcut(self) -> bool: ...

    def _call_flat(self, inputs: list[Tensor]) -> Any: ...

    def _call_with(self, arguments: Arguments, inputs: list[Tensor]) -> Any: ...


# Tells whether the objects among some arguments hold what they did.
Guard: TypeAlias = Callable[[], bool]


class Resolved(NamedTuple):
    concrete: _Concrete
    inputs: list[Tensor]
    guard: Guard | None = None


_MOST_SHORTCUTS = 256
_Run: TypeAlias = Callable[[list[Tensor]], Any]
_Shortcut: TypeAlias = _Run | Program | tuple[Program, dict[Any, int]]
_Resolve: TypeAlias = Callable[[tuple[Any, ...], dict[str, Any]], Resolved]


export("types.Traced")(Traced)


class Shortcuts(dict[bytes, _Shortcut]):
    def __init__(self) -> None:
        self._references: list[object] = []
        # Native code does not see these, as an object's address does not tell what it holds.
        self._guarded: dict[bytes | None, tuple[Guard, _Run]] = {}

    def call(
        self, resolve: _Resolve, arguments: Arguments, key: bytes | None, found: list[Tensor]
    ) -> Any:
        """Make a call for which native code has no shortcut, and add one if it can have one."""
        if (guarded := self._guarded.get(key)) and guarded[0]():
            return guarded[1](found)
        concrete, inputs, _ = resolve(*arguments)
        is_plain = key is not None and concrete._can_have_shortcut
        is_unconverted = is_plain and _dtypes_of(found) == _dtypes_of(inputs)
        is_here = key and is_unconverted and executor_within(concrete._graph_to_run) is None
        if key and is_here and (recorders() or is_settled(concrete._graph_to_run, inputs)):
            self._add(resolve, arguments, key, found)
        return concrete._call_with(arguments, inputs)

    def clear(self) -> None:
        super().clear()
        self._guarded = {}
        self._references = []

    def _add(
        self, resolve: _Resolve, arguments: Arguments, key: bytes, found: list[Tensor]
    ) -> None:
        # A distinct tensor in each place shows which input each place becomes.
        markers = call_unrecorded(lambda: list(map(p.identity, found)))
        objects: list[object] = []
        left = markers[::-1]
        marked = _marked(arguments, left, objects)
        if left or not all(map(_is_told_by_address, objects)):
            return
        try:
            concrete, inputs, guard = resolve(*marked)
        except TypeError:  # Arrays may be converted where tensors may not.
            return
        place_of = {id(each): i for i, each in enumerate(markers)}
        if any(id(each) not in place_of for each in inputs):
            return
        if len(self._references) >= _MOST_SHORTCUTS:
            self.clear()
        self._references.append([*map(self._reference_to, objects)])
        places = [place_of[id(each)] for each in inputs]
        if guard:
            self._guarded[key] = guard, _runner(concrete, inputs, places)
        else:
            self[key] = _shortcut(concrete, inputs, places)

    def _reference_to(self, value: object) -> object:
        """Keeps another object from being taken for this one, at the same address."""
        shortcuts = weakref.ref(self)
        try:
            return weakref.ref(value, lambda _: _clear(shortcuts()))
        except TypeError:
            return value


def _clear(shortcuts: Shortcuts | None) -> None:
    if shortcuts is not None:
        shortcuts.clear()


def _dtypes_of(tensors: list[Tensor]) -> list[str]:
    return sorted(each.dtype.name for each in tensors)


def _marked(value: Any, markers: list[Tensor], objects: list[object]) -> Any:
    """Visits the arguments in the native order. The markers are taken from the end."""
    if isinstance(value, tuple) or type(value) is list:
        objects.append(type(value))
        return nest.rebuilt(value, [_marked(each, markers, objects) for each in value])
    if type(value) is dict:
        return dict(_marked(each, markers, objects) for each in value.items())
    if keys.is_tensor(value) and markers:
        return markers.pop()
    if type(value) not in (type(None), bool, int, float, str):
        objects.append(value)
    return value


def _is_told_by_address(value: object) -> bool:
    return not keys.is_tensor(value) and keys.children_of(value) is None


def _runner(concrete: _Concrete, inputs: list[Tensor], places: list[int]) -> _Run:
    run = _runner_in_order(concrete, inputs)
    return run if _is_in_order(places) else lambda tensors: run([tensors[i] for i in places])


def _runner_in_order(concrete: _Concrete, inputs: list[Tensor]) -> _Run:
    if recorders():
        return concrete._call_flat
    program = compiled_for(concrete._graph_to_run, inputs)
    if concrete._layout.is_one_tensor:
        return program.run_for_one
    run, rebuild = program.run, concrete._layout.rebuild
    return lambda tensors: rebuild(run(tensors))


def _is_in_order(places: list[int]) -> bool:
    return places == list(range(len(places)))


def _shortcut(concrete: _Concrete, inputs: list[Tensor], places: list[int]) -> _Shortcut:
    layout = concrete._layout
    if _is_in_order(places) and not recorders():
        if layout.is_one_tensor:
            return compiled_for(concrete._graph_to_run, inputs)
        if layout.is_dict_of_tensors:
            return compiled_for(concrete._graph_to_run, inputs), layout.describe(itertools.count())
    return _runner(concrete, inputs, places)
