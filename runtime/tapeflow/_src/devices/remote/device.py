"""A worker as a device. Values stay there, and this process holds their keys."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from tapeflow._native import Primitive, Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.errors import OpError
from tapeflow._src.base.primitives import p
from tapeflow._src.devices.base import (
    CLIENT_OPS,
    Attributes,
    Device,
    Handle,
    Job,
    fetched,
    own_part,
)
from tapeflow._src.devices.local import device_of
from tapeflow._src.devices.names import Spec
from tapeflow._src.devices.remote import wire
from tapeflow._src.devices.remote.link import Answer, Link
from tapeflow._src.graph.inference import result_kinds
from tapeflow._src.graph.ir import Graph, Kind, all_nodes, is_static, new_input, per_graph
from tapeflow._src.passes.lowering import compiled
from tapeflow._src.plain.writer import to_plain
from tapeflow._src.values.variable import Variable

_DTYPES = {each.as_datatype_enum: each for each in dtypes.BY_CODE}
_step_numbers = itertools.count()


class _Kept:
    """A tensor, variable or function on a worker, which frees it when this object dies."""

    __slots__ = ("answer", "items", "key", "link")

    def __init__(self, link: Link, key: wire.Key, answer: Answer | None = None) -> None:
        self.link, self.key, self.answer = link, key, answer
        # What a list took from this process. A py_function's tape lives as long as its ticket does.
        self.items: tuple[object, ...] = ()

    def __del__(self) -> None:
        self.link.chores.append(("free", self.key[0], 0, self.key[1]))


class _Function(NamedTuple):
    kept: _Kept
    kinds: Sequence[Kind] | None  # Of the results, unless only running it can tell.
    has_effects: bool


class RemoteDevice(Device):
    """A handle holds a `_Kept`, or a small constant itself."""

    pull = 1
    is_remote = True

    def __init__(self, spec: Spec, link: Link) -> None:
        super().__init__(spec)
        self.link = link

    def bring(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        contents = self._contents(tensors)
        large = [
            i for i, x in enumerate(contents) if isinstance(x, Tensor) and not wire.is_small(x)
        ]
        if large:
            number, values = next(_step_numbers), [wire.pack(contents[i]) for i in large]
            self.link.start(("store", number, len(large), values))
            for index, i in enumerate(large):
                contents[i] = _Kept(self.link, (number, index))
        return [
            x if device_of(x) is self else self.tensor(x.dtype, x._dims, content)
            for x, content in zip(tensors, contents, strict=True)
        ]

    def offer(self, tensors: Sequence[Tensor], taker: Device) -> Job:
        kept = [x._handle.content if device_of(x) is self else None for x in tensors]
        keys = [each.key for each in kept if isinstance(each, _Kept)]
        if len(keys) < len(tensors) or not isinstance(taker, RemoteDevice):
            return super().offer(tensors, taker)
        sent = self.link.start(("send", 0, 0, keys))

        def taken() -> list[Tensor]:
            pairs = zip(tensors, taker._received(sent, len(keys)), strict=True)
            return [taker.tensor(x.dtype, x._dims, content) for x, content in pairs]

        return taken

    def fetch(self, content: _Kept | Tensor) -> Tensor:
        if isinstance(content, Tensor):
            return content
        packed = content.answer and content.answer.outcome()[content.key[1]][2]
        return wire.unpack(packed or self.link.ask(("fetch", 0, 0, content.key)))

    def start_op(self, primitive: Primitive, operands: list[Tensor], attributes: Attributes) -> Job:
        contents = self._contents(operands)
        values = [new_input(x.dtype, x._dims) for x in operands]
        for value, content in zip(values, contents, strict=True):
            value.constant = content if isinstance(content, Tensor) else None
        try:
            kinds = _if_static(result_kinds(primitive, values, attributes))
        except (ValueError, TypeError, OpError):
            kinds = None  # The worker raises it as the class that a local op would.
        job = self._start("execute", (primitive.name, _encoded(contents), attributes), kinds)
        if primitive is not p.list_set:
            return job
        (result,), (before, _, item) = job(), contents
        earlier = before.items if isinstance(before, _Kept) else before
        is_ticket_sized = isinstance(item, Tensor) and wire.is_small(item)
        result._handle.content.items = (earlier, item if is_ticket_sized else None)
        return [result].copy

    def start_call(self, graph: Graph, inputs: list[Tensor]) -> Job:
        if self not in _functions(graph) and any(node.op in CLIENT_OPS for node in graph.nodes):
            return lambda: self.bring(compiled(graph).run([*map(fetched, inputs)]))
        kept, kinds, has_effects = _functions(graph).get(self) or self._define(graph)
        contents = self._contents(inputs)
        return self._start("call", (kept.key, _encoded(contents)), kinds, has_effects)

    def create(self, variable: Variable, value: Tensor) -> None:
        number, contents = next(_step_numbers), self._contents([value])
        shape = variable.shape._dims
        self.link.start(("create", number, 1, *_encoded(contents), shape))
        Handle(self, shape, _Kept(self.link, (number, 0))).attach_to(variable, value.dtype)

    def read(self, variable: Variable) -> Tensor:
        key, shape = self._key_of(variable), variable.shape._dims
        if not is_static(shape):
            return self._start("read", (key,), None)()[0]
        self.link.require_alive()
        number = next(_step_numbers)
        self.link.chores.append(("read", number, 1, key))
        return self.tensor(variable.dtype, shape, _Kept(self.link, (number, 0)))

    def assign(self, variable: Variable, value: Tensor) -> None:
        contents = self._contents([value])
        step = ("assign", 0, 0, self._key_of(variable), *_encoded(contents))
        self.link.start(step, has_effects=True)

    def update(
        self,
        variable: Variable,
        primitive: Primitive,
        operands: list[Tensor],
        attributes: Attributes,
    ) -> None:
        contents, key = self._contents(operands), self._key_of(variable)
        step = ("update", 0, 0, key, primitive.name, _encoded(contents), attributes)
        self.link.start(step, has_effects=True)

    def finish(self) -> None:
        """Wait for all that was sent, and raise the first failure that nobody has seen."""
        self.link.ask()

    def _key_of(self, variable: Variable) -> wire.Key:
        key: wire.Key = own_part(variable, self)._handle.content.key
        return key

    def _define(self, graph: Graph) -> _Function:
        plain, constants, variables = to_plain(graph)
        number, keys = next(_step_numbers), [*map(self._key_of, variables)]
        contents = self._contents([own_part(each, self) for each in constants])
        self.link.start(("define", number, 1, plain, _encoded(contents), keys))
        function = _functions(graph)[self] = _Function(
            _Kept(self.link, (number, 0)),
            _if_static([output.kind for output in graph.outputs]),
            any(node.type.has_effect for node in all_nodes(graph)),
        )
        return function

    def _start(
        self,
        method: str,
        arguments: tuple[Any, ...],
        kinds: Sequence[Kind] | None,
        has_effects: bool = False,
    ) -> Job:
        number = next(_step_numbers)
        answer = self.link.start(
            (method, number, len(kinds or ()), *arguments),
            has_effects=has_effects,
            is_awaited=kinds is None,
        )

        def results(kinds: Sequence[Kind]) -> list[Tensor]:
            return [
                self.tensor(*kind, _Kept(self.link, (number, index), answer))
                for index, kind in enumerate(kinds)
            ]

        def announced_results() -> list[Tensor]:
            # Their handles come first, to free them even if an earlier failure is raised.
            outcome = answer.arrived().outcome
            entries = () if isinstance(outcome, Exception) else outcome
            tensors = results([(_DTYPES[code], dims) for code, dims, _ in entries])
            answer.outcome()
            return tensors

        return announced_results if kinds is None else results(kinds).copy

    def _contents(self, tensors: Sequence[Tensor]) -> list[Any]:
        """For each, a `_Kept` of this worker or an ordinary tensor. Hold them until sent."""
        contents: list[Any] = []
        elsewhere: defaultdict[Link, list[int]] = defaultdict(list)
        for x in tensors:
            content = x._handle.content if isinstance(device_of(x), RemoteDevice) else fetched(x)
            if isinstance(content, _Kept) and content.link is not self.link:
                elsewhere[content.link].append(len(contents))
            contents.append(content)
        for source, places in elsewhere.items():
            sent = source.start(("send", 0, 0, [contents[i].key for i in places]))
            for i, content in zip(places, self._received(sent, len(places)), strict=True):
                contents[i] = content
        return contents

    def _received(self, sent: Answer, count: int) -> list[_Kept]:
        number = next(_step_numbers)
        self.link.receive(("receive", number, count), sent)
        return [_Kept(self.link, (number, index)) for index in range(count)]


@per_graph
def _functions(graph: Graph) -> dict[Device, _Function]:
    return {}


def _if_static(kinds: Sequence[Kind]) -> Sequence[Kind] | None:
    return kinds if all(is_static(shape) for _, shape in kinds) else None


def _encoded(contents: list[Any]) -> list[wire.Operand]:
    return [each.key if isinstance(each, _Kept) else wire.pack(each) for each in contents]
