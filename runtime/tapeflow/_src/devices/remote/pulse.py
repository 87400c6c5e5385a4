"""Each worker's sign of life: a time that it keeps writing in Ray's key-value store.

Ray notices a process that has ended, but not one that is frozen. Calling the worker would not do,
as Ray holds every call back while an earlier one waits for its input.
"""

import time

from ray.experimental import internal_kv

TICK_SECONDS = 0.5
_NAMESPACE = "tapeflow-pulse"


def beat(actor_id: str) -> None:
    internal_kv._internal_kv_put(actor_id, str(time.monotonic_ns()), namespace=_NAMESPACE)


def last_beat(actor_id: str) -> bytes | None:
    """None until the worker has started."""
    return internal_kv._internal_kv_get(actor_id, namespace=_NAMESPACE)


def forget(actor_id: str) -> None:
    internal_kv._internal_kv_del(actor_id, namespace=_NAMESPACE)
