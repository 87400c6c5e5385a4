"""Stages with no input, other than rows and files."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.aliases import IntLike
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import InvalidArgumentError, caller, invalid
from tapeflow._src.data.stages.base import INFINITE, Stage, State, whole
from tapeflow._src.data.stages.columns import Numbers
from tapeflow._src.data.stages.rows import Rows
from tapeflow._src.data.stages.seeds import Draws
from tapeflow._src.data.structure import Element, Structure

LONGEST = 2**63 - 1
_END = object()


class Listed(Stage):
    saved = ("position",)

    def __init__(self, elements: Sequence[Element]) -> None:
        self.elements, self.cardinality = elements, len(elements)

    def start(self) -> None:
        self.position = 0

    def next(self) -> Element | None:
        if self.position >= self.cardinality:
            return None
        self.position += 1
        return self.elements[self.position - 1]


def numbers(dtype: DType, start: IntLike, stop: IntLike | None, step: IntLike) -> Rows:
    """With no `stop`, they have no end."""
    first, stride = whole(start), whole(step)
    if not stride:
        raise invalid("the step must not be zero")
    last = (LONGEST if stride > 0 else -LONGEST) if stop is None else whole(stop)
    rows = Rows.whole([Numbers(range(first, last, stride)[:LONGEST], dtype)])
    rows.cardinality = INFINITE if stop is None else rows.cardinality
    return rows


class RandomNumbers(Stage):
    cardinality = INFINITE

    def __init__(self, seed: IntLike | None, varies: bool) -> None:
        self.seeds = Draws.seeded(seed, varies)

    def start(self) -> None:
        self.draws = self.seeds.copied()

    def next(self) -> Element:
        return [to_tensor(np.int64(self.draws.one()))]

    def save(self) -> State:
        return super().save() | {"draws": self.draws.save()}

    def load(self, state: State) -> None:
        super().load(state)
        self.draws.load(state["draws"])


class GeneratorTypeError(InvalidArgumentError, TypeError):
    pass


class GeneratorValueError(InvalidArgumentError, ValueError):
    pass


# Programs catch these by TensorFlow's class, or by the generator's own.
_AS_IN_TENSORFLOW: dict[type, type[InvalidArgumentError]] = {
    TypeError: GeneratorTypeError,
    ValueError: GeneratorValueError,
}


class Generated(Stage):
    """A restored cursor calls the generator anew, and passes over what it gave before."""

    saved = ("position",)
    waits = True

    def __init__(
        self, generator: Callable[..., Iterable[Any]], structure: Structure, arguments: list[Tensor]
    ) -> None:
        self.generator, self.structure, self.arguments = generator, structure, arguments

    def start(self) -> None:
        self.position = 0
        self.items: Iterator[Any] | None = None

    def next(self) -> Element | None:
        try:
            item = self._next_item()
        except (TypeError, ValueError) as failure:
            if type(failure) not in _AS_IN_TENSORFLOW:
                raise
            message = f"{type(failure).__name__}: {failure}"
            raise _AS_IN_TENSORFLOW[type(failure)](None, None, message) from failure
        if item is _END:
            return None
        self.position += 1
        try:
            return self.structure.flattened(item)
        except (TypeError, ValueError) as misfit:
            reason = str(misfit).partition("\n")[0].removeprefix(f"{caller()[0]}: ")
            raise invalid(f"what the generator gave does not fit its signature: {reason}") from None

    def _next_item(self) -> object:
        if self.items is None:
            self.items = iter(())  # In case the call fails.
            items = self.generator(*(each.numpy() for each in self.arguments))
            self.items = itertools.islice(items, self.position, None)
        return next(self.items, _END)
