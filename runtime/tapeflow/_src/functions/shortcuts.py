"""Sparing a call the work of binding and matching its arguments, when it is like an earlier one.

`_native.Traced` makes a key of the arguments as they were written: tuples, lists and dicts item
by item, numbers and strings by value, tensors and arrays by dtype and shape, and all else by
address. Under that key is a function of the list of tensors, or a Program with one result.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any, Protocol, TypeAlias

from tapeflow._native import Program, Tensor, Traced, call_unrecorded, recorders
from tapeflow._src.base.primitives import p
from tapeflow._src.control.calls import executor_within
from tapeflow._src.control.tensor_array import TensorArray
from tapeflow._src.export import export
from tapeflow._src.functions import keys
from tapeflow._src.graph.ir import Graph
from tapeflow._src.passes.lowering import compiled
from tapeflow._src.tracing.layout import Layout
from tapeflow._src.values import nest
from tapeflow._src.values.indexed_slices import IndexedSlices
from tapeflow._src.values.tensor_spec import TensorSpec


class _Concrete(Protocol):
    """A concrete function, which has shortcuts itself."""

    _graph: Graph
    _layout: Layout
    _captures: list[Tensor]

    def _call_flat(self, inputs: list[Tensor]) -> Any: ...


_MOST_SHORTCUTS = 256
_Run: TypeAlias = Callable[[list[Tensor]], Any]
Arguments: TypeAlias = tuple[tuple[Any, ...], dict[str, Any]]
# Gives the function for some arguments, and its inputs.
_Resolve: TypeAlias = Callable[..., tuple[_Concrete, list[Tensor]]]


export("types.Traced")(Traced)


class Shortcuts(dict[bytes, _Run | Program]):
    def __init__(self) -> None:
        self._guards: list[object] = []

    def call(
        self, resolve: _Resolve, arguments: Arguments, key: bytes | None, found: list[Tensor]
    ) -> Any:
        """Make a call for which there is no shortcut, and add one if it can have one."""
        concrete, inputs = resolve(*arguments)
        is_unconverted = _dtypes_of(found) == _dtypes_of(inputs)
        if key is not None and is_unconverted and executor_within(concrete._graph) is None:
            self._add(resolve, arguments, key, found)
        return concrete._call_flat(inputs)

    def clear(self) -> None:
        super().clear()
        self._guards = []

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
            concrete, inputs = resolve(*marked)
        except TypeError:  # Arrays may be converted where tensors may not.
            return
        place_of = {id(each): i for i, each in enumerate(markers)}
        if concrete._captures or any(id(each) not in place_of for each in inputs):
            return
        if len(self) >= _MOST_SHORTCUTS:
            self.clear()
        self._guards += map(self._guard, objects)
        self[key] = _shortcut(concrete, [place_of[id(x)] for x in inputs])

    def _guard(self, value: object) -> object:
        """Keeps another object from being taken for this one, at the same address."""
        shortcuts = weakref.ref(self)
        try:
            return weakref.ref(value, lambda _: (shortcuts() or {}).clear())
        except TypeError:
            return value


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
    has_parts = nest.is_nested(value) or isinstance(value, (IndexedSlices, TensorArray, TensorSpec))
    return not has_parts and not keys.is_tensor(value)


def _runner(concrete: _Concrete) -> _Run:
    if recorders():
        return concrete._call_flat
    program = compiled(concrete._graph)
    if concrete._layout.is_one_tensor:
        return program.run_for_one
    run, rebuild = program.run, concrete._layout.rebuild
    return lambda inputs: rebuild(run(inputs))


def _shortcut(concrete: _Concrete, places: list[int]) -> _Run | Program:
    is_in_order = places == list(range(len(places)))
    if is_in_order and concrete._layout.is_one_tensor and not recorders():
        return compiled(concrete._graph)
    run = _runner(concrete)
    return run if is_in_order else lambda tensors: run([tensors[i] for i in places])
