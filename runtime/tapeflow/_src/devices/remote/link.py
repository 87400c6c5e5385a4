"""A client's line to one worker: its requests, their replies, and whether the worker lives."""

from __future__ import annotations

import copy
import itertools
from collections import deque
from typing import Any, NamedTuple

import ray
from ray.exceptions import GetTimeoutError, RayError, RayTaskError

from tapeflow._src.base import errors
from tapeflow._src.base.errors import UnavailableError, error
from tapeflow._src.base.forking import ForkSafeLock
from tapeflow._src.devices.remote import pulse, wire
from tapeflow._src.devices.remote.pulse import TICK_SECONDS
from tapeflow._src.devices.remote.wire import Reply, Request, Step
from tapeflow._src.devices.settings import per_thread
from tapeflow._src.devices.waiting import outstanding

START_SECONDS = 120
# A client that never reads is held back, so that at most twice this many requests are queued.
WINDOW = 500


class Client(NamedTuple):
    name: str
    job: str  # Ray's, by whose end workers learn of this process's death.
    timeout: float


class Answer:
    """The reply to one request, which may still be on its way."""

    __slots__ = ("_link", "_reply", "_serial", "reference")

    def __init__(self, link: Link, serial: int, reference: Any) -> None:
        self._link, self._serial, self.reference = link, serial, reference
        self._reply: Reply | None = None

    def arrived(self) -> Reply:
        self._link.require_alive()
        while self._reply is None:
            try:
                self._reply = Reply(*wire.decoded(ray.get(self.reference, timeout=TICK_SECONDS)))
            except GetTimeoutError:
                self._link.require_alive()
            except RayTaskError:
                raise error(
                    UnavailableError, f"an input was lost on its way to {self._link.name}"
                ) from None
            except RayError as cause:
                self._link.lose_to(cause)
                self._link.require_alive()
        return self._reply

    def outcome(self) -> Any:
        """What the request gave. Raises its failure, or an earlier one that nobody has seen."""
        link, (outcome, unreported) = self._link, self.arrived()
        if unreported is not None and unreported[0] > link.reported:
            outcome = unreported[1]
        if isinstance(outcome, Exception):
            link.reported = max(link.reported, self._serial)
            # A copy, as the traceback would keep the caller's tensors alive for as long as this.
            raise copy.copy(outcome)
        return outcome


class Link:
    def __init__(self, name: str, actor: Any, client: Client) -> None:
        self.name, self.actor, self._client = name, actor, client
        # Steps that go with the next request. Finalizers add to it, so it must take no lock.
        self.chores: deque[Step] = deque()
        self.reported = 0
        self._why_lost: str | None = None
        self._serials = itertools.count(1)
        self._lock = ForkSafeLock()
        self._milestone: Answer | None = None
        self._since_milestone = 0
        self._actor_id: str = actor._actor_id.hex()
        self._last_beat: bytes | None = None
        self._silence = 0.0
        self._entered = actor.enter.remote(client.name, client.job)

    def ask(self, *steps: Step) -> Any:
        """Run the steps now, and give the outcome of the last."""
        return self._send([*steps], is_awaited=True).outcome()

    def start(self, step: Step, *, has_effects: bool = False, is_awaited: bool = False) -> Answer:
        """Send a step. In synchronous execution, the op waits for it before it returns."""
        is_synchronous = per_thread.is_synchronous
        answer = self._send([step], is_awaited or is_synchronous, has_effects)
        if is_synchronous:
            outstanding.waits.append(answer.outcome)
        else:
            self._hold_back(answer)
        return answer

    def receive(self, step: Step, sent: Answer) -> None:
        """Send a step that takes what another worker sends.

        It carries no chores, which would be lost if that worker died.
        """
        self.require_alive()
        with self._lock:
            request = Request(self._client.name, next(self._serials), [step], errors.caller())
            reference = self.actor.receive.remote(request, sent.reference)
        if per_thread.is_synchronous:
            outstanding.waits.append(Answer(self, request.serial, reference).outcome)

    @property
    def is_alive(self) -> bool:
        # A call after the user's `ray.shutdown` would make Ray start a cluster, with its defaults.
        if not ray.is_initialized():
            self.lose("Ray was shut down")
        return self._why_lost is None

    def require_alive(self) -> None:
        if not self.is_alive:
            raise error(UnavailableError, f"{self.name} is gone with its values: {self._why_lost}")

    def lose(self, why: str) -> None:
        self._why_lost = self._why_lost or why
        self.chores = deque(maxlen=0)

    def lose_to(self, cause: RayError) -> None:
        self.lose(f"Ray reports: {' '.join(str(cause).split())}")

    def wait_until_started(self) -> None:
        try:
            ray.get(self._entered, timeout=START_SECONDS)
        except GetTimeoutError:
            self.kill(f"it did not start in {START_SECONDS} s; has the cluster free CPUs for it?")
        except RayError as cause:
            self.lose_to(cause)
        self.require_alive()

    def kill(self, why: str) -> None:
        self.lose(why)
        ray.kill(self.actor)
        pulse.forget(self._actor_id)

    def leave(self) -> Any:
        """Let the worker drop all that it keeps for this client."""
        self.lose("the cluster was closed")
        return self.actor.leave.remote(self._client.name)

    def tick(self, seconds: float) -> None:
        """Sends what finalizers have freed, and kills a worker that has frozen."""
        if self.chores:
            self._send([], is_awaited=True)
        beat = pulse.last_beat(self._actor_id)
        self._silence = self._silence + seconds if beat == self._last_beat else 0.0
        self._last_beat = beat
        patience = self._client.timeout + (START_SECONDS if beat is None else 0)
        if self._silence >= patience:
            self.kill(f"it gave no sign of life for {patience:g} s")

    def _send(self, steps: list[Step], is_awaited: bool, has_effects: bool = False) -> Answer:
        self.require_alive()
        caller = errors.caller()
        with self._lock:
            chores, serial = self.chores, next(self._serials)
            steps = [*(chores.popleft() for _ in range(len(chores))), *steps]
            request = Request(
                self._client.name, serial, steps, caller, is_awaited, has_effects, self.reported
            )
            return Answer(self, serial, self.actor.serve.remote(wire.encoded(request)))

    def _hold_back(self, answer: Answer) -> None:
        self._since_milestone += 1
        if self._since_milestone >= WINDOW:
            earlier, self._milestone, self._since_milestone = self._milestone, answer, 0
            if earlier is not None:
                earlier.arrived()
