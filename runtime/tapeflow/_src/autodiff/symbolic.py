"""`tf.gradients`, which differentiates what has been traced so far, though no tape saw it.

The graph's nodes are taken out and traced again under a tape, so each effect still happens once.
"""

from contextlib import nullcontext
from typing import Any

from tapeflow._native import Operand, Tensor, proxy, recorders
from tapeflow._src.autodiff.tape import GradientTape, UnconnectedGradients, operands_in
from tapeflow._src.base.arguments import refuse
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Value
from tapeflow._src.graph.replay import retrace_node
from tapeflow._src.graph.state import CONSTANT
from tapeflow._src.tracing.symbols import Symbol
from tapeflow._src.tracing.trace import Trace, current_trace


@export("gradients")
def gradients(
    ys: Any,
    xs: Any,
    grad_ys: Any = None,
    name: str = "gradients",
    gate_gradients: bool = False,
    aggregation_method: None = None,
    stop_gradients: Any = None,
    unconnected_gradients: UnconnectedGradients | str = UnconnectedGradients.NONE,
) -> list[Any]:
    """Inside a tf.function, the gradient of the sum of `ys` by each of `xs`, as a list.

    The tensors in `stop_gradients` count as constants, and `grad_ys` weighs the `ys`.
    """
    refuse("aggregation_method", aggregation_method)
    trace = current_trace()
    if trace is None:
        raise error(RuntimeError, "tf.gradients needs a tf.function; eagerly, use tf.GradientTape")
    if recorders():
        raise error(RuntimeError, "a tape cannot record tf.gradients; nest another tape instead")
    targets, sources = operands_in(ys), operands_in(xs)
    for each in targets + sources:
        if type(each._handle) is Symbol and each._handle.trace is not trace:
            raise error(
                ValueError,
                "tf.gradients cannot reach out of a branch, a loop or an inner function; "
                "call it where its tensors were made, or use tf.GradientTape",
            )
    stopped = [] if stop_gradients is None else operands_in(stop_gradients)
    tape = GradientTape(watch_accessed_variables=False)
    with tape:
        tape.watch([each for each in sources if not isinstance(each, Tensor)])
        made = _retraced(trace, tape, _values(trace, sources), _values(trace, stopped), targets)

    def twins(operands: list[Operand]) -> list[Operand]:
        return [made[trace.value_of(x)] if isinstance(x, Tensor) else x for x in operands]

    return list(tape.gradient(twins(targets), twins(sources), grad_ys, unconnected_gradients))


def _values(trace: Trace, operands: list[Operand]) -> set[Value]:
    return {trace.value_of(each) for each in operands if isinstance(each, Tensor)}


def _retraced(
    trace: Trace, tape: GradientTape, watched: set[Value], stopped: set[Value], used: list[Operand]
) -> dict[Value, Tensor]:
    """The new tensor for each of the graph's values."""
    needed = watched | _values(trace, used)  # A constant among them gets its node.
    made: dict[Value, Tensor] = {}

    def note(value: Value, tensor: Tensor | None = None) -> None:
        if tensor is None or value in stopped:  # The tape knows nothing of where it came from.
            tensor = proxy(value.dtype, value.shape, Symbol(trace, value))
        made[value] = tensor
        if value in watched:
            tape.watch(made[value])

    def tensor_of(value: Value) -> Tensor:
        if value not in made:  # An input.
            note(value)
        return made[value]

    nodes = list(trace.nodes)
    trace.nodes[:] = [node for node in nodes if node.type is CONSTANT]
    for node in nodes:
        results = retrace_node(node, [*map(tensor_of, node.inputs)])
        for value, result in zip(node.outputs, results, strict=True):
            note(value, result if node.type is CONSTANT else _defining(value, result))
    for value in needed:
        tensor_of(value)
    return made


def _defining(old: Value, new: Tensor) -> Tensor:
    """A copy of `new` whose value is `old`, for which the tensors that the program holds stand."""
    device = old.node.device
    with device.block() if device else nullcontext():
        copy = p.identity(new)
    node = copy._handle.value.node
    node.outputs, old.node, old.index, copy._handle.value = (old,), node, 0, old
    return copy
