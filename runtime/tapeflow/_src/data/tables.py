"""Batches of CSV files' columns, whose names and dtypes are found by reading a little."""

from __future__ import annotations

import itertools
import math
import os
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from typing import Any

from tapeflow._native import Tensor, texts_of, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.errors import error
from tapeflow._src.data.arguments import as_paths
from tapeflow._src.data.dataset import Dataset
from tapeflow._src.data.readers import CsvDataset
from tapeflow._src.data.stages.base import AUTOTUNE
from tapeflow._src.data.stages.files import next_row
from tapeflow._src.export import export
from tapeflow._src.graph.shapes.algebra import MisfitError
from tapeflow._src.io import gfile, tfrecords
from tapeflow._src.io.failures import translated, without_secrets
from tapeflow._src.io.fields import damage_in
from tapeflow._src.parsing import csv
from tapeflow._src.strings.numbers import parser_of

_NARROWEST_FIRST = (dtypes.int32, dtypes.int64, dtypes.float32, dtypes.float64, dtypes.string)


@export("data.experimental.make_csv_dataset")
def make_csv_dataset(
    file_pattern: Any,
    batch_size: int,
    column_names: Sequence[str] | None = None,
    column_defaults: Sequence[Any] | None = None,
    label_name: str | None = None,
    select_columns: Sequence[str | int] | None = None,
    field_delim: str = ",",
    use_quote_delim: bool = True,
    na_value: str = "",
    header: bool = True,
    num_epochs: int | None = None,
    shuffle: bool = True,
    shuffle_buffer_size: int = 10000,
    shuffle_seed: int | None = None,
    prefetch_buffer_size: int | None = None,
    num_parallel_reads: int | None = None,
    sloppy: bool = False,
    num_rows_for_inference: int | None = 100,
    compression_type: str | None = None,
    ignore_errors: bool = False,
    encoding: str = "utf-8",
) -> Dataset:
    """Batches, each a dict of columns by name, or with `label_name` a pair of that and the label.

    It repeats without end unless `num_epochs` is given. Without `column_defaults`, each column has
    the narrowest dtype that holds its first rows, and a missing value is 0 or "".
    """
    patterns = list(map(os.fsdecode, texts_of(as_paths(file_pattern))))
    if not (paths := sorted(gfile.glob(patterns))):
        raise error(ValueError, f"no files match {without_secrets(', '.join(patterns))}")
    sample = _Sample(
        paths, csv.dialect_of(1, field_delim, use_quote_delim, na_value, None), compression_type
    )
    if column_names is None and not header:
        raise error(ValueError, "give column_names, as the files have no header")
    names = sample.names(encoding) if column_names is None else list(column_names)
    if len(set(names)) < len(names):
        raise error(ValueError, f"the names of the columns must differ, unlike {names}")
    places = _places_of(names, select_columns)
    if column_defaults is None:
        column_defaults = sample.defaults(len(names), places, header, num_rows_for_inference)
    names = [names[place] for place in places]
    if len(column_defaults) != len(names) or label_name not in (None, *names):
        raise error(ValueError, f"column_defaults and label_name must fit the columns, {names}")

    def rows_in(path: Tensor) -> Dataset:
        dialect = field_delim, use_quote_delim, na_value, None if select_columns is None else places
        rows = CsvDataset(path, column_defaults, compression_type, None, header, *dialect)
        return rows.ignore_errors() if ignore_errors else rows

    def named(*columns: Tensor) -> Any:
        features = OrderedDict(zip(names, columns, strict=True))
        return features if label_name is None else (features, features.pop(label_name))

    files = Dataset.from_tensor_slices(as_paths(paths))
    files = files.shuffle(len(paths), shuffle_seed) if shuffle else files
    rows = files.interleave(rows_in, num_parallel_reads or 1, None, num_parallel_reads)
    rows = rows.shuffle(shuffle_buffer_size, shuffle_seed) if shuffle else rows
    batches = rows.repeat(num_epochs).batch(batch_size, drop_remainder=num_epochs is None)
    ahead = AUTOTUNE if prefetch_buffer_size is None else prefetch_buffer_size
    return batches.map(named).prefetch(ahead)


def _places_of(names: list[str], selected: Sequence[str | int] | None) -> list[int]:
    every = list(range(len(names)))
    places = every if selected is None else [names.index(x) if x in names else x for x in selected]
    if len(set(places)) < len(places) or not set(places) <= set(every):
        raise error(ValueError, f"select_columns must be among {names}, each once, not {selected}")
    return [place for place in every if place in places]


class _Sample:
    def __init__(self, paths: list[str], dialect: csv.Dialect, compression: str | None) -> None:
        self._paths, self._dialect = paths, dialect
        self._compression = tfrecords.compression_named(compression)

    def names(self, encoding: str) -> list[str]:
        first, *others = (next(self._rows(path), None) for path in self._paths)
        if first is None or any(each != first for each in others):
            raise error(ValueError, "each file must start with the same header")
        return [each.decode(encoding) for each in first]

    def defaults(self, width: int, places: list[int], header: bool, most: int | None) -> list[Any]:
        rows = (row for x in self._paths for row in itertools.islice(self._rows(x), header, None))
        levels: dict[int, int] = {}
        for row in itertools.islice(rows, most):
            if len(row) != width:
                raise error(ValueError, f"a row has {len(row)} fields, not {width}: {row!r:.200}")
            for place in places:
                if row[place] not in (b"", self._dialect.missing):
                    levels[place] = _level_of(row[place], levels.get(place, 0))
        found = (_NARROWEST_FIRST[levels.get(place, -1)] for place in places)
        return [to_tensor("" if dtype is dtypes.string else 0, dtype) for dtype in found]

    def _rows(self, path: str) -> Iterator[list[bytes]]:
        with tfrecords.opened(path, self._compression) as file:
            while True:
                with translated(path), damage_in(path):
                    row = next_row(file, self._dialect)
                if row is None:
                    return
                try:
                    fields = csv.fields_of(row, self._dialect)
                except (ValueError, MisfitError) as mistake:
                    raise error(ValueError, f"{without_secrets(path)}: {mistake}") from None
                if fields:
                    yield fields


def _level_of(text: bytes, least: int) -> int:
    for level, dtype in enumerate(_NARROWEST_FIRST[least:-1], least):
        try:
            value: Any = parser_of(dtype)(text)
        except ValueError:
            continue
        if not dtype.max < abs(value) < math.inf or dtype.is_integer:
            return level
    return len(_NARROWEST_FIRST) - 1
