"""Checked reading of JSON that may be damaged."""

import json
import math
from types import TracebackType
from typing import Any, TypeVar

from tapeflow._src.base.errors import DataLossError
from tapeflow._src.io.failures import file_error

_Kind = TypeVar("_Kind")
MAX_RANK = 64
MAX_ELEMENTS = 1 << 56


class Malformed(ValueError):
    """Stored data breaks its format."""


class damage_in:
    """A `with` block in which malformed data is a DataLossError that names the file."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, _: object, failure: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if isinstance(failure, Malformed):
            raise file_error(DataLossError, self._path, f"the file is damaged: {failure}") from None


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Malformed(otherwise)


def parse_object(text: bytes) -> dict[str, Any]:
    try:
        parsed = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as mistake:
        raise Malformed(f"its JSON cannot be read ({mistake})") from None
    return checked(parsed, dict, "its JSON")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    require(len(record) == len(pairs), "a key is repeated")
    return record


def checked(value: object, kind: type[_Kind], what: str) -> _Kind:
    """The type must be exactly `kind`, so that true is no integer."""
    if type(value) is not kind:
        raise Malformed(f"{what} should be of type {kind.__name__}, not {value!r:.40}")
    return value


def field(record: object, name: str, kind: type[_Kind]) -> _Kind:
    return checked(checked(record, dict, f"what holds {name!r}").get(name), kind, repr(name))


def optional(record: object, name: str, kind: type[_Kind]) -> _Kind | None:
    is_absent = checked(record, dict, f"what holds {name!r}").get(name) is None
    return None if is_absent else field(record, name, kind)


def items(record: object, name: str, kind: type[_Kind]) -> list[_Kind]:
    return [checked(item, kind, f"an item of {name!r}") for item in field(record, name, list)]


def index(value: object, count: int, what: str) -> int:
    number = checked(value, int, what)
    if not 0 <= number < count:
        raise Malformed(f"there is no {what} {number}")
    return number


def partial_shape(value: object) -> tuple[int | None, ...] | None:
    """A shape in which null stands for a size, or a rank, that is not known."""
    if value is None:
        return None
    dims = checked(value, list, "a shape")
    sizes = [checked(size, int, "a size") for size in dims if size is not None]
    is_valid = len(dims) <= MAX_RANK and min(sizes, default=0) >= 0
    if not is_valid or math.prod(filter(None, sizes)) > MAX_ELEMENTS:
        raise Malformed(f"no tensor can have the shape {dims!r:.80}")
    return tuple(dims)
