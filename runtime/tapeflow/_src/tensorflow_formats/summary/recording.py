"""Writing one summary, eagerly or each time a graph runs."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

from tapeflow._native import Tensor, texts_of, to_tensor
from tapeflow._src.base import dtypes, scope
from tapeflow._src.base.aliases import IntLike, TensorLike
from tapeflow._src.base.errors import error
from tapeflow._src.base.executors import executing_eagerly, executing_on
from tapeflow._src.base.name_scope import current_prefix, name_scope
from tapeflow._src.base.runs import unseen
from tapeflow._src.control.statements import cond
from tapeflow._src.export import export
from tapeflow._src.io.protobuf import encoded
from tapeflow._src.parsing.messages import Message
from tapeflow._src.tensorflow_formats.serialized import tensor_message
from tapeflow._src.tensorflow_formats.summary.writer import settings, writers
from tapeflow._src.tracing.effects import CALLBACK, effect
from tapeflow._src.values.arrays import array_of

_SUMMARY = 5  # The field of an event.


class PluginData(Message):
    _schema: ClassVar = {"plugin_name": (1, str), "content": (2, bytes)}


class SummaryMetadata(Message):
    """Says which of TensorBoard's plugins shows a summary."""

    _schema: ClassVar = {
        "plugin_data": (1, PluginData),
        "display_name": (2, str),
        "summary_description": (3, str),
    }


class _View:
    """The settings as an op sees them. A graph has only those built in that its own code made.

    It looks the others up when it runs: in its thread, or if that has no writer, as a replica's or
    a dataset's has not, in the thread that traced it.
    """

    def __init__(self) -> None:
        self._home = settings.made
        is_tracing = not executing_eagerly()
        self.fixed = {name: x.value for name, x in self._home.items() if x.is_traced and is_tracing}
        # The others may be traced tensors, so they are taken out before a graph holds this view.
        self._fixed_writer = self.fixed.pop("writer", None)

    @property
    def may_write(self) -> bool:
        if executing_eagerly():
            return self.now("writer") is not None
        writers.were_missed |= not writers.open
        return bool(writers.open)

    def now(self, name: str) -> Any:
        if name == "writer" and self._fixed_writer:
            return self._fixed_writer
        own = settings.made
        is_bare = own["writer"].value is None and not self._fixed_writer
        return (self._home if is_bare else own)[name].value

    def should_record(self) -> Tensor:
        condition = self.fixed.pop("condition", None)
        is_fixed = condition is not None

        def decide(_: list[Tensor]) -> list[Tensor]:
            writer = self.now("writer")
            has_files = writer is not None and writer._files is not None
            return [to_tensor(has_files and (is_fixed or bool(_result_of(self.now("condition")))))]

        (holds,) = effect(CALLBACK, [], decide, [(dtypes.bool, ())])
        if is_fixed:
            holds &= to_tensor(_result_of(condition))
        replicas = scope.current.replicas
        return holds if replicas is None else holds & (replicas.ids() == 0)


def _result_of(condition: Any) -> Any:
    return condition() if callable(condition) else condition


def record(
    operands: Callable[[], Sequence[TensorLike]],
    content_of: Callable[..., bytes],
    step: IntLike | None,
) -> Tensor:
    """Only if it is to be recorded: take the operands, and write the event's field made of them."""
    view = _View()
    if not view.may_write:
        return to_tensor(False)
    given = view.fixed.pop("step", None) if step is None else step
    has_step = given is not None

    def emit(inputs: list[Tensor]) -> list[Tensor]:
        with executing_on(None, []):
            number, writer = inputs.pop() if has_step else view.now("step"), view.now("writer")
            if number is None:
                raise error(ValueError, "no step is set; give one, or pass one to as_default")
            writer._require_open()
            writer._files.write(int(number), content_of(*inputs))
        return []

    def write_it() -> bool:
        steps = [] if given is None else [to_tensor(given, dtypes.int64)]
        effect(CALLBACK, [*map(to_tensor, operands()), *steps], emit)
        return True

    return to_tensor(unseen(lambda: cond(view.should_record(), write_it, lambda: False)))


def summary_of(tag: str, tensor: Tensor, metadata: bytes) -> bytes:
    value = encoded(1, tag) + encoded(8, tensor_message(array_of(tensor), tensor.dtype))
    return encoded(_SUMMARY, encoded(1, value + encoded(9, metadata)))


@export("summary.should_record_summaries")
def should_record_summaries() -> Tensor:
    """Whether there is a default writer, and `record_if` allows. Only the first replica records."""
    view = _View()
    return view.should_record() if view.may_write else to_tensor(False)


@export("summary.write")
def write(
    tag: str,
    tensor: TensorLike | Callable[[], TensorLike],
    step: IntLike | None = None,
    metadata: Any = None,
    name: str | None = None,
) -> Tensor:
    """Write any tensor, with a `SummaryMetadata` or its bytes. Gives whether it was written."""
    given = b"" if metadata is None else metadata
    data = given if isinstance(given, bytes) else given.SerializeToString()
    return record(lambda: [_result_of(tensor)], lambda x: summary_of(tag, x, data), step)


@export("summary.experimental.write_raw_pb")
def write_raw_pb(
    tensor: TensorLike, step: IntLike | None = None, name: str | None = None
) -> Tensor:
    """Write serialized `Summary` messages."""
    return record(lambda: [tensor], lambda x: encoded(_SUMMARY, b"".join(texts_of(x))), step)


@export("summary.experimental.summary_scope")
@contextlib.contextmanager
def summary_scope(
    name: str | None, default_name: str = "summary", values: object = None
) -> Iterator[tuple[str, str]]:
    """A name scope, which gives the tag for `name` and its own prefix."""
    tag = current_prefix() + (name or default_name)
    with name_scope(name or default_name) as prefix:
        yield tag, prefix
