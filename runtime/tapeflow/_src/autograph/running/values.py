"""The values that pass into and out of a graph's branches and loops."""

from typing import Any

import numpy as np

from tapeflow._native import Operand, Tensor, to_tensor
from tapeflow._src.autograph.effects.snapshot import is_same
from tapeflow._src.base.arguments import describe
from tapeflow._src.base.errors import error
from tapeflow._src.base.executors import init_scope
from tapeflow._src.base.primitives import p
from tapeflow._src.control.statements import while_loop
from tapeflow._src.control.tensor_array import TensorArray
from tapeflow._src.ops.creation import full
from tapeflow._src.tracing.symbols import get_static_value
from tapeflow._src.values import nest


def predicate(value: Operand, what: str) -> Tensor:
    x = to_tensor(value)
    if not x.dtype.is_bool:
        raise error(
            ValueError, f"the condition of {what} must be a bool, not {describe(x)}; write x != 0"
        )
    if any(size not in (1, None) for size in x.shape.dims or ()):
        raise error(
            ValueError,
            f"the condition of {what} must be one bool, not {describe(x)}; "
            "use tf.reduce_any or tf.reduce_all, or tf.where to choose for each element",
        )
    return x if x.ndim == 0 else p.reshape(x, ())


def leaves_of(value: Any) -> list[Any]:
    return nest.flatten(value, expand_composites=True)


def with_leaves(value: Any, leaves: list[Any]) -> Any:
    return nest.pack_sequence_as(value, leaves, expand_composites=True)


def snapshot(value: Any) -> Any:
    """A copy of the structure, which later changes to its items do not reach."""
    return with_leaves(value, leaves_of(value))


def has_same_structure(a: Any, b: Any) -> bool:
    try:
        nest.assert_same_structure(a, b, expand_composites=True)
    except (TypeError, ValueError):
        return False
    return nest.are_interchangeable(a, b)


class _Unquoted(str):
    __repr__ = str.__str__


def outline(value: Any) -> str:
    """The value as an error message shows it."""

    def shown(leaf: Any) -> str:
        return _Unquoted(describe(leaf) if isinstance(leaf, Operand) else f"{leaf!r:.60}")

    return f"{nest.map_structure(shown, value)!r:.300}"


def is_data(leaf: object) -> bool:
    """Whether a graph can hold it."""
    if isinstance(leaf, (np.ndarray, np.generic)):
        return leaf.dtype.kind not in "OSU"
    return isinstance(leaf, (Operand, TensorArray, int, float, complex))


def may_be_data(leaf: object) -> bool:
    """Text becomes a tensor only where it must, as Python's own code may go on to need it."""
    return is_data(leaf) or isinstance(leaf, (str, bytes))


def has_leaves_of(a: Any, b: Any) -> bool:
    return a is b or (has_same_structure(a, b) and all(map(is_same, leaves_of(a), leaves_of(b))))


def as_data(leaf: Any, other: Any = None) -> Any:
    """A Python number takes the other's dtype if that is of its kind. No variable is read yet."""
    if isinstance(leaf, (Operand, TensorArray)):
        return leaf
    dtype = other.dtype if isinstance(other, Operand) else None
    kind = dtype and (float if dtype.is_floating else int if dtype.is_integer else None)
    if dtype and dtype.is_complex and type(leaf) is complex:
        return to_tensor(leaf, dtype)
    return to_tensor(leaf, dtype if type(leaf) is kind else None)


def is_alike(a: Any, b: Any) -> bool:
    """For the results of `as_data`: whether one node's output can be either."""
    return isinstance(a, Operand) == isinstance(b, Operand) and a.dtype is b.dtype


def opaque(data: Any) -> Any:
    """Hides a constant's value from the shape rules, by passing it through a loop of no rounds."""
    if not isinstance(data, Tensor) or get_static_value(data) is None:
        return data
    return while_loop(lambda _: False, lambda x: [x], [data])[0]


def placeholder(like: Tensor | TensorArray, spare: object) -> Any:
    """Stands for `like` on a path that never reads it. `spare` is at hand there, and may do."""
    if isinstance(like, TensorArray):
        return like._emptied()
    if isinstance(spare, Tensor) and spare.dtype is like.dtype and spare.shape == like.shape:
        return spare
    with init_scope():
        return full(tuple(size or 0 for size in like.shape.dims or ()), 0, like.dtype)
