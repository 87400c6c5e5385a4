"""Calling Python from a running graph."""

from __future__ import annotations

import functools
import gc
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.autodiff.kept_calls import TICKET, PythonCall
from tapeflow._src.autodiff.tape import load_rules
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.errors import error, invalid
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.export import export
from tapeflow._src.tracing.effects import CALLBACK, effect
from tapeflow._src.values.conversion import convert_to_tensor
from tapeflow._src.values.variable import Variable


def _dtypes_of(Tout: Any) -> list[dtypes.DType]:
    if Tout is None:
        raise error(TypeError, "pass Tout: the dtype of the result, or a list of dtypes")
    given = Tout if isinstance(Tout, (list, tuple)) else [Tout]
    return list(map(dtypes.as_dtype, given))


def _as_results(returned: Any, wanted: list[dtypes.DType]) -> list[Tensor]:
    is_many = isinstance(returned, (list, tuple))
    results = list(returned) if is_many else [returned] if wanted else []
    if len(results) != len(wanted):
        raise invalid(f"func gave {len(results)} results, where Tout has {len(wanted)}")
    return list(map(convert_to_tensor, results, wanted))


def _decorating(op: Callable[..., Any], func: Callable[..., Any] | None, Tout: Any) -> Any:
    if func is None:
        return functools.partial(op, Tout=Tout)
    return functools.wraps(func)(lambda *args: op(func, args, Tout))


@export("numpy_function")
def numpy_function(
    func: Callable[..., Any] | None = None,
    inp: Sequence[TensorLike] | None = None,
    Tout: Any = None,
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """Call `func` on NumPy arrays each time the code runs, traced or not.

    `Tout` is the dtype of its result, or a list of those of its results. No gradient flows through.
    Without `inp` it is a decorator: `@tf.numpy_function(Tout=tf.float32)`.
    """
    wanted = _dtypes_of(Tout)
    if func is None or inp is None:
        return _decorating(numpy_function, func, Tout)

    def call(inputs: list[Tensor]) -> list[Tensor]:
        return _as_results(func(*(each.numpy() for each in inputs)), wanted)

    results = effect(CALLBACK, list(map(to_tensor, inp)), call, [(each, None) for each in wanted])
    return _shaped_like(Tout, results)


@export("py_function")
def py_function(
    func: Callable[..., Any] | None = None,
    inp: Sequence[TensorLike] | None = None,
    Tout: Any = None,
    name: str | None = None,
) -> Any:
    """Call `func` eagerly on tensors each time the code runs, traced or not.

    `Tout` and the decorator are as for `numpy_function`. The gradient is that of the one call, by
    `inp` and by the trainable variables that `func` holds or names.
    """
    wanted = _dtypes_of(Tout)
    if func is None or inp is None:
        return _decorating(py_function, func, Tout)

    def call(values: list[Tensor]) -> list[Tensor]:
        return _as_results(func(*values), wanted)

    if executing_eagerly():
        return _shaped_like(Tout, call(list(map(to_tensor, inp))))
    load_rules()
    variables = _variables_in_reach(func)
    inputs = [to_tensor(each) for each in (*inp, *variables)]
    kinds = [*((each, None) for each in wanted), TICKET]
    return _shaped_like(Tout, effect(CALLBACK, inputs, PythonCall(call, variables), kinds)[:-1])


def _shaped_like(Tout: Any, results: list[Tensor]) -> Any:
    return results if isinstance(Tout, (list, tuple)) else results[0]


def _variables_in_reach(function: object) -> list[Variable]:
    """A graph must know its sources before the function has ever run."""
    found, seen, pending = [], {id(function): function}, [function]
    while pending:
        value = pending.pop()
        if not isinstance(value, Variable):
            new = {id(each): each for each in _held_by(value) if id(each) not in seen}
            seen |= new
            pending += new.values()
        elif value.trainable and value.dtype.is_floating:
            found.append(value)
    return found


def _held_by(value: object) -> list[object]:
    if isinstance(value, FunctionType):
        named = (value.__globals__.get(name) for name in _names_in(value.__code__))
        return [value.__closure__, value.__defaults__, value.__kwdefaults__, *named]
    # Through these, everything is in reach.
    is_boundless = isinstance(value, (type, ModuleType, FrameType, Tensor))
    return [] if is_boundless else list(filter(gc.is_tracked, gc.get_referents(value)))


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
