"""Checking gradients against finite differences."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.autodiff.tape import GradientTape
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import floats
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.values import nest
from tapeflow._src.values.conversion import cast_tensor

# By the size of the dtype in bytes.
_STEPS = {2: 2.0**-4, 4: 2.0**-7, 8: 2.0**-17}
_TOLERANCES = {2: 1e-1, 4: 1e-2, 8: 1e-6}


def _as_doubles(x: Tensor) -> Any:
    return np.array(cast_tensor(x, dtypes.float64))


def _flat_result(f: Callable[..., Any], inputs: Sequence[Tensor]) -> Tensor:
    results = [cast_tensor(to_tensor(leaf), dtypes.float64) for leaf in nest.flatten(f(*inputs))]
    return p.concat([p.reshape(result, (-1,)) for result in results], 0)


def _jacobians(
    f: Callable[..., Any], x: Sequence[TensorLike], delta: float | None
) -> tuple[list[Tensor], list[Any], list[Any]]:
    """The inputs, and their float64 Jacobians from a tape and from central differences."""
    if not isinstance(x, (list, tuple)):
        raise error(ValueError, "x must be a list with one value for each argument of f")
    inputs = [p.stop_gradient(floats(each, ValueError)) for each in x]
    with GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(inputs)
        y = _flat_result(f, inputs)
    taped = [
        _as_doubles(each).reshape(len(y), math.prod(each._dims[1:]))
        for each in tape.jacobian(y, inputs, "zero")
    ]
    numerical = [np.empty_like(each) for each in taped]
    for i, (value, jacobian) in enumerate(zip(inputs, numerical, strict=True)):
        step = _STEPS[value.dtype.size] if delta is None else delta
        for element in range(jacobian.shape[1]):
            ends = []
            for offset in (step, -step):
                moved = _as_doubles(value)
                moved.flat[element] += offset
                rounded = to_tensor(moved, value.dtype)
                ends.append(
                    (
                        _as_doubles(rounded).flat[element],
                        _as_doubles(_flat_result(f, [*inputs[:i], rounded, *inputs[i + 1 :]])),
                    )
                )
            (high, above), (low, below) = ends
            jacobian[:, element] = (above - below) / (high - low)
    return inputs, taped, numerical


@export("test.compute_gradient")
def compute_gradient(
    f: Callable[..., Any], x: Sequence[TensorLike], delta: float | None = None
) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The Jacobians of `f(*x)` by each argument: from a tape, and from central differences.

    Each is a NumPy matrix with a row for each element of the result. `delta` defaults to 1/1024.
    """
    inputs, taped, numerical = _jacobians(f, x, 1 / 1024 if delta is None else delta)
    kinds = [each.dtype.as_numpy_dtype for each in inputs]
    return tuple(map(np.asarray, taped, kinds)), tuple(map(np.asarray, numerical, kinds))


@export("test.assert_gradients_close")
def assert_gradients_close(
    f: Callable[..., Any],
    x: Sequence[TensorLike],
    *,
    tolerance: float | None = None,
    delta: float | None = None,
) -> None:
    """Raise AssertionError, naming the worst element, unless the two Jacobians of `f(*x)` agree.

    They may differ by `tolerance * (1 + |numerical|)`. That and the step `delta` default by dtype;
    use float64, for which the tolerance is 1e-6. TensorFlow has no such function.
    """
    inputs, taped, numerical = _jacobians(f, x, delta)
    worst, message = 1.0, ""
    for i, (value, exact, estimate) in enumerate(zip(inputs, taped, numerical, strict=True)):
        allowed = (_TOLERANCES[value.dtype.size] if tolerance is None else tolerance) * (
            1 + np.abs(estimate)
        )
        with np.errstate(all="ignore"):
            excess = np.nan_to_num(
                np.where(exact == estimate, 0, np.abs(exact - estimate) / allowed), nan=np.inf
            )
        if excess.size and excess.max() > worst:
            row, column = divmod(int(excess.argmax()), excess.shape[1])
            index = [int(each) for each in np.unravel_index(column, value._dims)]
            worst = excess.max()
            message = (
                f"the derivative of element {row} of the flattened result by x[{i}]{index} is "
                f"{exact[row, column]:.9g} on the tape, but {estimate[row, column]:.9g} numerically"
            )
    if message:
        raise AssertionError(message)
