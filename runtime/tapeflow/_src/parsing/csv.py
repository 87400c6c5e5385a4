"""Lines of CSV as a tensor for each column."""

import functools
import re
from collections.abc import Sequence

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.errors import error
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import MisfitError, product, require
from tapeflow._src.strings.kernels import Text, as_bytes, require_strings
from tapeflow._src.strings.numbers import parser_of
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array

_DTYPES = (dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64, dtypes.string)


@functools.lru_cache(8)
def _field_pattern(delimiter: bytes) -> re.Pattern[bytes]:
    """Python's `csv` takes stray quotes for text, where TensorFlow refuses them."""
    end = re.escape(delimiter)
    return re.compile(rb'(?:"((?:[^"]|"")*+)"|([^"\r\n%s]*+))(?:(%s)|\Z)' % (end, end))


def _fields(record: bytes, delimiter: bytes, has_quotes: bool) -> list[bytes]:
    record = record.strip(b"\r\n")
    if not has_quotes or b'"' not in record:
        require(b"\n" not in record and b"\r" not in record, "a line break must be quoted")
        return record.split(delimiter) if record else []
    fields, at = [], 0
    while match := _field_pattern(delimiter).match(record, at):
        quoted, plain, goes_on = match.groups()
        fields.append(plain if quoted is None else quoted.replace(b'""', b'"'))
        if not goes_on:
            return fields
        at = match.end()
    raise ValueError(f"field {len(fields)} must be wholly in quotes, with each quote in it doubled")


def _rule(
    records: Value, *defaults: Value, delimiter: bytes, columns: tuple[int, ...], **options: object
) -> list[Kind]:
    require_strings(records)
    require(defaults, "there must be at least one column")
    require(isinstance(delimiter, bytes) and len(delimiter) == 1, "field_delim must be one byte")
    require(len(columns) in (0, len(defaults)), "there must be a default for each selected column")
    for each in defaults:
        require_dtype(each, *_DTYPES)
        require((product(each.shape or ()) or 0) <= 1, "a default has one value, or none")
    return [(each.dtype, records.shape) for each in defaults]


@host_primitive("parsing.csv", _rule)
def _decode(
    records: Array,
    *defaults: Array,
    delimiter: bytes,
    columns: tuple[int, ...],
    has_quotes: bool,
    missing: bytes,
) -> object:
    parsers = [
        parser_of(dtypes.string if x.dtype == object else dtypes.as_dtype(x.dtype))
        for x in defaults
    ]
    table = np.empty((len(defaults), records.size), object)
    for number, record in enumerate(records.ravel().tolist()):
        try:
            fields = _fields(record, delimiter, has_quotes)
            chosen = [fields[at] for at in columns if 0 <= at < len(fields)] if columns else fields
            require(
                len(chosen) == len(defaults), f"expected {len(defaults)} fields, not {len(chosen)}"
            )
            for place, text in enumerate(chosen):
                is_given = text and text != missing
                if not (is_given or defaults[place].size):
                    raise ValueError(f"field {place} is missing, and has no default")
                table[place, number] = parsers[place](text) if is_given else defaults[place].item()
        except (ValueError, MisfitError) as mistake:
            raise MisfitError(f"in record {number}, {mistake}") from None
    found = [column.reshape(records.shape) for column in table]
    return found if len(found) > 1 else found[0]


@export("io.decode_csv")
def decode_csv(
    records: TensorLike,
    record_defaults: Sequence[TensorLike],
    field_delim: Text = ",",
    use_quote_delim: bool = True,
    na_value: Text = "",
    select_cols: Sequence[int] | None = None,
    name: str | None = None,
) -> list[Tensor]:
    """A tensor for each column, of the shape of `records` and the dtype of the column's default.

    A field that is empty or `na_value` takes the default. An empty default makes it required.
    """
    columns = [] if select_cols is None else list(select_cols)
    if (
        columns != sorted(set(columns))
        or min(columns, default=0) < 0
        or len(columns) not in (0, len(record_defaults))
    ):
        raise error(ValueError, "select_cols must ascend from 0 or more, with one for each default")
    return _decode.many(
        to_tensor(records, dtypes.string),
        *record_defaults,
        delimiter=as_bytes(field_delim),
        columns=columns,
        has_quotes=bool(use_quote_delim),
        missing=as_bytes(na_value),
    )
