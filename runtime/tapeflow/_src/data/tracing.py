"""Tracing the functions that are given to a dataset's methods, each once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.autograph import convert
from tapeflow._src.base import dtypes
from tapeflow._src.base.errors import error
from tapeflow._src.data.stages.calling import Call
from tapeflow._src.data.staging import Deferred, made
from tapeflow._src.data.structure import Element, Structure
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Graph, Node, new_input
from tapeflow._src.tracing.effects import CALLBACK
from tapeflow._src.tracing.trace import Trace
from tapeflow._src.values.tensor_spec import TensorSpec

_is_debugging = False


def _packed(result: Any) -> Any:
    return tuple(result) if type(result) is list else result


class Traced(NamedTuple):
    call: Call | Deferred
    results: Structure


def traced(
    role: str,
    function: Callable[..., Any],
    structure: Structure,
    finish: Callable[[Any], Any] = _packed,
) -> Traced:
    """An element that is a plain tuple is spread over the parameters."""
    if not callable(function):
        raise error(TypeError, f"{role} must be a function, not a {type(function).__name__}")
    trace, outputs = Trace(getattr(function, "__name__", role)), list[Tensor]()
    trace.converter = convert
    try:
        with trace.active():
            element = structure.rebuild([trace.add_input(kind, "args") for kind in structure.kinds])
            result = finish(convert.run_watched(function, set(), *_spread(element)))
            results, outputs = Structure.of(result)
    finally:
        graph, captures = trace.finish(outputs)
    if _is_debugging and not captures:
        graph = _calling(lambda x: finish(function(*_spread(x))), structure, results)
    return Traced(made(Call, graph, captures), results)


def _spread(element: Any) -> tuple[Any, ...]:
    return element if type(element) is tuple else (element,)


def _calling(function: Callable[[Any], Any], arguments: Structure, results: Structure) -> Graph:
    def call(element: Element) -> Element:
        return results.flattened(function(arguments.rebuild(element)))

    inputs = [new_input(*kind) for kind in arguments.kinds]
    node = Node(CALLBACK, inputs, results.kinds, payload=call)
    return Graph(inputs, [node], node.outputs)


@export("data.experimental.enable_debug_mode")
def enable_debug_mode() -> None:
    """Have the datasets made from now on call their Python functions for each element."""
    global _is_debugging
    _is_debugging = True


def traced_scalar(
    role: str, function: Callable[..., Any], structure: Structure, dtype: dtypes.DType
) -> Call | Deferred:
    def converted(result: Any) -> Any:
        return to_tensor(result, dtype) if type(result) is int and dtype.is_integer else result

    call, results = traced(role, function, structure, converted)
    spec = results.spec
    if not isinstance(spec, TensorSpec) or not spec.is_compatible_with(TensorSpec((), dtype)):
        raise error(ValueError, f"{role} must give one {dtype.name}, not {results}")
    return call


def traced_fold(
    role: str, function: Callable[..., Any], state: Structure, elements: Structure, has_output: bool
) -> tuple[Traced, Structure]:
    """For a function of a state and an element that gives the next state, and maybe an output.

    The state's shapes are left open as far as they change.
    """

    def paired(result: Any) -> Any:
        if has_output:
            return _packed(result)
        return _packed(result) if isinstance(state.spec, tuple) else result, None

    while True:
        result = traced(role, function, Structure((state.spec, elements.spec)), paired)
        pair = result.results.spec
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise error(TypeError, f"{role} must give the next state and an output, not {pair}")
        general = state.joined(Structure(pair[0]))
        if general is None:
            raise error(TypeError, f"the state starts as {state}, but {role} gives {pair[0]}")
        if general == state:
            return result, state
        state = general
