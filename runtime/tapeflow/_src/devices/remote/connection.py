"""This process's connection to Ray, and the workers that it knows of.

Ray's registry of named actors is the list of workers, so every client sees the same ones.
"""

from __future__ import annotations

import contextlib
import ipaddress
import logging
import socket
import threading
import time
import urllib.parse
import uuid
from collections.abc import Callable, Iterator
from typing import Any

import ray
from ray._private import ray_constants
from ray.exceptions import ActorAlreadyExistsError, RayError

from tapeflow._native import version
from tapeflow._src.base.errors import UnavailableError, error
from tapeflow._src.base.forking import ForkSafeLock
from tapeflow._src.devices.names import Spec, worker_spec
from tapeflow._src.devices.remote.device import RemoteDevice
from tapeflow._src.devices.remote.embedded import LoopbackNode
from tapeflow._src.devices.remote.link import Client, Link
from tapeflow._src.devices.remote.pulse import TICK_SECONDS
from tapeflow._src.devices.remote.worker import Worker

# Clients of other versions have workers of their own.
_NAMESPACE = f"tapeflow-{version}"
_PREFIX = "task-"
_DIAL_SECONDS = 10


class Connection:
    def __init__(self, address: str | None, threads: int, timeout: float) -> None:
        self._threads = threads
        self._devices: dict[int, RemoteDevice] = {}
        self._lock = ForkSafeLock()
        with contextlib.ExitStack() as undo:
            self._is_embedded = address is None and not ray.is_initialized()
            if self._is_embedded:
                node = LoopbackNode()
                undo.callback(node.stop)
                address = node.address
            if address is not None:
                _join(address)
                undo.callback(ray.shutdown)
            context = ray.get_runtime_context()
            self.address: str = context.gcs_address
            self._client = Client(uuid.uuid4().hex, context.get_job_id(), timeout)
            self._actor_class: Any = ray.remote(Worker)
            undo.callback(self._leave)
            self._closing = threading.Event()
            watcher = threading.Thread(target=self._watch, name="tapeflow-workers", daemon=True)
            watcher.start()
            undo.callback(watcher.join)
            undo.callback(self._closing.set)
            self.close: Callable[[], None] = undo.pop_all().close

    def disown(self) -> None:
        """For a forked child, which lacks Ray's threads and must leave the workers alone."""
        self.close = lambda: None
        for device in self._devices.values():
            device.link.lose("this process was forked; start it with multiprocessing's 'spawn'")

    def workers(self) -> list[RemoteDevice]:
        """The living workers, as Ray lists them now."""
        with self._lock:
            self._refresh()
        return self.known_workers()

    def known_workers(self) -> list[RemoteDevice]:
        return [each for _, each in sorted(self._devices.items()) if each.link.is_alive]

    def find(self, spec: Spec) -> RemoteDevice | None:
        """A lost worker is found only if no other matches, and then explains its loss when used."""
        for candidates in (self.known_workers, self.workers, self._devices.copy().values):
            for device in candidates():
                if spec.matches(device.spec):
                    return device
        return None

    def add_workers(self, count: int) -> list[RemoteDevice]:
        if not ray.is_initialized():
            raise error(UnavailableError, "Ray was shut down")
        with self._lock:
            self._refresh()
            added = [self._launch() for _ in range(count)]
        try:
            for device in added:
                device.link.wait_until_started()
        except BaseException:
            for device in added:
                device.link.kill("its start failed")
            raise
        return added

    def _launch(self) -> RemoteDevice:
        # A lost worker's number is not used again, so a name never comes to mean another's memory.
        task = max(self._devices, default=-1)
        while True:
            task += 1
            with contextlib.suppress(ActorAlreadyExistsError):  # Another client was quicker.
                actor = self._actor_class.options(
                    name=f"{_PREFIX}{task}",
                    namespace=_NAMESPACE,
                    lifetime="detached",
                    # An embedded cluster's workers share this machine, however many they are.
                    num_cpus=0 if self._is_embedded else self._threads,
                    scheduling_strategy="SPREAD",
                    enable_task_events=False,
                ).remote(str(worker_spec(task)), version, self._threads)
                return self._adopt(task, actor)

    def _adopt(self, task: int, actor: Any) -> RemoteDevice:
        spec = worker_spec(task)
        device = self._devices[task] = RemoteDevice(spec, Link(str(spec), actor, self._client))
        return device

    def _refresh(self) -> None:
        if not ray.is_initialized():
            return
        listed = {
            int(entry["name"].removeprefix(_PREFIX))
            for entry in ray.util.list_named_actors(all_namespaces=True)
            if entry["namespace"] == _NAMESPACE
        }
        for task in listed | self._devices.keys():
            known = self._devices.get(task)
            if task not in listed and known:
                known.link.lose("it has left the cluster")
            elif not known or not known.link.is_alive:
                with contextlib.suppress(ValueError):  # It has just died.
                    actor = ray.get_actor(f"{_PREFIX}{task}", _NAMESPACE)
                    if not known or actor != known.link.actor:
                        self._adopt(task, actor)

    def _watch(self) -> None:
        now = time.monotonic()
        while not self._closing.wait(TICK_SECONDS):
            before, now = now, time.monotonic()
            # A client that was itself paused blames nobody for that time.
            seconds = min(now - before, 2 * TICK_SECONDS)
            for device in self.known_workers():
                # Another thread may lose the worker at any moment, and Ray may be out of reach.
                with contextlib.suppress(UnavailableError, RayError):
                    device.link.tick(seconds)

    def _leave(self) -> None:
        farewells = [device.link.leave() for device in self.known_workers()]
        if farewells and not self._is_embedded:
            # A worker that is busy for longer finds out when this job ends.
            ray.wait(farewells, num_returns=len(farewells), timeout=TICK_SECONDS)


def _join(address: str) -> None:
    if ray.is_initialized():
        raise error(ValueError, "this process is connected to Ray already; pass no address")
    try:
        with _staying_on_loopback(_dial(address).is_loopback):
            ray.init(address, logging_level=logging.WARNING, log_to_driver=False)
    except (OSError, RayError) as cause:
        raise error(UnavailableError, f"cannot join a Ray cluster at {address}: {cause}") from cause


def _dial(address: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    """The host's number. Ray itself would keep trying a wrong address for minutes."""
    parts = urllib.parse.urlsplit(f"//{address}")
    try:
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port or parts.path:
        raise error(ValueError, f"the address must be 'host:port', not {address!r}")
    with socket.create_connection((host, port), _DIAL_SECONDS) as connection:
        return ipaddress.ip_address(connection.getpeername()[0])


@contextlib.contextmanager
def _staying_on_loopback(stays: bool) -> Iterator[None]:
    """Ray would swap a loopback address for one that it finds by pointing a socket outside."""
    before = ray_constants.ENABLE_RAY_CLUSTER
    ray_constants.ENABLE_RAY_CLUSTER = before and not stays
    try:
        yield
    finally:
        ray_constants.ENABLE_RAY_CLUSTER = before
