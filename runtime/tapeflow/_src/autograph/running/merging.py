"""Joining the values that the two branches of a cond leave in a slot."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

from tapeflow._native import Tensor
from tapeflow._src.autograph.effects import uses
from tapeflow._src.autograph.effects.snapshot import UNSET, is_same
from tapeflow._src.autograph.rewrite.flow import RESULT
from tapeflow._src.autograph.running import values
from tapeflow._src.autograph.running.state import Slot
from tapeflow._src.base.errors import error
from tapeflow._src.control.tensor_array import TensorArray
from tapeflow._src.values import nest

# Marks a leaf that comes out of the cond.
_OUTPUT = object()


class Merge:
    def __init__(self, slot: Slot, is_captured: bool) -> None:
        """A slot that is captured by a closure but not needed is merged only if it can be."""
        self._slot, self._initial, self._is_captured = slot, slot.get(), is_captured
        self._is_needed: list[bool] = []
        self._is_untouched = True
        self._originals: list[Any] = []
        self._ends: list[Any] = []  # Snapshots of those.
        # What nothing needs ends unbound, so that no stale value can be read by mistake.
        self._structure: Any = UNSET
        self._leaves: list[Any] = [UNSET]
        self._origins: list[tuple[Any, ...]] = []  # For each leaf, what the branches gave.

    def note_end_of_branch(self, is_needed: bool) -> None:
        value = self._slot.get()
        self._is_untouched &= value is self._initial
        self._is_needed.append(is_needed)
        self._originals.append(value)
        self._ends.append(values.snapshot(value) if is_needed or self._is_captured else value)

    def restore(self) -> None:
        self._slot.set(self._initial)

    def plan(self) -> list[tuple[Any, Any]]:
        """For each output of the cond, what the two branches give."""
        if self._is_untouched or not (any(self._is_needed) or self._is_captured):
            return []
        if self._is_needed[0] != self._is_needed[1]:
            return self._plan_for_one(self._is_needed.index(True))
        if mistake := self._conflict():
            if any(self._is_needed):
                raise mistake
            return []
        ends = list(zip(*map(values.leaves_of, self._ends), strict=True))
        self._structure, self._origins = nest.either(*self._ends), ends
        self._leaves = [a if is_same(a, b) else _OUTPUT for a, b in ends]
        return [(values.as_data(a, b), values.as_data(b, a)) for a, b in ends if not is_same(a, b)]

    def finish(self, outputs: Iterator[Any]) -> None:
        if not self._is_untouched:
            leaves = [next(outputs) if leaf is _OUTPUT else leaf for leaf in self._leaves]
            for leaf, origins in zip(leaves, self._origins, strict=False):
                uses.note_stand_in(leaf, *origins)
            merged = values.with_leaves(self._structure, leaves)
            self._slot.set(merged)
            if merged is not UNSET and merged is self._slot.get():
                uses.note_copy(merged, *compress(self._originals, self._is_needed))

    def _plan_for_one(self, side: int) -> list[tuple[Any, Any]]:
        """The other branch has jumped past every use, so what it leaves is of no account."""
        self._structure, unread = self._ends[side], self._ends[1 - side]
        self._leaves = values.leaves_of(self._structure)
        self._origins = [(leaf,) for leaf in self._leaves]
        is_parallel = values.has_same_structure(self._structure, unread)
        spares = values.leaves_of(unread) if is_parallel else [UNSET] * len(self._leaves)
        pairs = []
        for i, (leaf, spare) in enumerate(zip(self._leaves, spares, strict=True)):
            if leaf is not spare and isinstance(leaf, (Tensor, TensorArray)):
                other = values.placeholder(leaf, spare)
                pairs.append((other, leaf) if side else (leaf, other))
                self._leaves[i] = _OUTPUT
        return pairs

    def _conflict(self) -> Exception | None:
        first, second = self._ends
        if (first is UNSET) != (second is UNSET):
            return error(
                ValueError,
                f"{self._slot} has a value after only one branch of an `if` on a tensor; "
                "assign it before the `if`, or in both branches",
            )
        if (first is None) != (second is None):
            is_result = self._slot.label == RESULT
            advice = "return a value on every path" if is_result else "use a tensor for None"
            return self._differ(ValueError, advice)
        if not values.has_same_structure(first, second):
            return self._differ(TypeError, "give it the same structure in both")
        for a, b in zip(values.leaves_of(first), values.leaves_of(second), strict=True):
            if is_same(a, b):
                continue
            if not (values.may_be_data(a) and values.may_be_data(b)):
                kind = ValueError if a is None or b is None else TypeError
                return self._differ(kind, "only tensors, numbers and text can depend on a tensor")
            if not values.is_alike(values.as_data(a, b), values.as_data(b, a)):
                return self._differ(TypeError, "give it one dtype, with tf.cast")
        return None

    def _differ(self, kind: type[Exception], advice: str) -> Exception:
        first, second = map(values.outline, self._ends)
        return error(
            kind, f"{self._slot} is {first} in one branch and {second} in the other; {advice}"
        )
