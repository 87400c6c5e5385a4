"""The exception classes of tf.errors, and the wording that places an error in the user's code."""

import sys
from types import FrameType
from typing import Any, TypeVar

from tapeflow._src.export import export

_Error = TypeVar("_Error", bound=Exception)


@export("errors.OpError")
class OpError(Exception):
    """The base of the errors that running an op can raise."""

    _CODE = 2

    def __init__(self, node_def: Any, op: Any, message: str, error_code: int | None = None) -> None:
        super().__init__(node_def, op, message, error_code)

    @property
    def node_def(self) -> Any:
        """None, unless the error was made with one."""
        return self.args[0]

    @property
    def op(self) -> Any:
        """None, unless the error was made with one."""
        return self.args[1]

    @property
    def message(self) -> str:
        """What went wrong."""
        return str(self.args[2])

    @property
    def error_code(self) -> int:
        """TensorFlow's status code for this kind of error."""
        return self._CODE if self.args[3] is None else int(self.args[3])

    def __str__(self) -> str:
        return self.message


@export("errors.InvalidArgumentError")
class InvalidArgumentError(OpError):
    """An op was given a dtype, shape or value that it cannot take."""

    _CODE = 3


@export("errors.NotFoundError")
class NotFoundError(OpError):
    """Something that was asked for does not exist."""

    _CODE = 5


@export("errors.AlreadyExistsError")
class AlreadyExistsError(OpError):
    """Something that was to be made exists already."""

    _CODE = 6


@export("errors.PermissionDeniedError")
class PermissionDeniedError(OpError):
    """The caller may not do this."""

    _CODE = 7


@export("errors.ResourceExhaustedError")
class ResourceExhaustedError(OpError):
    """Memory or another resource ran out."""

    _CODE = 8


@export("errors.FailedPreconditionError")
class FailedPreconditionError(OpError):
    """The system is not in the state that the op needs."""

    _CODE = 9


@export("errors.OutOfRangeError")
class OutOfRangeError(OpError):
    """An op went past the end of its input."""

    _CODE = 11


@export("errors.UnimplementedError")
class UnimplementedError(OpError):
    """The op does not support these arguments."""

    _CODE = 12


@export("errors.UnavailableError")
class UnavailableError(OpError):
    """Something cannot be reached at present."""

    _CODE = 14


@export("errors.DataLossError")
class DataLossError(OpError):
    """Data is damaged beyond repair."""

    _CODE = 15


# In the order of the native ErrorKind enum.
_NATIVE_KINDS = (
    InvalidArgumentError,
    ResourceExhaustedError,
    UnimplementedError,
    ValueError,
    TypeError,
)


def error(kind: type[_Error], message: str) -> _Error:
    """An error whose message names the op that the user called, and the line that called it."""
    return _placed(kind, message, "")


def invalid(message: str) -> InvalidArgumentError:
    return error(InvalidArgumentError, message)


def from_native(kind: int, message: str, primitive: str, operands: str) -> Exception:
    detail = f"{message} (in {primitive} of {operands})" if primitive else message
    return _placed(_NATIVE_KINDS[kind], detail, primitive)


def _placed(kind: type[_Error], message: str, op: str) -> _Error:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith("tapeflow._src."):
        if frame.f_globals is not globals():
            op = frame.f_code.co_qualname.partition(".<locals>")[0]
        frame = frame.f_back
    text = f"{op.rstrip('_')}: {message}" if op and op[0].isalpha() else message
    if frame:
        text += f"\n  at {frame.f_code.co_filename}, line {frame.f_lineno}"
    return kind(None, None, text) if issubclass(kind, OpError) else kind(text)
