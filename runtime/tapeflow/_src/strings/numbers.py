"""Numbers as text, and text as numbers."""

import functools
import math
import re
from collections.abc import Callable

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, TensorLike
from tapeflow._src.base.dtypes import DType, as_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import require
from tapeflow._src.ragged.making import maybe_ragged
from tapeflow._src.ragged.operators import elementwise
from tapeflow._src.ragged.tensor import MaybeRagged
from tapeflow._src.strings.kernels import mapped, on_each, require_strings
from tapeflow._src.tracing.effects import formatted
from tapeflow._src.tracing.host import host_primitive
from tapeflow._src.values.arrays import Array

MAX_WIDTH = 1024
_HEXADECIMAL = re.compile(rb"\s*[-+]?0[xX]")


def parser_of(dtype: DType) -> Callable[[bytes], object]:
    """What reads a value of this dtype, or raises ValueError."""
    if dtype is dtypes.string:
        return bytes
    require(dtype.is_integer or dtype.is_floating, f"cannot read text as {dtype.name}")
    read = (
        functools.partial(_integer, range(dtype.min, dtype.max + 1)) if dtype.is_integer else _float
    )

    def parse(text: bytes) -> object:
        try:
            if b"_" not in text:  # Which only Python allows.
                return read(text)
        except (ValueError, OverflowError):
            pass
        raise ValueError(f"{text!r:.60} is not a valid {dtype.name}")

    return parse


def _integer(allowed: range, text: bytes) -> int:
    if (number := int(text)) not in allowed:
        raise OverflowError
    return number


def _float(text: bytes) -> float:
    return float.fromhex(text.decode()) if _HEXADECIMAL.match(text) else float(text)


def _to_number_rule(x: Value, *, dtype: DType) -> Kind:
    require_strings(x)
    require(
        isinstance(dtype, DType) and (dtype.is_integer or dtype.is_floating),
        "out_type must be of integers or floats",
    )
    return dtype, x.shape


@host_primitive("strings.to_number", _to_number_rule)
def _to_number(x: Array, *, dtype: DType) -> Array:
    return mapped(parser_of(dtype), x)


@export("strings.to_number")
def to_number(
    input: MaybeRagged, out_type: DTypeLike = dtypes.float32, name: str | None = None
) -> MaybeRagged:
    """The number that each string spells. White space around it is ignored."""
    return on_each(_to_number, input, dtype=as_dtype(out_type))


def _as_string_rule(x: Value, *, precision: int, style: str, width: int, fill: str) -> Kind:
    is_real = x.dtype.is_floating or x.dtype.is_complex
    require(is_real or (precision < 0 and style == "f"), f"{x.dtype.name} has no digits to choose")
    require(style in ("e", "f", "g"), "pass scientific or shortest, not both")
    require(
        fill in ("", " ", "+", "-", "0", "#"), "fill must be one of '', ' ', '+', '-', '0', '#'"
    )
    require(max(precision, width) <= MAX_WIDTH, f"precision and width are at most {MAX_WIDTH}")
    return dtypes.string, x.shape


@host_primitive("strings.as_string", _as_string_rule)
def _as_string(x: Array, *, precision: int, style: str, width: int, fill: str) -> Array:
    start = f"%{fill}{width if width > 0 else ''}"
    match x.dtype.kind:
        case "b":
            return mapped(lambda truth: b"true" if truth else b"false", x)
        case "O":
            return mapped(f"{start}s".encode().__mod__, x)
        case "i" | "u":
            return mapped(f"{start}d".__mod__, x)
    layout = f"{start}{f'.{precision}' if precision >= 0 else ''}{style}"

    def of_real(number: float) -> str:
        return (layout if math.isfinite(number) else layout.replace("%0", "%")) % number

    if x.dtype.kind == "c":
        return mapped(lambda z: f"({of_real(z.real)},{of_real(z.imag)})", x)
    return mapped(of_real, x)


@export("strings.as_string", "as_string")
def as_string(
    input: MaybeRagged,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> MaybeRagged:
    """Each element as C's printf writes it, with %f, or %e if scientific, or %g if shortest."""
    style = "e" * bool(scientific) + "g" * bool(shortest) or "f"
    write = functools.partial(_as_string, precision=precision, style=style, width=width, fill=fill)
    return elementwise(write, maybe_ragged(input))


def _format_rule(*values: Value, pieces: tuple[str, ...], summarize: int) -> Kind:
    require(len(pieces) == len(values) + 1, "there must be one placeholder for each input")
    return dtypes.string, ()


@host_primitive("strings.format", _format_rule)
def _format(*values: Array, pieces: tuple[str, ...], summarize: int) -> str:
    texts = [formatted(each, summarize) for each in values]
    return "".join(piece + text for piece, text in zip(pieces, [*texts, ""], strict=True))


@export("strings.format")
def format_(
    template: str,
    inputs: TensorLike,
    placeholder: str = "{}",
    summarize: int = 3,
    name: str | None = None,
) -> Tensor:
    """The template with a tensor, as `tf.print` shows it, in place of each placeholder."""
    values = list(inputs) if isinstance(inputs, (list, tuple)) else [inputs]
    if template.count(placeholder) != len(values):
        raise error(ValueError, f"the template must have {len(values)} of {placeholder!r}")
    return _format(*values, pieces=template.split(placeholder), summarize=summarize)
