"""Finding the tensor or variable behind an object with `__tf_tensor__`."""

from typing import Any, NoReturn

from tapeflow._native import Operand, Tensor, proxy, to_tensor
from tapeflow._src.base.arguments import is_operand
from tapeflow._src.base.errors import error
from tapeflow._src.base.executors import Handle, executing_on
from tapeflow._src.values.trackable import is_variable_wrapper


class _ComputedError(Exception):
    """The wrapper does more than hand on what it holds."""


class _Read(Handle):
    def __init__(self, variable: Operand) -> None:
        self.variable = variable

    def fetch(self, use: str) -> NoReturn:
        raise _ComputedError


class _OnlyReads:
    """An executor under which the value of a variable tells which variable it is."""

    def read(self, variable: Operand) -> Tensor:
        return proxy(variable.dtype, variable.shape._dims, _Read(variable))

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise _ComputedError

    execute = convert = assign = update = call = _refuse


def _behind(wrapper: Any) -> Operand | None:
    try:
        with executing_on(_OnlyReads(), []):
            tensor = to_tensor(wrapper)
    except _ComputedError:
        return None
    return tensor._handle.variable if isinstance(tensor._handle, _Read) else tensor


def as_state(value: Any) -> Any:
    """The variable of a trackable wrapper, or None if it has none yet. Anything else as it is."""
    return _behind(value) if is_variable_wrapper(value) else value


def unwrapped(value: Any) -> Any:
    """What a wrapper holds, for uses where identity counts. Anything else is returned as it is."""
    if isinstance(value, Operand) or not is_operand(value):
        return value
    if (held := _behind(value)) is None:
        raise error(
            TypeError,
            f"a {type(value).__name__} gives a new tensor at each use, so no tape can follow it; "
            "pass the variables that it is computed from, or convert it once and use that tensor",
        )
    return held
