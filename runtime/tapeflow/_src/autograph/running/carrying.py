"""Passing the value of a slot from one iteration of a graph's loop to the next."""

from typing import Any

from tapeflow._native import Operand
from tapeflow._src.autograph.effects import uses
from tapeflow._src.autograph.effects.snapshot import UNSET, is_same
from tapeflow._src.autograph.running import values
from tapeflow._src.autograph.running.state import Slot
from tapeflow._src.base.errors import error
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.values import nest
from tapeflow._src.values.composite import generalized, require_shape_kept, spec_of
from tapeflow._src.values.tensor_spec import TensorSpec


class Carried:
    """The loop holds the slot's data. Its other leaves must stay as they are."""

    def __init__(self, slot: Slot, invariant: Any, *, may_widen: bool = False) -> None:
        self._may_widen = may_widen and invariant is None
        self.slot, self._original = slot, slot.get()
        self._initial = generalized(values.snapshot(self._original), invariant)
        self._leaves = values.leaves_of(self._initial)
        self._places = [i for i, leaf in enumerate(self._leaves) if values.is_data(leaf)]
        if isinstance(self._original, (str, bytes)) and not self._original:
            self._places = [0]  # It is there to be added to.
        self.start = [values.as_data(self._leaves[i]) for i in self._places]
        self._entered = self.start
        self._changing: set[int] = set()
        if invariant is None:
            outline = values.leaves_of(nest.map_structure(lambda x: spec_of(x) or x, self._initial))
            shapes = list(map(_shape_kept, (outline[i] for i in self._places), self.start))
        else:
            is_whole = not (nest.is_nested(self._initial) or spec_of(invariant))
            given = [invariant] if is_whole else values.leaves_of(invariant)
            if len(given) != len(self._leaves):
                raise error(ValueError, f"{slot} needs a tf.TensorShape for each of its tensors")
            shapes = [x.shape if isinstance(x := given[i], TensorSpec) else x for i in self._places]
        self.shapes = [TensorShape(shape) for shape in shapes]

    def enter(self, data: list[Any]) -> None:
        self._entered = data
        self._fill(dict(zip(self._places, data, strict=True)))
        uses.note_copy(self.slot.get(), self._original)

    def finish(self, data: list[Any]) -> None:
        """What the body left alone is again what it was, so a Python number stays one."""
        self._fill({i: x for i, x in zip(self._places, data, strict=True) if i in self._changing})

    def _fill(self, data: dict[int, Any]) -> None:
        for i, x in data.items():
            uses.note_stand_in(x, self._leaves[i])
        leaves = [data.get(i, leaf) for i, leaf in enumerate(self._leaves)]
        self.slot.set(values.with_leaves(self._initial, leaves))

    def leave(self) -> list[Any]:
        """The data for the next iteration."""
        value = self.slot.get()
        if value is UNSET:
            return self._entered
        if not values.has_same_structure(self._initial, value):
            kind = ValueError if value is None or self._initial is None else TypeError
            raise self._changed(kind, "keep its structure; to collect values, use tf.TensorArray")
        nest.map_structure(require_shape_kept, self._initial, value, check_types=False)
        leaves, self._initial = values.leaves_of(value), nest.either(self._initial, value)
        carried = set(self._places)
        for i, (old, new) in enumerate(zip(self._leaves, leaves, strict=True)):
            if not (values.may_be_data(new) if i in carried else is_same(old, new)):
                if isinstance(old, (str, bytes)) and values.may_be_data(new):
                    raise self._changed(TypeError, "start it as a tensor, with tf.constant")
                kind = ValueError if old is None or new is None else TypeError
                raise self._changed(kind, "only tensors and numbers can change in this loop")
        for i, entered in zip(self._places, self._entered, strict=True):
            if leaves[i] is not entered and not is_same(leaves[i], self._leaves[i]):
                self._changing.add(i)
        data = [values.as_data(leaves[i], x) for i, x in zip(self._places, self.start, strict=True)]
        for i, (old, new, shape) in enumerate(zip(self.start, data, self.shapes, strict=True)):
            if not values.is_alike(old, new):
                raise self._changed(TypeError, "give it one dtype, with tf.cast")
            if isinstance(new, Operand):
                self.shapes[i] = shape.most_specific_compatible_shape(new.shape)
            if self.shapes[i] != shape and not self._may_widen:
                raise self._changed(
                    ValueError,
                    "keep its shape, or start the body with tf.autograph.experimental."
                    f"set_loop_options(shape_invariants=[({self.slot.label}, shape)])",
                )
        return data

    def _changed(self, kind: type[Exception], advice: str) -> Exception:
        old, new = values.outline(self._initial), values.outline(self.slot.get())
        return error(
            kind, f"{self.slot} is {old} before the loop and {new} after an iteration; {advice}"
        )


def _shape_kept(outline: object, data: object) -> TensorShape | None:
    """A part of a ragged or sparse tensor has a spec, which lets the number of values change."""
    like = outline if isinstance(outline, TensorSpec) else data
    return like.shape if isinstance(like, (TensorSpec, Operand)) else None
