"""The actor behind a remote device. It keeps each client's tensors, variables and functions."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import ray
from ray._private.state import jobs
from ray.exceptions import RayError

from tapeflow._native import (
    Tensor,
    assign_variable,
    primitives,
    set_thread_count,
    to_tensor,
    update_variable,
)
from tapeflow._native import version as own_version
from tapeflow._src.base import errors
from tapeflow._src.base.errors import UnavailableError, error
from tapeflow._src.devices.base import Attributes, noting_device
from tapeflow._src.devices.local import HOST, new_variable
from tapeflow._src.devices.remote import pulse, wire
from tapeflow._src.devices.remote.wire import Key, Operand, Packed, Reply, Request
from tapeflow._src.graph.ir import Shape
from tapeflow._src.passes.lowering import compiled
from tapeflow._src.plain.reader import from_plain

_SWEEP_SECONDS = 2


class _InputFailed(Exception):
    """Carries the failure of an earlier step to one that needs its result."""


class Session:
    """The steps that a client can ask for. One that fails leaves its exception as its results."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._kept: dict[Key, Any] = {}
        self._unreported: list[tuple[int, Exception]] = []

    def serve(self, request: Request) -> Reply:
        if self._unreported and self._unreported[0][0] <= request.reported:
            self._unreported = [each for each in self._unreported if each[0] > request.reported]
        earlier = self._unreported[0] if self._unreported else None
        errors.acting_for.caller, outcome = request.caller, None
        for name, number, count, *arguments in request.steps:
            try:
                outcome = getattr(self, name)(number, *arguments)
            except Exception as failure:  # noqa: BLE001 - The client raises it.
                is_inherited = isinstance(failure, _InputFailed)
                outcome = failure.args[0] if is_inherited else noting_device(failure, self._device)
                outcome.__traceback__ = None
                self._keep(number, [outcome] * count)
                if not request.is_awaited and (request.has_effects or not is_inherited):
                    self._unreported.append((request.serial, outcome))
        return Reply(outcome, earlier)

    def execute(
        self, number: int, primitive: str, operands: list[Operand], attributes: Attributes
    ) -> list[Any]:
        results = primitives[primitive].apply([*map(self._value, operands)], attributes)
        return self._announce(number, results)

    def define(
        self, number: int, graph: Any, constants: list[Operand], variables: list[Key]
    ) -> None:
        built = from_plain(graph, [*map(self._value, constants)], [*map(self._value, variables)])
        self._keep(number, [compiled(built)])

    def call(self, number: int, function: Key, inputs: list[Operand]) -> list[Any]:
        return self._announce(number, self._value(function).run([*map(self._value, inputs)]))

    def create(self, number: int, value: Operand, shape: Shape) -> None:
        self._keep(number, [new_variable(HOST, self._value(value), shape)])

    def read(self, number: int, variable: Key) -> list[Any]:
        return self._announce(number, [to_tensor(self._value(variable))])

    def assign(self, number: int, variable: Key, value: Operand) -> None:
        assign_variable(self._value(variable), self._value(value))

    def update(
        self,
        number: int,
        variable: Key,
        primitive: str,
        operands: list[Operand],
        attributes: Attributes,
    ) -> None:
        values = map(self._value, operands)
        update_variable(self._value(variable), primitives[primitive], *values, *attributes)

    def store(self, number: int, values: list[Packed]) -> None:
        self._keep(number, [*map(wire.unpack, values)])

    def fetch(self, number: int, key: Key) -> Packed:
        return wire.pack(self._value(key))

    def send(self, number: int, keys: list[Key]) -> Any:
        """Ray would pass a small result through the client, but never what is put in its store."""
        return ray.put([wire.pack(self._value(key)) for key in keys])

    def receive(self, number: int, sent: Reply) -> None:
        if isinstance(sent.outcome, Exception):
            raise _InputFailed(sent.outcome)
        try:
            self.store(number, ray.get(sent.outcome))
        except RayError:
            raise _lost_on_its_way() from None

    def free(self, number: int, index: int) -> None:
        self._kept.pop((number, index), None)

    def _value(self, operand: Any) -> Any:
        if isinstance(operand[0], str):
            return wire.unpack(operand)
        # Ray skips a `receive` whose sender has died.
        if operand not in self._kept:
            raise _lost_on_its_way()
        value = self._kept[operand]
        if isinstance(value, Exception):
            raise _InputFailed(value)
        return value

    def _keep(self, number: int, results: list[Any]) -> None:
        for index, result in enumerate(results):
            self._kept[number, index] = result

    def _announce(self, number: int, results: list[Tensor]) -> list[Any]:
        self._keep(number, results)
        return [
            (x.dtype.as_datatype_enum, x._dims, wire.pack(x) if wire.is_small(x) else None)
            for x in results
        ]


def _lost_on_its_way() -> UnavailableError:
    return error(UnavailableError, "an input was lost with the worker that held it")


class Worker:
    """Ray runs each client's requests one at a time, in the order in which they were sent."""

    def __init__(self, device: str, version: str, threads: int) -> None:
        if version != own_version:
            raise RuntimeError(f"the client has tapeflow {version}, the worker {own_version}")
        set_thread_count(threads)
        self._device = device
        self._sessions: dict[str, Session] = {}
        self._jobs: dict[str, str] = {}  # Ray's job of each client.
        actor_id = str(ray.get_runtime_context().get_actor_id())
        _repeat(lambda: pulse.beat(actor_id), pulse.TICK_SECONDS)
        _repeat(self._drop_the_dead, _SWEEP_SECONDS)

    def enter(self, client: str, job: str) -> None:
        self._sessions[client], self._jobs[client] = Session(self._device), job

    def serve(self, message: Any) -> Any:
        request = Request(*wire.decoded(message))
        reply = self._sessions[request.client].serve(request)
        # Only Ray's own pickler keeps count of references.
        return reply if isinstance(reply.outcome, ray.ObjectRef) else wire.encoded(reply)

    def receive(self, request: Request, sent: Any) -> Any:
        """Ray holds this call back until `sent` is ready, so no worker ever waits for another."""
        step = (*request.steps[0], Reply(*wire.decoded(sent)))
        return self.serve(request._replace(steps=[step]))

    def leave(self, client: str) -> None:
        self._sessions.pop(client, None)
        self._jobs.pop(client, None)

    def _drop_the_dead(self) -> None:
        ended = {job["JobID"] for job in jobs() if job["IsDead"]}  # type: ignore[no-untyped-call]
        for client, job in list(self._jobs.items()):
            if job in ended:
                self.leave(client)


def _repeat(task: Callable[[], None], seconds: float) -> None:
    def loop() -> None:
        while True:
            with suppress(RayError):  # Ray may be out of reach for a moment.
                task()
            time.sleep(seconds)

    threading.Thread(target=loop, daemon=True).start()
