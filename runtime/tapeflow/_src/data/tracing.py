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
from tapeflow._src.data.structure import Structure
from tapeflow._src.tracing.trace import Trace
from tapeflow._src.values.tensor_spec import TensorSpec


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
            arguments = element if type(element) is tuple else (element,)
            result = finish(convert.run_watched(function, set(), *arguments))
            results, outputs = Structure.of(result)
    finally:
        graph, captures = trace.finish(outputs)
    return Traced(made(Call, graph, captures), results)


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
