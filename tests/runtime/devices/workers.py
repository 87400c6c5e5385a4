"""Looking into the workers of the connected cluster."""

import os
import time
from contextlib import contextmanager

from tapeflow._src.devices import names, registry
from tapeflow._src.devices.remote import wire


def _device(name):
    return registry.find(names.spec_of(name))


def _inside(name, function):
    import ray

    return ray.get(_device(name).link.actor.__ray_call__.remote(function))


def process_of(name):
    import psutil  # Ray brings it.

    return psutil.Process(_inside(name, lambda worker: os.getpid()))


def node_of(name):
    import ray

    return _inside(name, lambda worker: ray.get_runtime_context().get_node_id())


def clients_of(name):
    return _inside(name, lambda worker: len(worker._sessions))


def kept_on(name):
    """How many tensors, variables and functions the worker holds, after the pending frees."""
    _device(name).finish()
    return _inside(name, lambda worker: sum(len(each._kept) for each in worker._sessions.values()))


@contextmanager
def requests_to(name):
    """Gives a list that gains the name of each step as it is sent."""
    link, steps = _device(name).link, []
    actor = link.actor

    class Listener:
        def __getattr__(self, method):
            return self if method == "serve" else getattr(actor, method)

        def remote(self, message):
            steps.extend(step[0] for step in wire.Request(*wire.decoded(message)).steps)
            return actor.serve.remote(message)

    link.actor = Listener()
    try:
        yield steps
    finally:
        link.actor = actor


def eventually(condition):
    """For what a background thread does in its own time."""
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
