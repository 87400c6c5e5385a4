"""Nested structures: sequences, mappings and attrs classes. Dicts go in the order of their keys."""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterator, Mapping, MappingView, Sequence
from itertools import repeat
from typing import Any

from tapeflow._native import Operand
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.export import export
from tapeflow._src.values.composite import Pieces, generalized, taken_apart

_MAX_DEPTH = 200


class Unordered(dict[Any, Any]):
    """While tracing, a dict whose order depends on a tensor. Autograph lets no code go over it."""


@export("nest.is_nested")
def is_nested(seq: object) -> bool:
    """Whether `seq` is a structure rather than a leaf. Strings, sets and arrays are leaves."""
    if isinstance(seq, (list, tuple, dict)):
        return True
    if isinstance(seq, (Operand, str, bytes, bytearray, memoryview)):
        return False
    return isinstance(seq, (Sequence, Mapping, MappingView)) or hasattr(
        type(seq), "__attrs_attrs__"
    )


def _sorted_keys(mapping: Mapping[Any, Any]) -> list[Any]:
    try:
        return sorted(mapping)
    except TypeError as cause:
        raise TypeError("the keys of a dict in a structure must be sortable") from cause


def check_depth(depth: int) -> None:
    if depth >= _MAX_DEPTH:
        raise ValueError(f"a structure may be nested at most {_MAX_DEPTH} deep, and not in itself")


def _opened(leaf: object) -> Pieces | None:
    pieces = taken_apart(leaf)
    return pieces if pieces and pieces[0].is_tensor else None


def _children(node: Any, expand_composites: bool, depth: int) -> list[Any] | None:
    """None for a leaf."""
    if not is_nested(node):
        pieces = _opened(node) if expand_composites else None
        return pieces[1] if pieces else None
    check_depth(depth)
    if isinstance(node, Mapping):
        return [node[key] for key in _sorted_keys(node)]
    if hasattr(type(node), "__attrs_attrs__"):
        return [getattr(node, field.name) for field in node.__attrs_attrs__]
    return list(node)


def children_of(node: Any, depth: int) -> list[Any] | None:
    """None for a leaf. `depth` is how deep the node lies."""
    return _children(node, False, depth)


def rebuilt(node: Any, children: list[Any]) -> Any:
    kind: Any = type(node)
    if isinstance(node, Mapping):
        kind = dict if kind is Unordered and executing_eagerly() else kind
        values = dict(zip(_sorted_keys(node), children, strict=True))
        ordered = {key: values[key] for key in node}
        return (
            kind(node.default_factory, ordered) if isinstance(node, defaultdict) else kind(ordered)
        )
    if hasattr(kind, "_fields") or hasattr(kind, "__attrs_attrs__"):
        return kind(*children)
    return children if isinstance(node, (range, MappingView)) else kind(children)


def _collect(node: Any, leaves: list[Any], expand_composites: bool, depth: int) -> None:
    children = None if isinstance(node, Operand) else _children(node, expand_composites, depth)
    if children is None:
        leaves.append(node)
        return
    for child in children:
        _collect(child, leaves, expand_composites, depth + 1)


@export("nest.flatten")
def flatten(structure: Any, expand_composites: bool = False) -> list[Any]:
    """The leaves in order. `expand_composites` opens IndexedSlices, ragged and sparse tensors."""
    leaves: list[Any] = []
    _collect(structure, leaves, expand_composites, 0)
    return leaves


def _packed(node: Any, leaves: Iterator[Any], expand_composites: bool) -> Any:
    children = _children(node, expand_composites, 0)
    if children is None:
        return next(leaves)
    packed = [_packed(child, leaves, expand_composites) for child in children]
    pieces = _opened(node) if expand_composites else None
    return pieces[0].rebuilt(packed) if pieces else rebuilt(node, packed)


@export("nest.pack_sequence_as")
def pack_sequence_as(
    structure: Any, flat_sequence: Sequence[Any], expand_composites: bool = False
) -> Any:
    """The inverse of `flatten`: a copy of `structure` with these leaves."""
    if not is_nested(flat_sequence):
        raise TypeError(f"the leaves must be a sequence, not a {type(flat_sequence).__name__}")
    count = len(flatten(structure, expand_composites))
    if count != len(flat_sequence):
        raise ValueError(f"the structure has {count} leaves, but {len(flat_sequence)} were given")
    return _packed(structure, iter(flat_sequence), expand_composites)


def _same_type(a: Any, b: Any) -> bool:
    if hasattr(a, "_fields") and hasattr(b, "_fields"):
        return bool(type(a).__name__ == type(b).__name__ and a._fields == b._fields)
    return type(a) is type(b) or any(
        isinstance(a, kind) and isinstance(b, kind) for kind in (list, Mapping)
    )


def _compare(a: Any, b: Any, check_types: bool, expand_composites: bool, depth: int) -> None:
    left, right = _children(a, expand_composites, depth), _children(b, expand_composites, depth)
    if left is None and right is None:
        return
    if left is not None and right is not None and check_types and not _same_type(a, b):
        raise TypeError(f"the structures differ: a {type(a).__name__} against a {type(b).__name__}")
    keys_differ = (
        check_types and isinstance(a, Mapping) and isinstance(b, Mapping) and a.keys() != b.keys()
    )
    if left is None or right is None or len(left) != len(right) or keys_differ:
        raise ValueError(f"the structures differ: {a!r:.200} against {b!r:.200}")
    for one, other in zip(left, right, strict=True):
        _compare(one, other, check_types, expand_composites, depth + 1)


@export("nest.assert_same_structure")
def assert_same_structure(
    nest1: Any, nest2: Any, check_types: bool = True, expand_composites: bool = False
) -> None:
    """Raise ValueError if the two are nested differently, or TypeError if in other types."""
    _compare(nest1, nest2, check_types, expand_composites, 0)


def _names_in(node: object) -> object:
    """What names the children of a named tuple or an attrs class."""
    if hasattr(node, "_fields"):
        return type(node).__name__, node._fields
    return type(node) if hasattr(type(node), "__attrs_attrs__") else None


def are_interchangeable(a: Any, b: Any, depth: int = 0) -> bool:
    """Whether code finds each leaf in one where it does in the other, by its place or its name."""
    left, right = children_of(a, depth), children_of(b, depth)
    if left is None or right is None:
        return left is right
    if len(left) != len(right):
        return False
    if isinstance(a, Mapping) and isinstance(b, Mapping):
        have_order = isinstance(a, OrderedDict) and isinstance(b, OrderedDict)
        fits = list(a) == list(b) if have_order else a.keys() == b.keys()
    else:
        names = _names_in(a), _names_in(b)
        have_keys = isinstance(a, Mapping) or isinstance(b, Mapping)
        fits = not have_keys and (None in names or names[0] == names[1])
    return fits and all(map(are_interchangeable, left, right, repeat(depth + 1)))


def either(one: Any, other: Any) -> Any:
    """The leaves of the first of two interchangeable structures, in one that stands for both."""
    children = children_of(one, 0)
    if children is None:
        return generalized(one, other)
    model = other if type(one) is tuple and isinstance(other, tuple) else one
    if isinstance(one, Mapping) and (type(other) is Unordered or list(one) != list(other)):
        model = Unordered(one)
    return rebuilt(model, list(map(either, children, children_of(other, 0) or ())))


@export("nest.map_structure")
def map_structure(
    func: Callable[..., Any],
    *structure: Any,
    check_types: bool = True,
    expand_composites: bool = False,
) -> Any:
    """A structure like the first, of `func` applied to the leaves at each place."""
    if not callable(func):
        raise TypeError(f"the first argument must be a function, not a {type(func).__name__}")
    if not structure:
        raise ValueError("there must be at least one structure")
    for other in structure[1:]:
        assert_same_structure(structure[0], other, check_types, expand_composites)
    columns = zip(*(flatten(each, expand_composites) for each in structure), strict=True)
    return _packed(structure[0], iter([func(*leaves) for leaves in columns]), expand_composites)
