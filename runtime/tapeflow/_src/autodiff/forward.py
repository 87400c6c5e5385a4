"""Forward-mode differentiation, derived from the gradients."""

from __future__ import annotations

from typing import Any, Self

from tapeflow._native import Operand, Primitive, Tape, Tensor, to_tensor
from tapeflow._src.autodiff.tape import UnconnectedGradients, load_rules, operands_in, wants_zeros
from tapeflow._src.base.arguments import describe, static_dims
from tapeflow._src.base.bypasses import History
from tapeflow._src.base.dtypes import LIST
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.ops.creation import zeros_like
from tapeflow._src.ops.sizes import may_have_shape
from tapeflow._src.values import nest
from tapeflow._src.values.conversion import convert_to_tensor
from tapeflow._src.values.wrappers import unwrapped

# Each is its own derivative, where going by its gradient would cost the whole operand.
_LOOKUPS = (p.slice, p.gather, p.gather_rows)


def _derive_tangents(
    tape: Tape,
    primitive: Primitive | None,
    attributes: tuple[int, ...],
    operands: list[Operand],
    results: list[Tensor],
) -> list[Tensor | None]:
    """A gradient is linear in its seeds, so its gradient by them is the Jacobian product.

    That is taken at zero, where a custom gradient that clips is still linear.
    """
    if primitive and primitive in _LOOKUPS:
        return [primitive(tape.tangent_of(operands[0]), *operands[1:], attributes)]
    sources = list(
        {id(each): each for each in operands if tape.tangent_of(each) is not None}.values()
    )
    seeds = [p.list_new(0) if y.dtype is LIST else zeros_like(y) for y in results]
    transpose = Tape(watches_variables=False)
    for seed in seeds:
        transpose.watch(seed)
    transpose.start()
    try:
        gradients = tape.backward(results, seeds, sources, False)
        reached = [
            (to_tensor(g), tape.tangent_of(x))
            for g, x in zip(gradients, sources, strict=True)
            if g is not None
        ]
    finally:
        transpose.stop()
    tangents = transpose.backward(
        [g for g, _ in reached], [tangent for _, tangent in reached], seeds, True
    )
    return [None if tangent is None else to_tensor(tangent) for tangent in tangents]


class _Deriver(History):
    def __call__(
        self,
        tape: Tape,
        primitive: Primitive | None,
        attributes: tuple[int, ...],
        operands: list[Operand],
        results: list[Tensor],
    ) -> list[Tensor | None]:
        self.note([each for each in operands if tape.tangent_of(each) is not None], results)
        return _derive_tangents(tape, primitive, attributes, operands, results)


@export("autodiff.ForwardAccumulator")
class ForwardAccumulator:
    """Carries a tangent along with each value of a `with` block, and keeps no history."""

    def __init__(self, primals: Any, tangents: Any) -> None:
        """The two are nested alike: tensors or variables, and the direction in which each moves."""
        load_rules()
        self._tape = Tape(watches_variables=False, derive_tangents=_Deriver())
        self._is_recording = False
        if nest.is_nested(primals):
            nest.assert_same_structure(primals, tangents, check_types=False)
        directions = nest.flatten(tangents) if nest.is_nested(primals) else [tangents]
        for primal, direction in zip(operands_in(primals), directions, strict=True):
            tangent = convert_to_tensor(direction, primal.dtype)
            if not may_have_shape(tangent, static_dims(primal)):
                raise error(
                    ValueError,
                    f"a tangent {describe(tangent)} does not fit its primal {describe(primal)}",
                )
            if self._tape.tangent_of(primal) is not None:
                raise error(ValueError, "a primal is given twice; add its tangents instead")
            self._tape.watch(primal, tangent)

    def __enter__(self) -> Self:
        if self._is_recording:
            raise error(ValueError, "this accumulator is recording already")
        self._tape.start()
        self._is_recording = True
        return self

    def __exit__(self, *exception: object) -> None:
        self._tape.stop()
        self._is_recording = False

    def jvp(
        self,
        primals: Any,
        unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
    ) -> Any:
        """The Jacobian-vector product of each of these values, nested like them."""
        fills_zeros = wants_zeros(unconnected_gradients)

        def tangent_of(value: Operand) -> Tensor | None:
            tangent = self._tape.tangent_of(unwrapped(value))
            return zeros_like(value) if tangent is None and fills_zeros else tangent

        return nest.map_structure(tangent_of, primals)
