"""Strings as code points, by Python's codecs."""

import codecs
import re
from collections.abc import Iterator

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.arguments import shape_of
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import require, with_rank
from tapeflow._src.ragged.making import maybe_ragged
from tapeflow._src.ragged.operators import map_flat_values
from tapeflow._src.ragged.tensor import MaybeRagged, RaggedTensor, assembled, with_ragged_rank
from tapeflow._src.strings.kernels import (
    packed,
    rows_of,
    unpacked,
    with_new_rows,
)
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array

_REPLACEMENT = 0xFFFD
_SURROGATES = range(0xD800, 0xE000)
_OUTPUT_ENCODINGS = ("UTF-8", "UTF-16-BE", "UTF-32-BE")
# Python has other codecs that are no character sets, or whose characters have no fixed bytes.
_CHARACTER_SET = re.compile(
    r"utf-(8|(16|32)(-[bl]e)?)|ascii|(iso8859|cp|mac|koi8|euc|gb|big5|shift|tis).*"
)
_MARK = "tapeflow.mark"


def _mark(mistake: UnicodeError) -> tuple[str, int]:
    """No valid text has a surrogate, so one can stand for bad bytes, and tell their number."""
    if not isinstance(mistake, UnicodeDecodeError):
        raise mistake
    return chr(_SURROGATES[mistake.end - mistake.start]), mistake.end


codecs.register_error(_MARK, _mark)


def _codec(encoding: str, text: bytes) -> tuple[str, int]:
    """The codec, and the length of a byte order mark that chose it."""
    name = codecs.lookup(encoding).name
    require(_CHARACTER_SET.fullmatch(name), f"the encoding {encoding!r} is not supported")
    if name not in ("utf-16", "utf-32"):
        return name, 0
    for ordered in (f"{name}-le", f"{name}-be"):
        if text.startswith(mark := "\ufeff".encode(ordered)):
            return ordered, len(mark)
    return f"{name}-be", 0


def _check_policy(errors: str, replacement: int) -> None:
    policies = ("strict", "replace", "ignore")
    require(errors in policies, f"errors must be one of {policies}, not {errors!r}")
    require(_is_valid(replacement), "replacement_char is no code point")


def _is_valid(point: int) -> bool:
    return 0 <= point <= 0x10FFFF and point not in _SURROGATES


def _points(
    text: bytes, encoding: str, errors: str, replacement: int, replaces_controls: bool
) -> Iterator[tuple[int, int]]:
    """Each code point, with its offset in the bytes."""
    (codec, skipped), offset = _codec(encoding, text), 0
    for character in text[skipped:].decode(codec, _MARK):
        point = ord(character)
        is_bad = point in _SURROGATES
        if is_bad and errors == "strict":
            require(False, f"{text!r:.60} is not valid {encoding}")
        if not (is_bad or (replaces_controls and point < 0x20)):
            yield point, offset
        elif errors != "ignore":
            yield replacement, offset
        size = point - _SURROGATES[0] if is_bad else len(character.encode(codec))
        offset = (offset or skipped) + size  # The mark counts as part of the first character.


def _decode_rule(x: Value, *, errors: str, replacement: int, **options: object) -> list[Kind]:
    _check_policy(errors, replacement)
    return rows_of(x, dtypes.int32, dtypes.int64)


@host_primitive("strings.decode", _decode_rule)
def _decode(
    x: Array, *, encoding: str, errors: str, replacement: int, replaces_controls: bool
) -> object:
    rows = (
        [*_points(text, encoding, errors, replacement, replaces_controls)] for text in x.tolist()
    )
    splits, pairs = packed(rows)
    return splits, [point for point, _ in pairs], [offset for _, offset in pairs]


def decoded(
    x: Tensor, encoding: str, errors: str, replacement: int, replaces_controls: bool
) -> list[Tensor]:
    """Of a vector: the row splits, the code points, and their offsets."""
    return _decode.many(
        x,
        encoding=encoding,
        errors=errors,
        replacement=replacement,
        replaces_controls=bool(replaces_controls),
    )


def _encode_rule(
    points: Value, splits: Value, *, encoding: str, errors: str, replacement: int
) -> Kind:
    _check_policy(errors, replacement)
    require(encoding in _OUTPUT_ENCODINGS, f"output_encoding must be one of {_OUTPUT_ENCODINGS}")
    require_dtype(points, dtypes.int32)
    require_dtype(splits, dtypes.int32, dtypes.int64)
    with_rank(points.shape, 1)
    (count,) = with_rank(splits.shape, 1)
    return dtypes.string, (count and count - 1,)


@host_primitive("strings.encode", _encode_rule)
def encoded(
    points: Array, splits: Array, *, encoding: str, errors: str, replacement: int
) -> object:
    def character(point: int) -> str:
        if _is_valid(point):
            return chr(point)
        require(errors != "strict", f"{point} is no code point")
        return "" if errors == "ignore" else chr(replacement)

    return ["".join(map(character, row)).encode(encoding) for row in unpacked(points, splits)]


@export("strings.unicode_encode")
def unicode_encode(
    input: MaybeRagged,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    name: str | None = None,
) -> MaybeRagged:
    """A string of each row of int32 code points, in "UTF-8", "UTF-16-BE" or "UTF-32-BE"."""
    x, options = maybe_ragged(input, dtypes.int32), (output_encoding, errors, replacement_char)
    if len(x.shape) < 2:
        if not len(x.shape):
            raise error(ValueError, "expected rows of code points, not a scalar")
        return unicode_encode(x[None], *options)[0]
    rows = with_ragged_rank(x, len(x.shape) - 1)
    if not isinstance(rows.values, RaggedTensor):
        policy = {"errors": errors, "replacement": replacement_char}
        return encoded(rows.values, rows.row_splits, encoding=output_encoding, **policy)
    result = rows.with_values(unicode_encode(rows.values, *options))
    return result if isinstance(x, RaggedTensor) else result.to_tensor()


@export("strings.unicode_decode_with_offsets")
def unicode_decode_with_offsets(
    input: MaybeRagged,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> tuple[MaybeRagged, MaybeRagged]:
    """A row of code points for each string, and a row of where each starts in its bytes."""
    offsets = []

    def decode(x: Tensor) -> RaggedTensor:
        splits, points, starts = decoded(
            x, input_encoding, errors, replacement_char, replace_control_characters
        )
        offsets.append(starts)
        return assembled(points, splits)

    rows = with_new_rows(decode, input)
    return rows, rows.with_flat_values(offsets[0]) if isinstance(rows, RaggedTensor) else offsets[0]


@export("strings.unicode_decode")
def unicode_decode(
    input: MaybeRagged,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> MaybeRagged:
    """A row of code points for each string. `errors` is "replace", "ignore" or "strict"."""
    policy = errors, replacement_char, replace_control_characters
    return unicode_decode_with_offsets(input, input_encoding, *policy)[0]


@export("strings.unicode_split_with_offsets")
def unicode_split_with_offsets(
    input: MaybeRagged,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    name: str | None = None,
) -> tuple[MaybeRagged, MaybeRagged]:
    """A row of its characters for each string, and a row of where each starts in its bytes."""
    options = input_encoding, errors, replacement_char
    points, offsets = unicode_decode_with_offsets(input, *options)
    return map_flat_values(lambda x: unicode_encode(x[:, None], *options), points), offsets


@export("strings.unicode_split")
def unicode_split(
    input: MaybeRagged,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    name: str | None = None,
) -> MaybeRagged:
    """A row of its characters for each string."""
    return unicode_split_with_offsets(input, input_encoding, errors, replacement_char)[0]


@export("strings.unicode_transcode")
def unicode_transcode(
    input: MaybeRagged,
    input_encoding: str,
    output_encoding: str,
    errors: str = "replace",
    replacement_char: int = _REPLACEMENT,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> MaybeRagged:
    """Each string in another encoding."""

    def transcode(x: Tensor) -> Tensor:
        policy = errors, replacement_char, replace_control_characters
        points = unicode_decode(p.reshape(x, (-1,)), input_encoding, *policy)
        return p.reshape(unicode_encode(points, output_encoding), shape_of(x))

    return map_flat_values(transcode, maybe_ragged(input, dtypes.string))
