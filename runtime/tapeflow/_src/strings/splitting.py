"""Cutting strings into rows of tokens, and rows of tokens into n-grams."""

import re
from collections.abc import Sequence

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import as_ints
from tapeflow._src.base.errors import error
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import require, with_rank
from tapeflow._src.ragged.making import maybe_ragged
from tapeflow._src.ragged.tensor import (
    MaybeRagged,
    RaggedTensor,
    assembled,
    with_ragged_rank,
)
from tapeflow._src.strings.kernels import (
    Text,
    as_bytes,
    packed,
    require_strings,
    rows_of,
    unpacked,
    with_new_rows,
)
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array

MAX_NGRAM_WIDTH = 1024


def _split_rule(x: Value, separator: Value, **options: object) -> list[Kind]:
    require_strings(separator)
    with_rank(separator.shape, 0)
    return rows_of(x, dtypes.string)


@host_primitive("strings.split", _split_rule)
def _split(x: Array, separator: Array, *, most: int) -> object:
    if most == 0:
        return packed([text] for text in x.tolist())
    gap, most = separator.item() or None, max(most, -1)
    rows = [text.split(gap, most) for text in x.tolist()]
    # After its last cut TensorFlow keeps the rest, though that be empty.
    return packed([*row, b""] if gap is None and len(row) == most else row for row in rows)


@host_primitive("strings.split_at_any", _split_rule)
def _split_at_any(x: Array, delimiters: Array, *, skips_empty: bool) -> object:
    if not delimiters.item():
        return packed([text[at : at + 1] for at in range(len(text))] for text in x.tolist())
    cut = re.compile(b"[%s]" % re.escape(delimiters.item())).split
    rows = (cut(text) if text else [] for text in x.tolist())
    return packed([*filter(None, row)] if skips_empty else row for row in rows)


def split_at_any(x: Tensor, delimiters: TensorLike, skips_empty: bool) -> RaggedTensor:
    """At each of these bytes, or between all bytes if there are none."""
    splits, tokens = _split_at_any.many(x, delimiters, skips_empty=skips_empty)
    return assembled(tokens, splits)


@export("strings.split")
def split(
    input: MaybeRagged, sep: TensorLike | None = None, maxsplit: int = -1, name: str | None = None
) -> MaybeRagged:
    """A row of tokens for each string, cut at `sep` or else at runs of ASCII white space."""

    def split_vector(x: Tensor) -> RaggedTensor:
        splits, tokens = _split.many(x, b"" if sep is None else sep, most=maxsplit)
        return assembled(tokens, splits)

    return with_new_rows(split_vector, input)


@export("strings.bytes_split")
def bytes_split(input: MaybeRagged, name: str | None = None) -> MaybeRagged:
    """A row of its bytes for each string."""
    return with_new_rows(lambda x: split_at_any(x, b"", False), input)


def _ngrams_rule(
    tokens: Value, splits: Value, *, widths: tuple[int, ...], padding: int, **options: object
) -> list[Kind]:
    require_strings(tokens)
    require_dtype(splits, dtypes.int32, dtypes.int64)
    with_rank(tokens.shape, 1)
    are_valid = all(0 < width <= MAX_NGRAM_WIDTH for width in widths) and padding <= MAX_NGRAM_WIDTH
    require(are_valid, f"the widths must be from 1 to {MAX_NGRAM_WIDTH}")
    return [(splits.dtype, with_rank(splits.shape, 1)), (dtypes.string, (None,))]


@host_primitive("strings.ngrams", _ngrams_rule)
def ngrams_of_rows(
    tokens: Array,
    splits: Array,
    *,
    separator: bytes,
    widths: tuple[int, ...],
    pads: tuple[bytes, bytes],
    padding: int,
    keeps_short: bool,
) -> object:
    def padded(row: list[bytes], count: int) -> list[bytes]:
        return [pads[0]] * count + row + [pads[1]] * count

    def of_row(row: list[bytes]) -> list[bytes]:
        found = []
        for width in widths:
            items = padded(row, width - 1 if padding < 0 else min(padding, width - 1))
            starts = range(len(items) - width + 1)
            found += [bytes.join(separator, items[at : at + width]) for at in starts]
        is_short = keeps_short and row and not found
        return [bytes.join(separator, padded(row, padding))] if is_short else found

    rows = unpacked(tokens, splits)
    return packed(map(of_row, rows) if tokens.size else rows)


@export("strings.ngrams")
def ngrams(
    data: MaybeRagged,
    ngram_width: int | Sequence[int],
    separator: Text = " ",
    pad_values: Text | Sequence[Text] | None = None,
    padding_width: int | None = None,
    preserve_short_sequences: bool = False,
    name: str | None = None,
) -> MaybeRagged:
    """Each run of so many tokens along the last axis, joined.

    `pad_values` go before and after each row, `padding_width` times or one less than the width.
    A row that is too short gives nothing, or itself if `preserve_short_sequences`.
    """
    widths, x = as_ints(ngram_width), maybe_ragged(data, dtypes.string)  # type: ignore[arg-type]
    if min(widths, default=1) < 1 or (
        padding_width is not None and (padding_width < 1 or pad_values is None)
    ):
        raise error(ValueError, "the widths must be positive, and padding_width needs pad_values")
    pads = [pad_values or b""] * 2 if isinstance(pad_values, Text | None) else pad_values
    options = {
        "separator": as_bytes(separator),
        "widths": widths,
        "pads": [*map(as_bytes, pads)],
        "padding": 0 if pad_values is None else padding_width or -1,
        "keeps_short": bool(preserve_short_sequences),
    }

    def along_last(rows: RaggedTensor) -> RaggedTensor:
        if isinstance(rows.values, RaggedTensor):
            return rows.with_values(along_last(rows.values))
        splits, found = ngrams_of_rows.many(rows.values, rows.row_splits, **options)
        return assembled(found, splits)

    if len(x.shape) == 1:
        return along_last(RaggedTensor.from_tensor(x[None])).values
    result = along_last(with_ragged_rank(x, len(x.shape) - 1))
    return result if isinstance(x, RaggedTensor) else result.to_tensor()
