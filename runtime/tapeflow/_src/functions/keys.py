"""What decides whether a call can use an earlier trace: the arguments, less the tensors' shapes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.functions.identity import LITERALS, Identity, literal_key
from tapeflow._src.graph.ir import Kind, Shape, describe_kind
from tapeflow._src.values import nest
from tapeflow._src.values.composite import Pieces, spec_of, taken_apart
from tapeflow._src.values.module import Module
from tapeflow._src.values.tensor_spec import TensorSpec
from tapeflow._src.values.variable import Variable

_TENSORS = (Tensor, TensorSpec, np.ndarray, np.generic)


class Call(NamedTuple):
    """The arguments of one call, taken apart."""

    keys: tuple[tuple[str, Hashable], ...]  # By parameter.
    tensors: list[Any]  # Tensors, or TensorSpecs in their places.
    owners: list[str]  # The parameter that each came from.
    objects: list[Identity]
    orders: list[tuple[Any, ...]]  # The keys of each mapping that has several.
    general: dict[int, Shape]  # By place, for the parts of ragged and sparse tensors.

    @property
    def shapes(self) -> tuple[Shape, ...]:
        shapes = [each.shape._dims for each in self.tensors]
        for place, shape in self.general.items():
            shapes[place] = shape
        return tuple(shapes)

    def kinds_of(self, parameter: str) -> list[Kind]:
        pairs = zip(self.tensors, self.owners, strict=True)
        return [(each.dtype, each.shape._dims) for each, owner in pairs if owner == parameter]


def take_apart(arguments: Mapping[str, Any]) -> Call:
    keys, found = [], Call((), [], [], [], [], {})
    for name, argument in arguments.items():
        keys.append((name, _key_of(argument, found, 0)))
        found.owners.extend([name] * (len(found.tensors) - len(found.owners)))
    return Call(tuple(keys), *found[1:])


def _key_of(value: Any, found: Call, depth: int) -> Any:
    """Adds to the lists of `found`."""
    kind = type(value)
    if kind is Tensor or is_tensor(value):
        found.tensors.append(value if kind is Tensor or kind is TensorSpec else to_tensor(value))
        return found.tensors[-1].dtype.name
    if kind in LITERALS:
        return literal_key(value)
    facts: object = None
    children = nest.children_of(value, depth)
    if children is None and (pieces := _pieces_of(value)):
        (facts, children), kind = pieces, pieces[0].kind
        if spec := taken_apart(spec_of(value)):
            shapes = (each.shape._dims for each in spec[1])
            found.general.update(enumerate(shapes, len(found.tensors)))
    if children is None:
        found.objects.append(Identity(value))
        return found.objects[-1]
    if isinstance(value, Mapping):
        facts = tuple(map(literal_key, sorted(value)))
        if isinstance(value, defaultdict):
            facts = facts, _default_key(value.default_factory, found, depth)
        if len(value) > 1:
            found.orders.append(tuple(value))
    return kind, facts, tuple([_key_of(each, found, depth + 1) for each in children])


def _default_key(factory: object, found: Call, depth: int) -> Any:
    """A lambda that is made anew for each dict is the same one, if it has taken nothing along."""
    if isinstance(factory, FunctionType) and not (factory.__closure__ or factory.__defaults__):
        return factory.__code__
    return _key_of(factory, found, depth)


def _pieces_of(value: object) -> Pieces | None:
    """A dataclass is opened if it is a record of tensors. Any other is an object."""
    pieces = None if callable(value) or isinstance(value, Module) else taken_apart(value)
    return pieces if pieces and (pieces[0].is_tensor or _is_tree_of_tensors(value)) else None


def _is_tree_of_tensors(record: object) -> bool:
    pending, seen, has_tensor = [record], set(), False
    while pending:
        value = pending.pop()
        if pieces := taken_apart(value):
            if id(value) in seen and not pieces[0].is_tensor:
                return False
            seen.add(id(value))
            try:
                pending += nest.flatten(pieces[1])
            except (TypeError, ValueError):  # It holds what no argument may.
                return False
        has_tensor |= isinstance(value, (Tensor, TensorSpec))
    return has_tensor


def children_of(value: Any) -> list[Any] | None:
    """Those of a structure in an argument, in the order of the key. None for anything else."""
    if type(value) in LITERALS or type(value) is Tensor:
        return None
    children = nest.children_of(value, 0)
    return pieces[1] if children is None and (pieces := _pieces_of(value)) else children


def builder_of(value: Any) -> Callable[[list[Any]], Any]:
    """What makes a structure like this one of other children."""
    if nest.is_nested(value) or not (pieces := taken_apart(value)):
        return lambda children: nest.rebuilt(value, children)
    form = pieces[0]
    return lambda parts: (form.outlined if _has_spec(parts) else form.rebuilt)(parts)


def _has_spec(parts: list[Any]) -> bool:
    return any(isinstance(each, TensorSpec) for each in parts)


def _mapped(function: Callable[[Any], Any], value: Any) -> Any:
    children = children_of(value)
    if children is None:
        return function(value)
    return builder_of(value)([_mapped(function, each) for each in children])


def with_tensors(arguments: Mapping[str, Any], call: Call, tensors: list[Any]) -> dict[str, Any]:
    """The arguments with these in the places of the call's tensors."""
    rest, owners = iter(tensors), set(call.owners)

    def replaced(leaf: Any) -> Any:
        return next(rest) if is_tensor(leaf) else leaf

    return {name: _mapped(replaced, x) if name in owners else x for name, x in arguments.items()}


def without_objects(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments with an Identity for each object, so that a trace keeps none alive."""

    def replaced(leaf: Any) -> Any:
        is_plain = type(leaf) in LITERALS or isinstance(leaf, (TensorSpec, Variable))
        return leaf if is_plain else Identity(leaf)

    return {name: _mapped(replaced, each) for name, each in arguments.items()}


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
    if old.orders != new.orders:
        return "it reads the order of a mapping, which varies; go over sorted(...) of it"
    if new.objects:
        return "an object among its arguments keeps changing; keep such values in a tf.Variable"
    return "the context of the call has changed"
