"""Stages that leave out elements for reasons of their own."""

from __future__ import annotations

import logging

from tapeflow._src.base.errors import FailedPreconditionError
from tapeflow._src.data.stages.base import Stage, State, Transform
from tapeflow._src.data.stages.workers import stop_if_abandoned
from tapeflow._src.data.structure import Element
from tapeflow._src.values.arrays import array_of, fingerprint


class Unique(Transform):
    def start(self) -> None:
        super().start()
        self.seen: dict[object, Element] = {}

    def next(self) -> Element | None:
        while (element := self.input.next()) is not None:
            if (key := _key_of(element)) not in self.seen:
                self.seen[key] = element
                break
            stop_if_abandoned()
        return element

    def save(self) -> State:
        return super().save() | {"seen": list(self.seen.values())}

    def load(self, state: State) -> None:
        super().load(state)
        self.seen = {_key_of(each): each for each in state["seen"]}


def _key_of(element: Element) -> object:
    return tuple((each._dims, fingerprint(array_of(each))) for each in element)


class WithoutErrors(Transform):
    def __init__(self, source: Stage, warns: bool) -> None:
        super().__init__(source)
        self.warns = warns

    def next(self) -> Element | None:
        while True:
            try:
                return self.input.next()
            except FailedPreconditionError:  # It would be raised again and again.
                raise
            except Exception as failure:  # noqa: BLE001  # A py_function may raise any.
                if self.warns:
                    logging.getLogger("tapeflow").warning("An element was left out: %s", failure)
            stop_if_abandoned()
