"""Lines of CSV as a tensor for each column."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.arguments import as_int
from tapeflow._src.base.errors import error, invalid
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import MisfitError, product, require
from tapeflow._src.strings.kernels import Text, as_bytes, require_strings
from tapeflow._src.strings.numbers import parser_of
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array

DTYPES = (dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64, dtypes.string)


class Dialect(NamedTuple):
    delimiter: bytes
    columns: tuple[int, ...]  # Those to take, or none for all.
    has_quotes: bool
    missing: bytes


def dialect_of(
    count: int, delimiter: Text, has_quotes: bool, missing: Text, selected: Sequence[int] | None
) -> Dialect:
    columns = [] if selected is None else list(map(as_int, selected))
    is_ascending = columns == sorted(set(columns)) and min(columns, default=0) >= 0
    if not is_ascending or len(columns) not in (0, count):
        raise error(ValueError, "select_cols must ascend from 0 or more, with one for each default")
    if len(as_bytes(delimiter)) != 1:
        raise invalid("field_delim must be one byte")
    return Dialect(as_bytes(delimiter), tuple(columns), bool(has_quotes), as_bytes(missing))


@functools.lru_cache(8)
def _field_pattern(delimiter: bytes) -> re.Pattern[bytes]:
    """Python's `csv` takes stray quotes for text, where TensorFlow refuses them."""
    end = re.escape(delimiter)
    return re.compile(rb'(?:"((?:[^"]|"")*+)"|([^"\r\n%s]*+))(?:(%s)|\Z)' % (end, end))


def fields_of(record: bytes, dialect: Dialect) -> list[bytes]:
    record, delimiter = record.strip(b"\r\n"), dialect.delimiter
    if not dialect.has_quotes or b'"' not in record:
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


def parser_for(
    defaults: Sequence[Array], dialect: Dialect
) -> Callable[[list[bytes]], list[object]]:
    """What gives the values of a record's fields, or raises ValueError or MisfitError."""
    _, columns, _, missing = dialect
    parsers = [
        parser_of(dtypes.string if x.dtype == object else dtypes.as_dtype(x.dtype))
        for x in defaults
    ]

    def parse(fields: list[bytes]) -> list[object]:
        chosen = [fields[at] for at in columns if 0 <= at < len(fields)] if columns else fields
        require(len(chosen) == len(defaults), f"expected {len(defaults)} fields, not {len(chosen)}")
        values = []
        for place, text in enumerate(chosen):
            is_given = text and text != missing
            if not (is_given or defaults[place].size):
                raise ValueError(f"field {place} is missing, and has no default")
            values.append(parsers[place](text) if is_given else defaults[place].item())
        return values

    return parse


def _rule(
    records: Value, *defaults: Value, delimiter: bytes, columns: tuple[int, ...], **options: object
) -> list[Kind]:
    require_strings(records)
    require(defaults, "there must be at least one column")
    require(isinstance(delimiter, bytes) and len(delimiter) == 1, "field_delim must be one byte")
    require(len(columns) in (0, len(defaults)), "there must be a default for each selected column")
    for each in defaults:
        require_dtype(each, *DTYPES)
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
    dialect = Dialect(delimiter, columns, has_quotes, missing)
    parse, table = parser_for(defaults, dialect), np.empty((len(defaults), records.size), object)
    for number, record in enumerate(records.ravel().tolist()):
        try:
            table[:, number] = parse(fields_of(record, dialect))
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
    dialect = dialect_of(len(record_defaults), field_delim, use_quote_delim, na_value, select_cols)
    return _decode.many(to_tensor(records, dtypes.string), *record_defaults, **dialect._asdict())
