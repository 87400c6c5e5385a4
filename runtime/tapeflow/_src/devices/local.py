"""The logical CPUs of this process. They share its memory, so a copy between them is free."""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import Any

from tapeflow._native import (
    Operand,
    Primitive,
    Tensor,
    assign_variable,
    initialize_variable,
    to_tensor,
    update_variable,
)
from tapeflow._src.base import scope
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.devices.base import Attributes, Device, Handle, Home, Job, fetched, own_part
from tapeflow._src.devices.names import local_spec
from tapeflow._src.graph.ir import Graph, Shape, per_graph
from tapeflow._src.graph.state import rebound
from tapeflow._src.passes.lowering import compiled
from tapeflow._src.values.variable import Variable


class LocalDevice(Device):
    """A handle holds an ordinary tensor or variable. Those on CPU:0 need no handle."""

    pull = 0
    is_remote = False

    def __init__(self, number: int) -> None:
        super().__init__(local_spec(number))

    def reaches(self, other: Device) -> bool:
        return isinstance(other, LocalDevice)

    def bring(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        return [x if device_of(x) is self else self._labelled(fetched(x)) for x in tensors]

    def fetch(self, content: Tensor) -> Tensor:
        return content

    def start_op(self, primitive: Primitive, operands: list[Tensor], attributes: Attributes) -> Job:
        values = [*map(fetched, operands)]
        return lambda: [*map(self._labelled, primitive.apply(values, attributes))]

    def start_call(self, graph: Graph, inputs: list[Tensor]) -> Job:
        copies = _copies(graph)
        if self not in copies:
            copies[self] = rebound(graph, self._plain)
        program, values = compiled(copies[self]), [*map(fetched, inputs)]
        return lambda: [*map(self._labelled, program.run(values))]

    def create(self, variable: Variable, value: Tensor) -> None:
        if self is HOST:
            initialize_variable(variable, value)
        else:
            shape = variable.shape._dims
            Handle(self, shape, new_variable(HOST, value, shape)).attach_to(variable, value.dtype)

    def read(self, variable: Variable) -> Tensor:
        return self._labelled(to_tensor(self._plain(variable)))

    def assign(self, variable: Variable, value: Tensor) -> None:
        assign_variable(self._plain(variable), fetched(value))

    def update(
        self,
        variable: Variable,
        primitive: Primitive,
        operands: list[Tensor],
        attributes: Attributes,
    ) -> None:
        update_variable(self._plain(variable), primitive, *map(fetched, operands), *attributes)

    def _labelled(self, plain: Tensor) -> Tensor:
        return plain if self is HOST else self.tensor(plain.dtype, plain._dims, plain)

    def _plain(self, operand: Any) -> Any:
        part = own_part(operand, self)
        if isinstance(part, Tensor):
            return fetched(part)
        return part if part._handle is None else part._handle.content


@per_graph
def _copies(graph: Graph) -> dict[Device, Graph]:
    return {}


@functools.cache
def local_device(number: int) -> LocalDevice:
    return LocalDevice(number)


HOST = local_device(0)


def device_of(operand: Operand) -> Device:
    handle = operand._handle
    return handle.place if isinstance(handle, Handle) else HOST


def pulling(devices: Iterable[Device]) -> Device:
    """Where an op runs, outside `tf.device`, if its operands are on these devices."""
    return max((HOST, *devices), key=operator.attrgetter("pull"))


def reader_of(variable: Variable, wanted: Device | None) -> Device:
    return HOST if variable._handle is None else variable._handle.reader(wanted)


def new_variable(device: Device, value: Tensor, shape: Shape) -> Variable:
    """A variable on this device, whatever `with` blocks are open."""
    return scope.made_at(Home(device), lambda: Variable(value, shape=TensorShape(shape)))
