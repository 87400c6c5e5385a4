"""Checks that are made at once if they can be, and otherwise each time that the graph runs."""

from typing import Any

from tapeflow._native import Operand, Tensor, to_tensor
from tapeflow._src.base.arguments import describe
from tapeflow._src.base.errors import InvalidArgumentError, error
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.base.primitives import p
from tapeflow._src.ops.sizes import Truth


def require(
    holds: Truth, message: str, *shown: object, kind: type[Exception] = InvalidArgumentError
) -> None:
    """Every element of `holds` must be true. A graph raises InvalidArgumentError for any `kind`.

    Each `{}` in the message shows one of `shown`, and each `{kind}` its dtype and shape.
    """
    if holds is True:
        return
    if isinstance(holds, Tensor):
        holds = holds if holds.ndim == 0 else p.reduce_all(p.reshape(holds, (-1,)), False, 0)
        if not executing_eagerly():
            _add_assertion(holds, *_worded(message, shown, keeps_tensors=True))
            return
    if not holds:
        raise error(kind, _worded(message, shown, keeps_tensors=False)[0][0])


def _add_assertion(holds: Tensor, pieces: list[str], data: list[Tensor]) -> None:
    from tapeflow._src.tracing.effects import ASSERT, Message, effect
    from tapeflow._src.tracing.symbols import get_static_value

    # What is known to fail is left to the run too, as it may be in a branch that is never taken.
    if not get_static_value(holds):
        effect(ASSERT, [holds, *data], Message(tuple(pieces)))


def _worded(
    message: str, shown: tuple[Any, ...], *, keeps_tensors: bool
) -> tuple[list[str], list[Tensor]]:
    """The pieces of text, and the tensors whose values go between them."""
    first, *rest = message.split("{")
    pieces, data = [first], []
    for value, part in zip(shown, rest, strict=True):
        field, text = part.split("}")
        if field == "kind":
            pieces[-1] += describe(value) + text
        elif keeps_tensors and _has_tensors(value):
            data.append(to_tensor(value))
            pieces.append(text)
        else:
            pieces[-1] += f"{_plain(value)}{text}"
    return pieces, data


def _has_tensors(value: object) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(_has_tensors, value))
    return isinstance(value, Operand)


def _plain(value: object) -> object:
    if isinstance(value, (list, tuple)):
        return [_plain(each) for each in value]
    if isinstance(value, Operand):
        return value.numpy().tolist() if executing_eagerly() else None
    return value
