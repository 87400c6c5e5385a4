"""Functions that give a learning rate."""

from collections.abc import Callable

from tapeflow._src.base.signatures import signature_of

_NAMES_OF_THE_STEP = ("step", "steps", "global_step", "iteration", "iterations")


def takes_step(schedule: Callable[..., object]) -> bool:
    """A parameter with a default keeps it, as in `lambda base=0.1: base`, unless it is the step."""
    first = next(iter(signature_of(schedule).parameters.values()), None)
    if first is None or first.kind in (first.KEYWORD_ONLY, first.VAR_KEYWORD):
        return False
    return first.default is first.empty or first.name in _NAMES_OF_THE_STEP
