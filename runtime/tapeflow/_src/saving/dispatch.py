"""A tf.function that has only its traces, and no Python code."""

import inspect
from collections.abc import Callable
from typing import Any

from tapeflow._src.base.errors import error
from tapeflow._src.functions.concrete import ConcreteFunction
from tapeflow._src.functions.function import Function


def function_of_traces(
    name: str, signature: inspect.Signature, traces: list[ConcreteFunction], specs: Any
) -> Function[Any]:
    function = Function(_dispatcher(name, signature, traces), specs, autograph=False)
    function._adopt(traces)
    return function


def _dispatcher(
    name: str, signature: inspect.Signature, traces: list[ConcreteFunction]
) -> Callable[..., Any]:
    """The Python side of a loaded function, for calls whose arguments need converting."""

    def dispatch(*args: Any, **kwargs: Any) -> Any:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        for trace in sorted(traces, key=_generality):
            try:
                inputs = trace._inputs(bound.args, bound.kwargs)
            except TypeError:
                continue
            return trace._call_flat(inputs)
        choices = "".join(f"\n  {trace!r}" for trace in traces) or " none, as it was never called"
        given = ", ".join(f"{key}={value!r:.80}" for key, value in bound.arguments.items())
        raise error(ValueError, f"{name}() was not saved for ({given}). Its traces are:{choices}")

    dispatch.__name__ = dispatch.__qualname__ = name
    vars(dispatch)["__signature__"] = signature
    return dispatch


def _generality(trace: ConcreteFunction) -> tuple[int, int, int]:
    shapes = trace._call.shapes
    return len(shapes), shapes.count(None), sum(shape.count(None) for shape in shapes if shape)
