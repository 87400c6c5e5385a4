"""Refuses the gradients that a custom gradient would drop: those of what bypasses its inputs."""

from collections.abc import Callable
from typing import Any, NoReturn

from tapeflow._native import Operand, Tensor, record_op, recorders, to_tensor
from tapeflow._src.base.errors import error


def record_custom(
    sources: list[Operand],
    values: list[Tensor],
    results: list[Tensor],
    backward: Callable[[list[Tensor | None]], list[Any]],
) -> None:
    """Like `record_op`. The results are copies of the `values`, whose own ops the tapes have seen.

    A backward pass fails only if one of its own sources lies behind a bypass.
    """
    marker, is_bypassed = to_tensor(0.0), False
    for tape in recorders():
        is_bypassed |= tape.tie_bypasses(values, sources, marker, _refuse)
        if any(tape.tangent_of(each) is not None for each in values) and all(
            tape.tangent_of(each) is None for each in sources
        ):
            _refuse([])
    if is_bypassed:
        record_op([*sources, marker], results, lambda upstream: [*backward(upstream), marker])
    else:
        record_op(sources, results, backward)


def _refuse(upstream: list[Tensor | None]) -> NoReturn:
    raise error(
        ValueError,
        "a custom_gradient function uses a watched value from its closure or a keyword argument, "
        "for which it gives no gradient; pass that as a positional argument and return its "
        "gradient, or use tf.stop_gradient of it",
    )
