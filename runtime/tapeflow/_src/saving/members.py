"""What each kind of object holds, as far as saving goes."""

import abc
import contextlib
import enum
import functools
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableMapping, MutableSequence
from itertools import chain
from types import FunctionType, MethodType
from typing import Any, NamedTuple

import numpy as np

from tapeflow._native import Tensor
from tapeflow._src.functions.function import Function
from tapeflow._src.optimizers.base import Optimizer
from tapeflow._src.random.generator import Generator
from tapeflow._src.saving import tensors
from tapeflow._src.saving.random_state import GlobalRandomState
from tapeflow._src.values import nest
from tapeflow._src.values.feeds import Positioned
from tapeflow._src.values.module import Module
from tapeflow._src.values.plain_objects import (
    BUILT_IN_CONTAINERS,
    attributes_of,
    is_plain,
    is_record,
)
from tapeflow._src.values.table import Table
from tapeflow._src.values.tensor import Reference
from tapeflow._src.values.trackable import Trackable
from tapeflow._src.values.variable import Variable

CONTAINERS = ("list", "tuple", "dict")
_DATA = {type(None), str, bytes, bool, int, float, Tensor, np.ndarray, *np.sctypeDict.values()}


class Reach(enum.IntEnum):
    """What counts as state in a place. Each takes in all that the one before it does."""

    CLOSURE = 0  # Variables, but not the training that goes on around a function.
    TRACKED = 1  # Also optimizers and checkpoints, but nothing in plain objects and closures.
    OBJECT = 2  # In those too.
    ATTRIBUTE = 3  # Also a tensor, but none further in, where a data set may be.
    MODULE = 4  # Also arrays, and all that containers hold. These may be mere constants or caches.
    CHECKPOINT = 5  # Also Python's numbers. All of it was handed over to be saved.


class Members(NamedTuple):
    kind: str
    held: Iterable[tuple[Any, Any]] = ()
    reach: Reach = Reach.OBJECT  # That of what it holds.


class _BesideItems(NamedTuple):
    """The key of a container's attribute. It makes no name, so its state must have another."""

    name: str

    def __repr__(self) -> str:
        return f"the attribute `{self.name}`"


# In place of the key of what is itself a dict's key. It makes no name either.
AS_KEY = object()

FindMembers = Callable[[Any, Reach], Members | None]


class Holder(abc.ABC):  # noqa: B024
    """Checkpoint is registered, not derived, so that help() shows no private base."""


def members_of(value: Any, reach: Reach) -> Members | None:
    """None if the value cannot hold state."""
    if value is None or isinstance(value, (str, bytes, range)):
        return None
    if reach is Reach.ATTRIBUTE:
        reach = Reach.MODULE if isinstance(value, Tensor) else Reach.OBJECT
    if reach <= Reach.OBJECT and type(value) in (tuple, list, dict) and _is_mere_data(value):
        return None
    if isinstance(value, Variable):
        return Members("variable")
    if isinstance(value, (Tensor, np.ndarray, np.generic, int, float)):
        return _members_of_data(value, reach)
    if isinstance(value, Module):
        inside = Reach.MODULE if reach > Reach.CLOSURE else reach
        return Members("module", _attributes(value), inside)
    if isinstance(value, Trackable):
        held = sorted(value._trackable_children().items())
        return Members("module", held, min(reach, Reach.TRACKED))
    if isinstance(value, Generator):
        return Members("generator", [("state", value.state)])
    if isinstance(value, Positioned):
        return Members("iterator") if reach >= Reach.MODULE else None
    if isinstance(value, Table):
        return Members("table", value._state.items()) if value._is_in_checkpoints else None
    if isinstance(value, (Holder, Optimizer, GlobalRandomState)):
        return _members_of_training(value) if reach > Reach.CLOSURE else None
    if isinstance(value, (set, frozenset)):
        return Members("set", enumerate(_held_by_keys(value)), min(reach, Reach.OBJECT))
    if reach is Reach.TRACKED and not isinstance(value, BUILT_IN_CONTAINERS):
        return None
    if is_record(type(value)):
        return Members("object", sorted(attributes_of(value).items()), reach)
    if isinstance(value, BUILT_IN_CONTAINERS) or (reach >= Reach.MODULE and nest.is_nested(value)):
        return _members_of_container(value, reach)
    if is_plain(type(value)):
        return Members("object", _attributes(value), min(reach, Reach.ATTRIBUTE))
    captured = _captured_by(value)
    return Members("closure", captured.items(), Reach.CLOSURE) if captured else None


def _is_mere_data(container: Any) -> bool:
    """A quick way past the many records of a data set or a replay buffer."""
    parts = chain(container, container.values()) if type(container) is dict else container
    return _DATA.issuperset(map(type, parts))


def _held_by_keys(keys: Iterable[Any]) -> Iterator[Any]:
    for key in keys:
        if isinstance(key, (tuple, frozenset)):
            yield from _held_by_keys(key)
        else:
            yield key.deref() if isinstance(key, Reference) else key


def _members_of_data(value: Any, reach: Reach) -> Members | None:
    if isinstance(value, np.ndarray) and value.dtype == object:
        return Members("list", enumerate(value.flat), min(reach, Reach.OBJECT))
    is_state = reach >= Reach.MODULE and tensors.is_data(value, reach is Reach.CHECKPOINT)
    return Members("tensor") if is_state else None


def _members_of_training(value: Any) -> Members:
    if isinstance(value, GlobalRandomState):
        return Members("random_state")
    if isinstance(value, Holder):
        return Members("module", sorted(vars(value).items()), Reach.CHECKPOINT)
    is_fixed = value._schedule is None
    rate = ("learning_rate", value._rate) if is_fixed else ("schedule", value._schedule)
    return Members("optimizer", [("iterations", value._calls), rate], Reach.CLOSURE)


def _members_of_container(value: Any, reach: Reach) -> Members:
    if not isinstance(value, (MutableMapping, MutableSequence, tuple)):
        reach = min(reach, Reach.OBJECT)  # No tensor could be put back.
    beside = [
        (_BesideItems(name), each)
        for name, each in attributes_of(value).items()
        if isinstance(each, (Variable, Module))
    ]
    if isinstance(value, Mapping):
        in_keys = frozenset(key for key in value if type(key) not in _DATA)
        as_keys = [(AS_KEY, in_keys)] if in_keys else []
        return Members("dict", chain(value.items(), beside, as_keys), reach)
    kind = "tuple" if isinstance(value, tuple) else "list"
    return Members(kind, chain(enumerate(value), beside), reach)


def _attributes(value: object) -> list[tuple[str, Any]]:
    of_class = {
        name: each
        for base in type(value).__mro__[-2::-1]
        for name, each in vars(base).items()
        if isinstance(each, (Variable, Module))
    }
    return sorted((of_class | attributes_of(value)).items())


def _captured_by(function: object) -> dict[str, Any]:
    if isinstance(function, MethodType):
        return {"self": function.__self__}
    if isinstance(function, functools.partial):
        return {"func": function.func, "args": function.args, "keywords": function.keywords}
    if isinstance(function, Function):
        return {"python_function": function.python_function}
    if not isinstance(function, FunctionType):
        return {}
    captured = {"defaults": function.__defaults__, **(function.__kwdefaults__ or {})}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The name is not bound yet.
            captured[name] = cell.cell_contents
    return captured
