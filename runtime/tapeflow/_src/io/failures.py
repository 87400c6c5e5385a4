"""Turns the failures of filesystems into TensorFlow's exception classes."""

import errno
import re
from types import TracebackType

from tapeflow._src.base import errors
from tapeflow._src.base.errors import OpError, error

_BY_CLASS: dict[type[Exception], tuple[type[OpError], str]] = {
    FileNotFoundError: (errors.NotFoundError, "no such file or directory"),
    FileExistsError: (errors.AlreadyExistsError, "it exists already"),
    PermissionError: (errors.PermissionDeniedError, "permission denied"),
    IsADirectoryError: (errors.FailedPreconditionError, "it is a directory"),
    NotADirectoryError: (errors.FailedPreconditionError, "not a directory"),
    NotImplementedError: (errors.UnimplementedError, "this filesystem cannot do that"),
    ValueError: (errors.InvalidArgumentError, "invalid argument"),
}
_BY_ERRNO: dict[int | None, type[OpError]] = {
    **dict.fromkeys(
        (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE, errno.ENOMEM),
        errors.ResourceExhaustedError,
    ),
    **dict.fromkeys((errno.EINVAL, errno.ENAMETOOLONG), errors.InvalidArgumentError),
    **dict.fromkeys((errno.ENOTEMPTY, errno.ELOOP, errno.ESTALE), errors.FailedPreconditionError),
    errno.EROFS: errors.PermissionDeniedError,
}
_CREDENTIALS = re.compile(r"(?<=://)[^/\s]*@")
_QUERY = re.compile(r"(https?://[^?\s]*)\?\S*", re.IGNORECASE)


def without_secrets(text: str) -> str:
    """Addresses may carry a password or a signature."""
    return _QUERY.sub(r"\1", _CREDENTIALS.sub("", text))


def file_error(kind: type[OpError], path: str, reason: str) -> OpError:
    return error(kind, f"{without_secrets(path)}: {without_secrets(reason)}")


def is_in_use(failure: OpError) -> bool:
    """Whether Windows has refused to delete or replace a file, as somebody has it open."""
    return isinstance(failure.__cause__, OSError) and failure.__cause__.errno == errno.EBUSY


class translated:
    """A `with` block whose failures become OpErrors that name `path`.

    Clients raise classes of their own, so whatever is not known counts as "unavailable".
    """

    def __init__(self, path: str) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, _: object, failure: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if not isinstance(failure, Exception) or isinstance(failure, (OpError, MemoryError)):
            return
        known = (each for base, each in _BY_CLASS.items() if isinstance(failure, base))
        kind, reason = next(known, (errors.UnavailableError, type(failure).__name__))
        if isinstance(failure, OSError) and failure.errno is not None:
            kind, reason = _BY_ERRNO.get(failure.errno, kind), failure.strerror or reason
        elif str(failure):
            reason = f"{reason} ({failure})"
        raise file_error(kind, self._path, reason) from failure
