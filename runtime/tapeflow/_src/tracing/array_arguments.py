"""What `x += 1` and its kin do to the tensor inputs of a function, if they are NumPy arrays."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tapeflow._native import Operand, Tensor


class ArrayChange(NamedTuple):
    place: int  # Among the inputs.
    needs: frozenset[int]  # If one of these is given as a tensor, NumPy changes nothing.
    obstacle: str = ""  # Why the graph cannot do what NumPy would.


class _Array(NamedTuple):
    tensor: object  # Holding it keeps its id its own.
    needs: frozenset[int]
    place: int | None  # None if it is no input, but was computed from them.


class ArrayArguments:
    """Follows the tensors that would be arrays, eagerly. One trace serves arrays and tensors."""

    def __init__(self, inputs: Sequence[Tensor]) -> None:
        self._arrays = {id(x): _Array(x, frozenset([i]), i) for i, x in enumerate(inputs)}
        self._outdated: dict[int, ArrayChange] = {}
        self._kept = list(inputs)
        # In order. Each that has no obstacle has its new value in `values`.
        self.changes: list[ArrayChange] = []
        self.values: list[Tensor] = []

    def note_operator(self, result: object, operands: Sequence[object]) -> None:
        self.note_reads(operands)
        tensors = [self._arrays.get(id(x)) for x in operands if isinstance(x, Operand)]
        if tensors and all(tensors):
            needs = frozenset(i for each in tensors if each for i in each.needs)
            self._arrays[id(result)] = _Array(result, needs, None)

    def note_in_place(self, result: Tensor, target: object, *, is_certain: bool) -> None:
        """After `note_operator`."""
        old, new = self._arrays.get(id(target)), self._arrays.get(id(result))
        if not old or not new or old.place is None:
            return
        change = ArrayChange(old.place, new.needs)
        if not is_certain:
            self.changes.append(change._replace(obstacle="under a tensor condition or loop"))
            return
        self._arrays[id(result)] = new._replace(place=old.place)
        self._outdated[id(target)] = change
        self._kept.append(result)
        self.changes.append(change)
        self.values.append(result)

    def note_carried(self, tensor: object, start: object) -> None:
        """In the first round of a loop, the one is the other."""
        if array := self._arrays.get(id(start)):
            self._arrays[id(tensor)] = array._replace(tensor=tensor)

    def note_reads(self, values: Iterable[object]) -> None:
        for value in values if self._outdated else ():
            if change := self._outdated.pop(id(value), None):
                self.changes.append(change._replace(obstacle="and then reads it by another name"))

    def forget(self, value: object) -> None:
        """It may have been converted, which gives a tensor back as it is."""
        self._arrays.pop(id(value), None)
        if type(value) is dict:
            value = list(value.values())
        for each in value if isinstance(value, (list, tuple)) else ():
            self._arrays.pop(id(each), None)
