"""Functions that give a learning rate."""

import inspect
from collections.abc import Callable

_NAMES_OF_THE_STEP = ("step", "steps", "global_step", "iteration", "iterations")


def takes_step(schedule: Callable[..., object]) -> bool:
    """A parameter with a default keeps it, as in `lambda base=0.1: base`, unless it is the step."""
    first = next(iter(inspect.signature(schedule).parameters.values()), None)
    if first is None or first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
        return False
    return first.default is first.empty or first.name in _NAMES_OF_THE_STEP
