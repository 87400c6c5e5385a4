"""Telling per-replica values from others. They are tensors, and have no class of their own."""

from tapeflow._native import Operand
from tapeflow._src.devices import registry
from tapeflow._src.devices.group import Group
from tapeflow._src.devices.local import device_of
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Value
from tapeflow._src.tracing.symbols import Symbol
from tapeflow._src.tracing.trace import Trace


def is_distributed(value: object) -> bool:
    """While tracing, whether it is made on the replicas, or stands for a value that was."""
    if not isinstance(value, Operand):
        return False
    symbol = value._handle
    if type(symbol) is not Symbol:
        return isinstance(device_of(value), Group)
    if isinstance(symbol.trace, Trace) and symbol.value in symbol.trace.arguments:
        return is_distributed(symbol.trace.arguments[symbol.value])
    return _is_made_on_replicas(symbol.value)


def _is_made_on_replicas(value: Value) -> bool:
    node = value.node
    if node.device:
        return isinstance(registry.resolve_all(node.device, None), Group)
    return node.op == "call" and _is_made_on_replicas(node.graphs[0].outputs[value.index])


class _Distributed(type):
    def __instancecheck__(cls, value: object) -> bool:
        return is_distributed(value)


@export("distribute.DistributedValues")
class DistributedValues(metaclass=_Distributed):
    """For `isinstance`: a tensor or a variable that has a value on each replica."""
