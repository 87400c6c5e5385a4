"""The options of a host primitive: the arguments that are fixed while tracing."""

import math
from typing import TypeAlias

import numpy as np

from tapeflow._src.base import dtypes
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import error
from tapeflow._src.io.fields import Malformed

Option: TypeAlias = "bool | int | float | str | bytes | DType | tuple[Option, ...] | None"

_MOST_NESTED = 8
_DTYPES = {dtype.name: dtype for dtype in dtypes.ALL}


def frozen(name: str, value: object) -> Option:
    """Lists become tuples, and NumPy's scalars Python's."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, (bool, int, float, str, bytes, DType)):
        return value
    if isinstance(value, (list, tuple)):
        return tuple(frozen(name, each) for each in value)
    raise error(TypeError, f"{name} must be a plain Python value, not a {type(value).__name__}")


def to_json(option: Option) -> object:
    if isinstance(option, tuple):
        return [to_json(each) for each in option]
    if isinstance(option, bytes):
        return {"bytes": option.hex()}
    if isinstance(option, DType):
        return {"dtype": option.name}
    if isinstance(option, float) and not math.isfinite(option):
        return {"float": repr(option)}
    return option


def from_json(data: object, depth: int = 0) -> Option:
    match data:
        case None | bool() | int() | float() | str():
            return data
        case list() if depth < _MOST_NESTED:
            return tuple(from_json(each, depth + 1) for each in data)
        case {"dtype": str(name)} if name in _DTYPES:
            return _DTYPES[name]
        case {"float": "inf" | "-inf" | "nan" as spelling}:
            return float(spelling)
        case {"bytes": str(digits)}:
            try:
                return bytes.fromhex(digits)
            except ValueError as mistake:
                raise Malformed("an option's bytes are not hexadecimal") from mistake
    raise Malformed(f"{data!r:.60} is not an option")
