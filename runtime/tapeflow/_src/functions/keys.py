"""What decides whether a call can use an earlier trace: the arguments, less the tensors' shapes."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.control.tensor_array import TensorArray
from tapeflow._src.graph.ir import Kind, Shape, describe_kind
from tapeflow._src.tracing.layout import Layout
from tapeflow._src.values import nest
from tapeflow._src.values.composite import taken_apart
from tapeflow._src.values.indexed_slices import IndexedSlices
from tapeflow._src.values.tensor_spec import TensorSpec
from tapeflow._src.values.variable import Variable

_LITERALS = (type(None), bool, int, str, bytes, range)
_TENSORS = (Tensor, TensorSpec, np.ndarray, np.generic)


class Identity:
    """An object as a key, by its own equality if it can be hashed, without keeping it alive."""

    __slots__ = ("_hash", "_is_by_value", "get")

    def __init__(self, value: Any) -> None:
        self._is_by_value = isinstance(value, Hashable) and not isinstance(value, Variable)
        try:
            self._hash = hash(value) if self._is_by_value else id(value)
        except TypeError:  # A frozen dataclass may hold an array.
            self._is_by_value, self._hash = False, id(value)
        self.get: Callable[[], Any]
        try:
            # Bound methods and frozen values are made anew for each call, so they are kept.
            is_fleeting = self._is_by_value and _hashes_by_value(value)
            self.get = (lambda: value) if is_fleeting else weakref.ref(value)
        except TypeError:
            self.get = lambda: value

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Identity):
            return False
        mine, theirs = self.get(), other.get()
        if mine is None or mine is theirs:
            return mine is not None or self is other
        return self._is_by_value and type(mine) is type(theirs) and bool(mine == theirs)

    def __repr__(self) -> str:
        return f"a {type(self.get()).__name__} object"


def _hashes_by_value(value: object) -> bool:
    return any("__hash__" in vars(kind) for kind in type(value).__mro__[:-1])


class Call(NamedTuple):
    """The arguments of one call, taken apart."""

    keys: tuple[tuple[str, Hashable], ...]  # By parameter.
    tensors: list[Any]  # Tensors, or TensorSpecs in their places.
    owners: list[str]  # The parameter that each came from.
    objects: list[Identity]

    @property
    def shapes(self) -> tuple[Shape, ...]:
        return tuple([each.shape._dims for each in self.tensors])

    def kinds_of(self, parameter: str) -> list[Kind]:
        pairs = zip(self.tensors, self.owners, strict=True)
        return [(each.dtype, each.shape._dims) for each, owner in pairs if owner == parameter]


def take_apart(arguments: Mapping[str, Any]) -> Call:
    keys = []
    owners: list[str] = []
    tensors: list[Any] = []
    objects: list[Identity] = []
    for name, argument in arguments.items():
        keys.append((name, _key_of(argument, tensors, objects, 0)))
        owners += [name] * (len(tensors) - len(owners))
    return Call(tuple(keys), tensors, owners, objects)


def _key_of(value: Any, tensors: list[Any], objects: list[Identity], depth: int) -> Any:
    """Adds to the two lists what it finds for them."""
    kind = type(value)
    if kind is Tensor or is_tensor(value):
        tensors.append(value if kind is Tensor or kind is TensorSpec else to_tensor(value))
        return tensors[-1].dtype.name
    if kind in _LITERALS or kind is float:
        return kind, repr(value) if kind is float else value  # NaN and -0.0 need the repr.
    if isinstance(value, (IndexedSlices, TensorArray)):
        form, parts = taken_apart(value)  # type: ignore[misc]
        return kind, form, _key_of(parts, tensors, objects, depth)
    children = nest.children_of(value, depth)
    if children is None:
        objects.append(Identity(value))
        return objects[-1]
    names = tuple(sorted(value)) if isinstance(value, Mapping) else None
    return kind, names, tuple([_key_of(each, tensors, objects, depth + 1) for each in children])


def with_tensors(arguments: Mapping[str, Any], tensors: list[Any]) -> dict[str, Any]:
    """The arguments with these in the places of the tensors that `take_apart` found."""
    rest = iter(tensors)

    def replaced(leaf: Any) -> Any:
        if isinstance(leaf, (IndexedSlices, TensorArray)):
            layout, parts = Layout.of(leaf)
            news = [next(rest) for _ in parts]
            return layout.rebuild(news) if isinstance(news[0], Tensor) else tuple(news)
        return next(rest) if is_tensor(leaf) else leaf

    def has_tensors(argument: Any) -> bool:
        leaves = nest.flatten(argument)
        return any(is_tensor(x) or isinstance(x, (IndexedSlices, TensorArray)) for x in leaves)

    return {
        name: nest.map_structure(replaced, each) if has_tensors(each) else each
        for name, each in arguments.items()
    }


def without_objects(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments with an Identity for each object, so that a trace keeps none alive."""

    def replaced(leaf: Any) -> Any:
        is_plain = type(leaf) in (*_LITERALS, float) or isinstance(leaf, (TensorSpec, Variable))
        return leaf if is_plain else Identity(leaf)

    return {name: nest.map_structure(replaced, each) for name, each in arguments.items()}


def is_tensor(value: object) -> bool:
    return isinstance(value, _TENSORS) and not isinstance(value, str)


def difference(old: Call, new: Call) -> str:
    """The first argument that keeps two calls from sharing a trace, and what to do about it."""
    old_keys = dict(old.keys)
    for name, key in new.keys:
        before, now = old.kinds_of(name), new.kinds_of(name)
        if before != now:
            was, became = (
                ", ".join(map(describe_kind, each)) or "no tensor" for each in (before, now)
            )
            advice = "give it an input_signature with None for such sizes, or reduce_retracing=True"
            return f"`{name}` was {was} and is now {became}; {advice}"
        if old_keys.get(name) != key:
            if any(isinstance(each.get(), Variable) for each in new.objects):
                return (
                    f"`{name}` is another object each time, and each variable needs its own trace"
                )
            return f"`{name}` has another Python value each time; pass it as a tensor"
    return "the context of the call has changed"
