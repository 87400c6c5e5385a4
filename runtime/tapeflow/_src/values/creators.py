"""Letting a library decide what `tf.Variable(...)` makes."""

import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tapeflow._src.base.errors import error
from tapeflow._src.export import export
from tapeflow._src.values.variable import Variable, VariableType

_creators: ContextVar[tuple[Callable[..., Any], ...]] = ContextVar("creators", default=())
_SIGNATURE = inspect.signature(Variable)


@export("variable_creator_scope")
@contextmanager
def variable_creator_scope(variable_creator: Callable[..., Any]) -> Iterator[None]:
    """A `with` block in which `tf.Variable(...)` gives `variable_creator(next_creator, **kwargs)`.

    `next_creator(**kwargs)` goes on to the enclosing block's creator, or makes the variable.
    Subclasses, and the variables that tapeflow makes for itself, are made as ever.
    """
    if not callable(variable_creator):
        raise error(TypeError, f"expected a function, not a {type(variable_creator).__name__}")
    # A program that opens no such block is spared the detour.
    VariableType.__call__ = _create  # type: ignore[assignment, method-assign]
    token = _creators.set((*_creators.get(), variable_creator))
    try:
        yield
    finally:
        _creators.reset(token)


@functools.wraps(Variable.__init__)
def _create(kind: type, /, *args: Any, **kwargs: Any) -> Any:
    make = functools.partial(type.__call__, kind)
    is_own = sys._getframe(1).f_globals.get("__name__", "").startswith("tapeflow.")
    if kind is not Variable or is_own or not _creators.get():
        return make(*args, **kwargs)
    for creator in _creators.get():
        make = functools.partial(creator, make)
    bound = _SIGNATURE.bind(*args, **kwargs)
    bound.apply_defaults()
    for name in ("synchronization", "aggregation"):  # Creators compare these with the enums.
        bound.arguments[name] = bound.arguments[name] or getattr(Variable, f"_{name}")
    return make(**bound.arguments)
