"""Reverse-mode differentiation."""

from __future__ import annotations

import enum
import functools
import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from tapeflow._native import Operand, Tape, Tensor, to_tensor
from tapeflow._src.base.arguments import describe, shape_of, zero
from tapeflow._src.base.dtypes import is_differentiable
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.values import nest
from tapeflow._src.values.conversion import convert_to_tensor
from tapeflow._src.values.indexed_slices import IndexedSlices
from tapeflow._src.values.variable import Variable
from tapeflow._src.values.wrappers import unwrapped


@functools.cache
def load_rules() -> None:
    """Call it before making a tape. Programs that make none are spared the import."""
    from tapeflow._src.autodiff import rules  # noqa: F401


@export("UnconnectedGradients")
class UnconnectedGradients(enum.Enum):
    """What a source gets if the target does not depend on it."""

    NONE = "none"
    ZERO = "zero"


def wants_zeros(unconnected_gradients: UnconnectedGradients | str) -> bool:
    if unconnected_gradients is UnconnectedGradients.NONE:
        return False
    if unconnected_gradients not in (UnconnectedGradients.ZERO, "zero", "none"):
        raise error(
            ValueError,
            f"unconnected_gradients must be 'none' or 'zero', not {unconnected_gradients!r}",
        )
    return unconnected_gradients != "none"


def operands_in(structure: Any) -> list[Operand]:
    if isinstance(structure, Operand):
        return [structure]
    leaves = list(map(unwrapped, nest.flatten(structure, expand_composites=True)))
    for leaf in leaves:
        if not isinstance(leaf, Operand):
            raise error(
                ValueError,
                f"expected tensors or variables, not a {type(leaf).__name__}; use tf.constant",
            )
    return leaves


@export("GradientTape", "autodiff.GradientTape")
class GradientTape:
    """Records the ops of a `with` block that depend on watched values, to differentiate them.

    A tape that is not `persistent` gives one gradient, and frees each op's values as it goes.
    """

    def __init__(self, persistent: bool = False, watch_accessed_variables: bool = True) -> None:
        load_rules()
        self._tape = Tape(bool(watch_accessed_variables))
        self._persistent, self._tape.is_single_use = persistent, not persistent
        self._is_recording, self._is_spent = False, True
        self._last_watched: list[Variable] = []

    def __enter__(self) -> Self:
        if self._is_recording:
            raise error(ValueError, "this tape is recording already; nest another GradientTape")
        self._tape.start()
        self._is_recording, self._is_spent = True, False
        return self

    def __exit__(self, *exception: object) -> None:
        self._tape.stop()
        self._is_recording = False

    def watch(self, tensor: Any) -> None:
        """Track these tensors or variables, nested as you like."""
        for operand in operands_in(tensor):
            self._tape.watch(operand)

    def watched_variables(self) -> tuple[Variable, ...]:
        """The variables that the tape tracks, oldest first."""
        variables = self._last_watched if self._is_spent else self._tape.watched_variables()
        return tuple(sorted(variables, key=lambda variable: variable._serial))

    @contextmanager
    def stop_recording(self) -> Iterator[None]:
        """A `with` block whose ops this tape does not see."""
        if not self._is_recording:
            raise error(
                RuntimeError if self._is_spent else ValueError, "this tape is not recording"
            )
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()

    def reset(self) -> None:
        """Forget all that was recorded and watched."""
        self._tape.reset()

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
    ) -> Any:
        """The gradient of the sum of `target`, weighted by `output_gradients`, by each source.

        The result is nested like `sources`. Lookups of rows give IndexedSlices.
        """
        if target is None:
            raise error(TypeError, "the target is None; did the loss function return its loss?")
        fills_zeros, is_flat = wants_zeros(unconnected_gradients), _is_flat_list(sources)
        operands = sources if is_flat else _sources(sources)
        targets, seeds = self._seeded(target, output_gradients)
        self._spend()
        gradients = self._tape.backward(targets, seeds, operands, not self._persistent)
        if fills_zeros:
            gradients = [
                _filled_like(x, False) if g is None else g
                for g, x in zip(gradients, operands, strict=True)
            ]
        if is_flat:
            return gradients
        is_one = isinstance(sources, Operand)
        return gradients[0] if is_one else nest.pack_sequence_as(sources, gradients)

    def jacobian(
        self,
        target: Tensor,
        sources: Any,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Any:
        """For each source, the derivatives of each element of `target`: [target..., source...].

        It takes one backward pass for each element. The last two arguments change no result.
        """
        y, operands = _operand("target", target), _sources(sources)
        stacks = self._jacobian_rows(y, y._dims, operands, wants_zeros(unconnected_gradients))
        jacobians = [
            None if rows is None else p.reshape(rows, y._dims + rows._dims[1:]) for rows in stacks
        ]
        return nest.pack_sequence_as(sources, jacobians)

    def batch_jacobian(
        self,
        target: Tensor,
        source: Operand,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
        parallel_iterations: int | None = None,
        experimental_use_pfor: bool = True,
    ) -> Tensor:
        """The Jacobian of each example, where `target[i]` depends only on `source[i]`.

        As in TensorFlow, an unconnected source gets zeros either way.
        """
        wants_zeros(unconnected_gradients)
        y, (x,) = _operand("target", target), _sources(source)
        if min(len(y._dims), len(x._dims)) < 2 or (y._dims[0] == x._dims[0]) is False:
            raise error(
                ValueError,
                f"{describe(y)} and {describe(x)} need rank 2 or more, and one batch size",
            )
        (rows,) = self._jacobian_rows(y, y._dims[1:], [x], fills_zeros=True)
        return p.reshape(
            p.transpose(rows, (1, 0, *range(2, len(x._dims) + 1))), y._dims + x._dims[1:]
        )

    def _spend(self) -> None:
        if self._is_spent:
            raise error(
                RuntimeError,
                "this tape was never entered, or has given its one gradient; "
                "for more, use GradientTape(persistent=True)",
            )
        if not self._persistent:
            self.__exit__()
            self._last_watched, self._is_spent = self._tape.watched_variables(), True

    def _seeded(self, target: Any, output_gradients: Any) -> tuple[list[Operand], list[Tensor]]:
        if type(target) is Tensor and output_gradients is None and is_differentiable(target.dtype):
            return [target], [_filled_like(target, True)]
        leaves = nest.flatten(target)
        weights = (
            [None] * len(leaves) if output_gradients is None else nest.flatten(output_gradients)
        )
        if len(weights) != len(leaves):
            raise error(
                ValueError, f"there are {len(weights)} output_gradients for {len(leaves)} targets"
            )
        targets, seeds = [], []
        for leaf, weight in zip(leaves, weights, strict=True):
            y = _operand("target", leaf.values if isinstance(leaf, IndexedSlices) else leaf)
            if is_differentiable(y.dtype):
                targets.append(y)
                seed = convert_to_tensor(1 if weight is None else weight, y.dtype)
                seeds.append(p.broadcast_to(seed, shape_of(y)))
        return targets, seeds

    def _jacobian_rows(
        self, y: Operand, shape: tuple[Any, ...], sources: list[Operand], fills_zeros: bool
    ) -> list[Tensor | None]:
        from tapeflow._src.autodiff.jacobians import jacobian_rows  # Kept out of start-up.

        self._spend()
        rows = jacobian_rows(self._tape, y, shape, sources, fills_zeros)
        if not self._persistent:
            self._tape.reset()
        return rows


def _filled_like(x: Operand, value: bool) -> Tensor:
    return p.broadcast_to(to_tensor(True, x.dtype) if value else zero(x.dtype), shape_of(x))


def _operand(role: str, given: object) -> Operand:
    value = unwrapped(given)
    if not isinstance(value, Operand):
        raise error(
            TypeError, f"a {role} must be a tensor or a variable, not a {type(value).__name__}"
        )
    return value


def _is_flat_list(structure: Any) -> bool:
    """The usual form of the sources, which needs no walk."""
    return type(structure) is list and all(map(isinstance, structure, itertools.repeat(Operand)))


def _sources(structure: Any) -> list[Operand]:
    if isinstance(structure, Operand):
        return [structure]
    return [_operand("source", leaf) for leaf in nest.flatten(structure)]


@export("stop_gradient")
def stop_gradient(input: Any, name: str | None = None) -> Tensor:
    """The same value, through which no gradient flows."""
    return p.stop_gradient(input)
