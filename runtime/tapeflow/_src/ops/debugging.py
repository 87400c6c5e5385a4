"""Assertions on values. Each raises tf.errors.InvalidArgumentError when it fails."""

import numpy as np

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import floats, inexact, same_dtype
from tapeflow._src.base.errors import error, invalid
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.ops.reductions import reduce_all, reduce_any
from tapeflow._src.ops.unary import is_finite, is_nan


def _check_when_run(holds: Tensor, pieces: tuple[str, ...], *data: Tensor) -> None:
    from tapeflow._src.tracing.effects import ASSERT, Message, effect

    effect(ASSERT, [holds, *data], Message(pieces))


def _require(
    holds: Tensor,
    claim: str,
    x: TensorLike,
    y: TensorLike,
    message: str | None,
    summarize: int | None,
) -> None:
    prefix = f"{message}: " if message else ""
    if not executing_eagerly():
        _check_when_run(
            holds, (f"{prefix}{claim} fails for x = ", " and y = ", ""), *same_dtype(x, y)
        )
        return
    if reduce_all(holds):
        return
    failures = np.argwhere(~holds.numpy())
    shown = failures[: 3 if summarize is None else None if summarize < 0 else summarize]
    left, right = (np.asarray(p.broadcast_to(each, holds._dims)) for each in same_dtype(x, y))
    lines = [f"\n  at {at.tolist()}: x = {left[tuple(at)]}, y = {right[tuple(at)]}" for at in shown]
    raise invalid(
        f"{prefix}{claim} fails for {len(failures)} of {np.size(left)} elements{''.join(lines)}"
    )


@export("debugging.check_numerics")
def check_numerics(tensor: TensorLike, message: str, name: str | None = None) -> Tensor:
    """The same value, if no element is NaN or infinite."""
    x = floats(tensor)
    if not executing_eagerly():
        _check_when_run(~is_nan(x), (f"{message}: the tensor has NaN values",))
        _check_when_run(is_finite(x), (f"{message}: the tensor has infinite values",))
    elif not reduce_all(is_finite(x)):
        raise invalid(
            f"{message}: the tensor has {'NaN' if reduce_any(is_nan(x)) else 'infinite'} values"
        )
    return p.identity(x)


@export("debugging.assert_all_finite")
def assert_all_finite(x: TensorLike, message: str, name: str | None = None) -> Tensor:
    """The same as `check_numerics`."""
    return check_numerics(x, message)


@export("debugging.assert_near")
def assert_near(
    x: TensorLike,
    y: TensorLike,
    rtol: TensorLike | None = None,
    atol: TensorLike | None = None,
    message: str | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> None:
    """Assert `|x - y| < atol + rtol * |y|`. Both default to 10 times the dtype's epsilon."""
    a, b = same_dtype(inexact(x, ValueError), y)
    if a.dtype is not b.dtype:
        raise error(ValueError, f"cannot compare {a.dtype.name} with {b.dtype.name}")
    default = 10 * (2**-7 if a.dtype is dtypes.bfloat16 else float(np.finfo(a.dtype.name).eps))
    tolerance = abs(b) * (default if rtol is None else rtol) + (default if atol is None else atol)
    _require(abs(a - b) < tolerance, "x near y", a, b, message, summarize)


@export("debugging.assert_equal", "assert_equal")
def assert_equal(
    x: TensorLike,
    y: TensorLike,
    message: str | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> None:
    """Assert x == y for each pair of elements, showing the first `summarize` that fail."""
    _require(p.equal(x, y), "x == y", x, y, message, summarize)


@export("debugging.assert_none_equal")
def assert_none_equal(
    x: TensorLike,
    y: TensorLike,
    summarize: int | None = None,
    message: str | None = None,
    name: str | None = None,
) -> None:
    """Assert x != y for each pair of elements, showing the first `summarize` that fail."""
    _require(p.not_equal(x, y), "x != y", x, y, message, summarize)


@export("debugging.assert_less", "assert_less")
def assert_less(
    x: TensorLike,
    y: TensorLike,
    message: str | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> None:
    """Assert x < y for each pair of elements, showing the first `summarize` that fail."""
    _require(p.less(x, y), "x < y", x, y, message, summarize)


@export("debugging.assert_less_equal")
def assert_less_equal(
    x: TensorLike,
    y: TensorLike,
    message: str | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> None:
    """Assert x <= y for each pair of elements, showing the first `summarize` that fail."""
    _require(p.less_equal(x, y), "x <= y", x, y, message, summarize)


@export("debugging.assert_greater", "assert_greater")
def assert_greater(
    x: TensorLike,
    y: TensorLike,
    message: str | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> None:
    """Assert x > y for each pair of elements, showing the first `summarize` that fail."""
    _require(p.greater(x, y), "x > y", x, y, message, summarize)


@export("debugging.assert_greater_equal")
def assert_greater_equal(
    x: TensorLike,
    y: TensorLike,
    message: str | None = None,
    summarize: int | None = None,
    name: str | None = None,
) -> None:
    """Assert x >= y for each pair of elements, showing the first `summarize` that fail."""
    _require(p.greater_equal(x, y), "x >= y", x, y, message, summarize)


@export("debugging.assert_positive")
def assert_positive(
    x: TensorLike, message: str | None = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Assert x > 0 for each element, showing the first `summarize` that fail."""
    assert_greater(x, 0, message, summarize)


@export("debugging.assert_negative")
def assert_negative(
    x: TensorLike, message: str | None = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Assert x < 0 for each element, showing the first `summarize` that fail."""
    assert_less(x, 0, message, summarize)


@export("debugging.assert_non_negative")
def assert_non_negative(
    x: TensorLike, message: str | None = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Assert x >= 0 for each element, showing the first `summarize` that fail."""
    assert_greater_equal(x, 0, message, summarize)


@export("debugging.assert_non_positive")
def assert_non_positive(
    x: TensorLike, message: str | None = None, summarize: int | None = None, name: str | None = None
) -> None:
    """Assert x <= 0 for each element, showing the first `summarize` that fail."""
    assert_less_equal(x, 0, message, summarize)
