"""Strings."""

from collections.abc import Sequence

from tapeflow._native import Tensor
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.primitives import p
from tapeflow._src.ops.sizes import with_rank
from tapeflow._src.sparse.tensor import parts_of
from tapeflow._src.strings import (
    editing,
    hashing,
    joining,
    numbers,
    patterns,
    scripts,
    splitting,
    unicode,
)
from tapeflow._src.strings.kernels import Text, as_bytes
from tapeflow._src.tensorflow_formats.table import implements, row
from tapeflow._src.values.conversion import cast_tensor

_ERRORS = "errors='replace', replacement_char=65533, replace_control_characters=False"

row("StringLower(input; encoding='') -> output", editing.lower)
row("StringUpper(input; encoding='') -> output", editing.upper)
row("UnicodeScript(input) -> output", scripts.unicode_script)
row("StringStrip(input) -> output", editing.strip)
row("StringLength(input; unit='BYTE') -> output", editing.length)
row("Substr(input, pos:T, len:T; unit='BYTE') -> output", editing.substr)
row("RegexFullMatch(input, pattern) -> output", patterns.regex_full_match)
row("StaticRegexFullMatch(input; pattern) -> output", patterns.regex_full_match)
row("RegexReplace(input, pattern, rewrite; replace_global=True) -> output", patterns.regex_replace)
row(
    "StaticRegexReplace(input; pattern, rewrite, replace_global=True) -> output",
    patterns.regex_replace,
)
row("StringJoin(inputs*; separator='') -> output", joining.join)
row(
    "ReduceJoin(inputs, reduction_indices; keep_dims=False, separator='') -> output",
    joining.reduce_join,
)
row(
    "UnsortedSegmentJoin(inputs, segment_ids, num_segments; separator='') -> output",
    joining.unsorted_segment_join,
)
row("StringToNumber(string_tensor; out_type=float32) -> output", numbers.to_number)
row(
    "AsString(input; precision=-1, scientific=False, shortest=False, width=-1, fill='') -> output",
    numbers.as_string,
)
row(
    "StringFormat(inputs*; template='%s', placeholder='%s', summarize=3) -> output",
    lambda inputs, template, *options: numbers.format_(template, inputs, *options),
)
row("StringToHashBucket(string_tensor; num_buckets) -> output", hashing.to_hash_bucket)
row("StringToHashBucketFast(input; num_buckets) -> output", hashing.to_hash_bucket_fast)
row("StringToHashBucketStrong(input; num_buckets, key) -> output", hashing.to_hash_bucket_strong)
row(
    f"UnicodeTranscode(input; input_encoding, output_encoding, {_ERRORS}) -> output",
    unicode.unicode_transcode,
)


@implements("StringSplit(input, delimiter; skip_empty=True) -> indices, values, shape")
def _split_at_any(x: Tensor, delimiters: Tensor, skips_empty: bool) -> tuple[Tensor, ...]:
    return parts_of(splitting.split_at_any(x, delimiters, skips_empty).to_sparse())


@implements("StringSplitV2(input, sep; maxsplit=-1) -> indices, values, shape")
def _split(x: Tensor, separator: Tensor, most: int) -> tuple[Tensor, ...]:
    return parts_of(splitting.split(with_rank(x, 1), separator, most).to_sparse())


@implements(
    "StringNGrams(data, data_splits; separator, ngram_widths, left_pad, right_pad, pad_width,"
    " preserve_short_sequences) -> ngrams, ngrams_splits"
)
def _ngrams(
    tokens: Tensor,
    splits: Tensor,
    separator: Text,
    widths: Sequence[int],
    left: Text,
    right: Text,
    padding: int,
    keeps_short: bool,
) -> list[Tensor]:
    return splitting.ngrams_of_rows.many(
        tokens,
        splits,
        separator=as_bytes(separator),
        widths=widths,
        pads=(as_bytes(left), as_bytes(right)),
        padding=padding,
        keeps_short=keeps_short,
    )[::-1]


@implements(
    f"UnicodeDecodeWithOffsets(input; input_encoding, {_ERRORS}, Tsplits=int64)"
    " -> row_splits, char_values, char_to_byte_starts"
)
def _decode(
    x: Tensor, encoding: str, errors: str, replacement: int, replaces_controls: bool, dtype: DType
) -> list[Tensor]:
    splits, *rest = unicode.decoded(
        p.reshape(x, (-1,)), encoding, errors, replacement, replaces_controls
    )
    return [cast_tensor(splits, dtype), *rest]


row(
    f"UnicodeDecode(input; input_encoding, {_ERRORS}, Tsplits=int64) -> row_splits, char_values",
    lambda *arguments: _decode(*arguments)[:2],
)


@implements(
    "UnicodeEncode(input_values, input_splits; output_encoding, errors='replace',"
    " replacement_char=65533) -> output"
)
def _encode(points: Tensor, splits: Tensor, encoding: str, errors: str, replacement: int) -> Tensor:
    return unicode.encoded(
        points, splits, encoding=encoding, errors=errors, replacement=replacement
    )
