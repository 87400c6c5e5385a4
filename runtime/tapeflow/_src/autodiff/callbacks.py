"""Calling Python from a running graph."""

from __future__ import annotations

import functools
import gc
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from tapeflow._native import Operand, Tensor, is_tracked, to_tensor
from tapeflow._src.autodiff.kept_calls import PythonCall
from tapeflow._src.autodiff.tape import load_rules
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.dtypes import is_inexact
from tapeflow._src.base.errors import error, invalid
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.export import export
from tapeflow._src.tracing.effects import CALLBACK, effect
from tapeflow._src.values.conversion import convert_to_tensor
from tapeflow._src.values.tickets import TICKET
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
    `inp` and by the trainable variables and the tensors that `func` refers to.
    """
    wanted = _dtypes_of(Tout)
    if func is None or inp is None:
        return _decorating(py_function, func, Tout)

    def call(values: list[Tensor]) -> list[Tensor]:
        return _as_results(func(*values), wanted)

    if executing_eagerly():
        return _shaped_like(Tout, call(list(map(to_tensor, inp))))
    load_rules()
    captured = _in_reach(func) if any(each.is_floating for each in wanted) else []
    inputs = [to_tensor(each) for each in (*inp, *captured)]
    kinds = [*((each, None) for each in wanted), TICKET]
    return _shaped_like(Tout, effect(CALLBACK, inputs, PythonCall(call, captured), kinds)[:-1])


def _shaped_like(Tout: Any, results: list[Tensor]) -> Any:
    return results if isinstance(Tout, (list, tuple)) else results[0]


def _in_reach(function: object) -> list[Operand]:
    """The trainable variables that it may use, and the float tensors that it names.

    A graph must know its sources before the function has ever run.
    """
    seen, pending = {id(function): function}, [function]
    while pending:
        new = {id(each): each for each in _held_by(pending.pop()) if id(each) not in seen}
        seen |= new
        pending += new.values()
    variables = [
        x for x in seen.values() if isinstance(x, Variable) and (x.trainable or is_tracked(x))
    ]
    tensors = [each for each in seen.values() if isinstance(each, Tensor) and not each._handle]
    return [each for each in (*variables, *tensors) if is_inexact(each.dtype)]


def _held_by(value: object) -> list[object]:
    if isinstance(value, FunctionType):
        return _named_by(value)
    if isinstance(value, (Operand, type, ModuleType, FrameType)):  # The last three hold everything.
        return []
    # A container's tensors may be a whole data set.
    return [
        each for each in gc.get_referents(value) if not isinstance(each, Tensor) or is_tracked(each)
    ]


def _named_by(function: FunctionType) -> list[object]:
    names = list(_names_in(function.__code__))
    named = [*gc.get_referents(*function.__closure__ or ()), *(function.__defaults__ or ())]
    named += [function.__kwdefaults__, *map(function.__globals__.get, names)]
    spaces = [vars(each) for each in named if isinstance(each, (type, ModuleType))]
    members = (space.get(name) for space in spaces for name in names)
    return [*named, *(each for each in members if not isinstance(each, FunctionType))]


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
