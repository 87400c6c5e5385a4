"""The gradient of Python that a graph calls. Each call keeps its tape while the graph needs it."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from tapeflow._native import Operand, Tape, Tensor, current_executor, recorders, to_tensor
from tapeflow._src.base.errors import FailedPreconditionError, error
from tapeflow._src.base.executors import executing_on
from tapeflow._src.base.primitives import p
from tapeflow._src.graph.ir import kind_of
from tapeflow._src.ops.creation import zeros_like
from tapeflow._src.tracing.effects import CALLBACK, Differentiable, effect
from tapeflow._src.values.tickets import TICKET, held_by, ticket_for
from tapeflow._src.values.variable import Variable, next_serial


class _Call(NamedTuple):
    tape: Tape
    sources: list[Operand]  # One for each input of the node.
    results: list[Tensor]


def _with_ticket(call: _Call) -> list[Tensor]:
    return [*call.results, ticket_for(call)]


class _KeepingItsTape(Differentiable):
    def gradient(
        self, inputs: list[Tensor], places: list[int], ticket: Tensor, upstream: list[Tensor | None]
    ) -> list[Tensor]:
        seeds = {i: g for i, g in enumerate(upstream) if g is not None}
        kinds = [*(kind_of(inputs[i]) for i in places), TICKET]
        payload = _Gradient(list(seeds), places)
        return effect(CALLBACK, [*inputs, ticket, *seeds.values()], payload, kinds)[:-1]


class PythonCall(_KeepingItsTape):
    """Its inputs are the arguments, and then the values of the variables and tensors it may use."""

    def __init__(
        self,
        function: Callable[[list[Tensor]], list[Tensor]],
        captured: list[Operand],
        is_taped: bool = False,
    ) -> None:
        self._function, self._captured, self._is_taped = function, captured, is_taped

    def under_tape(self) -> PythonCall:
        return PythonCall(self._function, self._captured, is_taped=True)

    def __call__(self, inputs: list[Tensor]) -> list[Tensor]:
        arguments = [p.identity(x) for x in inputs[: len(inputs) - len(self._captured)]]
        tape, first_serial = Tape(watches_variables=self._is_taped), next_serial()
        sources: list[Operand] = [*arguments, *self._captured]
        for source in sources:
            tape.watch(source)
        with executing_on(current_executor(), [*recorders(), tape]):
            results = self._function(arguments)
        known = set(map(id, self._captured))
        others = [x for x in tape.watched_variables() if id(x) not in known]
        _require_unused(tape, results, [x for x in others if x._serial < first_serial])
        return _with_ticket(_Call(tape, sources, results))


def _require_unused(tape: Tape, results: list[Tensor], variables: list[Variable]) -> None:
    if not variables:
        return
    gradients = tape.backward(results, list(map(zeros_like, results)), variables, False)
    for variable, gradient in zip(variables, gradients, strict=True):
        if gradient is not None:
            raise error(
                ValueError,
                f"a py_function under a traced tape uses {variable.name}, which tracing could not "
                "tell, so it would get no gradient; name the variable or its module in the "
                "function itself, or use tf.stop_gradient",
            )


class _Gradient(_KeepingItsTape):
    """Takes a call's inputs, its ticket and the seeds. The same tape records it in turn."""

    def __init__(self, seeded: list[int], places: list[int]) -> None:
        self._seeded, self._places = seeded, places

    def __call__(self, inputs: list[Tensor]) -> list[Tensor]:
        ticket, *seeds = map(p.identity, inputs[-len(self._seeded) - 1 :])
        if (call := held_by(ticket)) is None:
            raise error(
                FailedPreconditionError,
                "the gradient of a py_function needs the call's tape, which was lost on the way "
                "to another process; call it outside tf.device",
            )
        tape, sources = call.tape, [call.sources[i] for i in self._places]
        for seed in seeds:
            tape.watch(seed)
        with executing_on(current_executor(), [*recorders(), tape]):
            found = tape.backward([call.results[i] for i in self._seeded], seeds, sources, False)
            gradients = [
                zeros_like(x) if g is None else to_tensor(g)
                for g, x in zip(found, sources, strict=True)
            ]
        return _with_ticket(_Call(tape, [*call.sources, ticket, *seeds], gradients))
