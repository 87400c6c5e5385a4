"""Calling Python from a running graph."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.autodiff.custom import custom_gradient
from tapeflow._src.autodiff.tape import GradientTape
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.errors import invalid
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.export import export
from tapeflow._src.graph.ir import kind_of
from tapeflow._src.tracing.effects import CALLBACK, effect
from tapeflow._src.values.conversion import convert_to_tensor


def _dtypes_of(Tout: Any) -> list[dtypes.DType]:
    given = Tout if isinstance(Tout, (list, tuple)) else [Tout]
    return list(map(dtypes.as_dtype, given))


def _as_results(returned: Any, wanted: list[dtypes.DType]) -> list[Tensor]:
    is_many = isinstance(returned, (list, tuple))
    results = list(returned) if is_many else [returned] if wanted else []
    if len(results) != len(wanted):
        raise invalid(f"func gave {len(results)} results, where Tout has {len(wanted)}")
    return list(map(convert_to_tensor, results, wanted))


@export("numpy_function")
def numpy_function(
    func: Callable[..., Any],
    inp: Sequence[TensorLike],
    Tout: Any,
    stateful: bool = True,
    name: str | None = None,
) -> Any:
    """Call `func` on NumPy arrays each time the code runs, traced or not.

    `Tout` is the dtype of its result, or a list of those of its results. No gradient flows through.
    """
    wanted = _dtypes_of(Tout)

    def call(inputs: list[Tensor]) -> list[Tensor]:
        return _as_results(func(*(each.numpy() for each in inputs)), wanted)

    results = effect(CALLBACK, list(map(to_tensor, inp)), call, [(each, None) for each in wanted])
    return results if isinstance(Tout, (list, tuple)) else results[0]


@export("py_function")
def py_function(
    func: Callable[..., Any], inp: Sequence[TensorLike], Tout: Any, name: str | None = None
) -> Any:
    """Call `func` eagerly on tensors each time the code runs, traced or not.

    `Tout` is as for `numpy_function`. In a graph, the gradient by `inp` calls `func` again.
    """
    wanted, inputs = _dtypes_of(Tout), list(map(to_tensor, inp))

    def call(values: list[Tensor]) -> list[Tensor]:
        return _as_results(func(*values), wanted)

    def differentiate(values: list[Tensor]) -> list[Tensor]:
        xs, seeds = values[: len(inputs)], values[len(inputs) :]
        with GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(xs)
            ys = call(xs)
        return list(map(to_tensor, tape.gradient(ys, xs, seeds, "zero")))

    @custom_gradient
    def traced(*xs: Tensor) -> tuple[list[Tensor], Callable[..., list[Tensor]]]:
        ys = effect(CALLBACK, list(xs), call, [(each, None) for each in wanted])
        return ys, lambda *seeds: effect(
            CALLBACK, [*xs, *seeds], differentiate, list(map(kind_of, xs))
        )

    results = call(inputs) if executing_eagerly() else traced(*inputs)
    return results if isinstance(Tout, (list, tuple)) else results[0]
