"""What a thread's `with` blocks have said about devices. It loads with tapeflow: keep it tiny."""

from _thread import _local  # `threading` is slow to import.
from collections.abc import Callable
from typing import Any, TypeVar

_Result = TypeVar("_Result")


class _Scope(_local):
    # Gives a new variable its handle, by `home.hold(value)`. None makes plain ones, on CPU:0.
    home: Any = None
    # The replicas that run this code, if any. Python code can see them, so they key traces.
    replicas: Any = None


current = _Scope()


def made_beside(variable: Any, make: Callable[[], _Result]) -> _Result:
    """Call `make`, whose new variables go to the devices of this one."""
    handle, outer = variable._handle, current.home
    current.home = None if handle is None else handle.home
    try:
        return make()
    finally:
        current.home = outer


def summed_over_replicas(gradients: list[Any]) -> list[Any]:
    """Inside `strategy.run`, each gradient's sum over the replicas."""
    return gradients if current.replicas is None else current.replicas.summed(gradients)


def distinct_on_replicas(state: _Result) -> _Result:
    """On a parallel device, a random state that gives each replica numbers of its own."""
    return state if current.replicas is None else current.replicas.distinct(state)
