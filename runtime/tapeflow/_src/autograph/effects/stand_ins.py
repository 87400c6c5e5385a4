"""Tensors that would be Python's values or NumPy's arrays, eagerly, in operators and calls."""

import contextlib
import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from types import BuiltinMethodType
from typing import Any, TypeVar

from tapeflow._native import Operand, to_tensor
from tapeflow._src.autograph.effects import watch
from tapeflow._src.autograph.effects.watch import state
from tapeflow._src.base.primitives import p
from tapeflow._src.tracing.trace import current_trace

_Value = TypeVar("_Value")

# A tensor that may have more values than this is taken for a tensor.
_MOST_VALUES = 256
_SCALARS = (bool, int, float, str)
_KEEPING_ITEMS = (list, tuple, dict, zip, enumerate, reversed)


def note_choice(tensor: object, origins: Sequence[object]) -> None:
    """A tensor condition has made it of one of these."""
    _note(tensor, [value for each in origins for value in _values_of(each)])


def _values_of(value: object) -> Sequence[Any]:
    return state.python_values.get(id(value), (None, [value]))[1]


def _has_stand_in(values: Sequence[object]) -> bool:
    return bool(state.python_values) and any(id(each) in state.python_values for each in values)


def _note(tensor: object, values: list[Any]) -> None:
    kinds = set(map(type, values))
    is_scalar = len(kinds) == 1 and kinds.pop() in _SCALARS
    if state.scopes and isinstance(tensor, Operand) and is_scalar:
        distinct = sorted(set(values))
        if len(distinct) <= _MOST_VALUES:
            state.python_values[id(tensor)] = tensor, distinct


def operated(name: str, *operands: Any) -> Any:
    """`name` is that of a function of `operator`."""
    function, first, last = getattr(operator, name), operands[0], operands[-1]
    if name == "mod" and type(first) is str:
        items = last if type(last) is tuple else (last,)
        if _has_stand_in(items):
            return _text_of(lambda *values: first % values, items)
    result = function(*operands)
    if not isinstance(result, Operand):
        return result
    if _has_stand_in(operands):
        _note(result, _outcomes(function, operands))
    if (trace := current_trace()) and trace.arrays:
        trace.arrays.note_operator(result, operands)
        if name.startswith("i") and name != "invert":
            is_certain = trace.parent is None or trace.parent.arrays is not trace.arrays
            trace.arrays.note_in_place(to_tensor(result), first, is_certain=is_certain)
    return result


def _outcomes(function: Callable[..., Any], operands: Sequence[object]) -> list[Any]:
    choices, outcomes = list(map(_values_of, operands)), []
    if all(type(each[0]) in _SCALARS for each in choices):
        for values in itertools.product(*choices):
            with contextlib.suppress(ArithmeticError, TypeError, ValueError):
                outcomes.append(function(*values))
    return outcomes


def formatted(template: str, *values: Any) -> Any:
    """An f-string."""
    return _text_of(template.format, values)


def _text_of(function: Callable[..., str], values: Sequence[Any]) -> Any:
    """A tensor that chooses among the texts of all that the stand-ins may be."""
    open_values = {id(each): each for each in values if id(each) in state.python_values}.values()
    is_few = math.prod(len(_values_of(each)) for each in open_values) <= _MOST_VALUES
    if not (open_values and is_few and current_trace() and watch.is_in_program()):
        return function(*values)
    x = next(iter(open_values))
    choices = _values_of(x)
    texts = [_text_of(function, [own if y is x else y for y in values]) for own in choices]
    text = texts[0]
    for (below, own), other in zip(itertools.pairwise(choices), texts[1:], strict=True):
        # The tensor has fewer digits than Python's float.
        is_own = x > (below + own) / 2 if type(own) is float else x == own
        text = p.select(is_own, to_tensor(other), to_tensor(text))
    note_choice(text, texts)
    return text


def answer(
    target: Any, arguments: Sequence[Any], keywords: dict[str, Any]
) -> Callable[[], Any] | None:
    """Before a call. Gives what to call instead with no arguments, or None."""
    values = [*arguments, *keywords.values()]
    if (trace := current_trace()) and trace.arrays:
        trace.arrays.note_reads(values)
        if isinstance(target, type) and target not in _KEEPING_ITEMS:
            for each in values:  # Constructors are not converted, so they tell nothing.
                trace.arrays.forget(each)
    if not _has_stand_in(values) or not watch.is_in_program():
        return None
    if target is isinstance or (target is type and len(values) == 1):
        return functools.partial(target, _values_of(values[0])[0], *values[1:])
    is_format = isinstance(target, BuiltinMethodType) and target.__qualname__ == "str.format"
    if not (is_format or target is str or target is repr or target is format):
        return None

    def text(*given: Any) -> Any:
        named = dict(zip(keywords, given[len(arguments) :], strict=True))
        return target(*given[: len(arguments)], **named)

    return functools.partial(_text_of, text, values)


def returned(value: _Value) -> _Value:
    """By a call."""
    if (trace := current_trace()) and trace.arrays:
        trace.arrays.forget(value)
    return value
