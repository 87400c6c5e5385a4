"""Connecting to workers. Ray is imported only then."""

from __future__ import annotations

import atexit
import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self

from tapeflow._src.base.arguments import as_int
from tapeflow._src.base.errors import FailedPreconditionError, error
from tapeflow._src.base.forking import in_forked_child
from tapeflow._src.devices import listing, settings
from tapeflow._src.devices.names import spec_of
from tapeflow._src.export import export, namespace

if TYPE_CHECKING:
    from tapeflow._src.devices.remote.connection import Connection

namespace("test.experimental", doc="Waiting for asynchronous execution.", lazy=True)

MAX_WORKERS = 1024
MAX_THREADS = 1024


@export("config.Cluster")
class Cluster:
    """What `experimental_connect_to_cluster` returns. A `with` block closes it at its end."""

    def __init__(self, connection: Connection) -> None:
        self._connection: Connection | None = connection
        self._address = connection.address
        listing.connection = connection
        atexit.register(self.close)
        in_forked_child(self._disown)

    @property
    def address(self) -> str:
        """What another client passes to join this cluster."""
        return self._address

    @property
    def devices(self) -> list[str]:
        """The names of the living workers, whichever client started them."""
        return [each.name for each in self._open().workers()]

    def add_worker(self) -> str:
        """Start one more worker, and return its name when it is ready."""
        return self._open().add_workers(1)[0].name

    def remove_worker(self, device: str | listing.LogicalDevice) -> None:
        """Stop a worker at once, for every client. All that it holds is lost."""
        spec = spec_of(device)
        matching = [x for x in self._open().workers() if spec.matches(x.spec)]
        if spec.task is None or not matching:
            raise error(ValueError, f"{device!r} names none of the workers, {self.devices}")
        matching[0].link.kill("it was removed")

    def close(self) -> None:
        """Disconnect, which frees what this client holds. An embedded cluster ends too."""
        connection, self._connection = self._connection, None
        if connection is not None:
            listing.connection = None
            atexit.unregister(self.close)
            connection.close()

    def _disown(self) -> None:
        if self._connection is not None:
            self._connection.disown()
            self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _open(self) -> Connection:
        if self._connection is None:
            raise error(FailedPreconditionError, "this cluster was closed")
        return self._connection


@export("config.experimental_connect_to_cluster")
def experimental_connect_to_cluster(
    address: str | None = None,
    *,
    workers: int = 0,
    threads_per_worker: int = 1,
    timeout: float = 30.0,
) -> Cluster:
    """Make Ray actors available as the devices `/job:worker/task:0`, `task:1` and so on.

    With an `address`, "host:port", it joins that Ray cluster. With none, it uses the one of an
    earlier `ray.init`, or else starts one that only this machine can reach. It then starts workers
    until there are `workers`. One that is silent for `timeout` seconds counts as dead.
    """
    if address is not None and not isinstance(address, str):
        raise error(
            TypeError,
            f"the address must be a string, not {address!r}; workers=N starts local workers",
        )
    count = _within("workers", workers, 0, MAX_WORKERS)
    threads = _within("threads_per_worker", threads_per_worker, 1, MAX_THREADS)
    if not 1 <= timeout < math.inf:
        raise error(ValueError, f"timeout must be a finite time of 1 s or more, not {timeout}")
    if listing.connection is not None:
        raise error(FailedPreconditionError, "a cluster is connected already; close it first")
    try:
        from tapeflow._src.devices.remote.connection import Connection
    except ImportError as cause:
        advice = "remote devices need Ray 2.61 or later: pip install 'tapeflow[cluster]'"
        raise error(ImportError, advice) from cause

    connection = Connection(address and address.strip(), threads, timeout)
    try:
        connection.add_workers(count - len(connection.workers()))
    except BaseException:
        connection.close()
        raise
    return Cluster(connection)


def _within(name: str, value: int, least: int, most: int) -> int:
    number = as_int(value)
    if not least <= number <= most:
        raise error(ValueError, f"{name} must be from {least} to {most}, not {number}")
    return number


@export("test.experimental.sync_devices")
def sync_devices() -> None:
    """Wait until every worker has done all that was sent to it, and raise the first failure."""
    for worker in listing.connection.known_workers() if listing.connection else ():
        worker.finish()


@export("experimental.async_scope")
@contextmanager
def async_scope() -> Iterator[None]:
    """A `with` block of asynchronous execution, whose end waits for the workers."""
    was_synchronous = settings.get_synchronous_execution()
    settings.set_synchronous_execution(False)
    try:
        yield
        sync_devices()
    finally:
        settings.set_synchronous_execution(was_synchronous)
