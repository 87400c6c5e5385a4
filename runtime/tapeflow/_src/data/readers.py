"""The datasets of files' records."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntLike
from tapeflow._src.base.arguments import as_int
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.data.arguments import as_paths
from tapeflow._src.data.dataset import Dataset
from tapeflow._src.data.stages import files
from tapeflow._src.data.stages.base import Stage
from tapeflow._src.data.staging import made
from tapeflow._src.data.structure import Structure
from tapeflow._src.export import export
from tapeflow._src.parsing import csv
from tapeflow._src.strings.kernels import Text
from tapeflow._src.tracing.symbols import get_static_value
from tapeflow._src.values.tensor_spec import TensorSpec

_TEXT = Structure(TensorSpec((), dtypes.string))


def _stage_of(
    filenames: Any,
    compression: Any,
    parallelism: IntLike | None,
    structure: Structure,
    make: Callable[..., Stage],
    *settings: Any,
) -> Any:
    """Local files are quick enough that only what is done with their records gets threads."""
    is_remote = False
    if not isinstance(filenames, Dataset):
        paths = p.reshape(as_paths(filenames), (-1,))
        known = get_static_value(paths)
        is_remote = known is not None and any(b"://" in each for each in known)
        filenames = Dataset.from_tensor_slices(paths)
    spec = filenames.element_spec
    if not isinstance(spec, TensorSpec) or not spec.is_compatible_with(_TEXT.spec):
        raise error(TypeError, f"the names of files must be scalar strings, not {spec}")

    def records_in(names: Dataset) -> Dataset:
        given = to_tensor(compression if compression is not None else ""), is_remote, *settings
        return Dataset(structure, made(make, names._stage, *given))

    if parallelism is None:
        return records_in(filenames)._stage
    return filenames.interleave(
        lambda name: records_in(Dataset.from_tensors(name)), parallelism, None, parallelism
    )._stage


@export("data.TextLineDataset")
class TextLineDataset(Dataset):
    """The lines of files, without their LF or CRLF."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: IntLike | None = None,
        num_parallel_reads: IntLike | None = None,
        name: str | None = None,
    ) -> None:
        """`filenames` is a path, several, or a dataset of them. Compression is "ZLIB" or "GZIP".

        With `num_parallel_reads`, so many files give a line in turn. `buffer_size` changes nothing.
        """
        stage = _stage_of(filenames, compression_type, num_parallel_reads, _TEXT, files.Lines)
        super().__init__(_TEXT, stage)


@export("data.TFRecordDataset")
class TFRecordDataset(Dataset):
    """The records of TFRecord files. A wrong checksum raises DataLossError."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: IntLike | None = None,
        num_parallel_reads: IntLike | None = None,
        name: str | None = None,
    ) -> None:
        """The arguments are those of TextLineDataset."""
        stage = _stage_of(filenames, compression_type, num_parallel_reads, _TEXT, files.Records)
        super().__init__(_TEXT, stage)


@export("data.FixedLengthRecordDataset")
class FixedLengthRecordDataset(Dataset):
    """Records of one length, between each file's header and its footer."""

    def __init__(
        self,
        filenames: Any,
        record_bytes: IntLike,
        header_bytes: IntLike | None = None,
        footer_bytes: IntLike | None = None,
        buffer_size: IntLike | None = None,
        compression_type: Any = None,
        num_parallel_reads: IntLike | None = None,
        name: str | None = None,
    ) -> None:
        """The other arguments are those of TextLineDataset."""
        sizes = [0 if each is None else each for each in (record_bytes, header_bytes, footer_bytes)]
        given = filenames, compression_type, num_parallel_reads
        super().__init__(_TEXT, _stage_of(*given, _TEXT, files.FixedRecords, sizes))


@export("data.experimental.CsvDataset")
class CsvDataset(Dataset):
    """The rows of CSV files, each as a tuple of scalars."""

    def __init__(
        self,
        filenames: Any,
        record_defaults: Sequence[Any],
        compression_type: Any = None,
        buffer_size: IntLike | None = None,
        header: bool = False,
        field_delim: Text = ",",
        use_quote_delim: bool = True,
        na_value: Text = "",
        select_cols: Sequence[int] | None = None,
        exclude_cols: Sequence[int] | None = None,
    ) -> None:
        """As for tf.io.decode_csv, but a dtype in place of a default makes a column required."""
        defaults = [_as_default(each) for each in record_defaults]
        if exclude_cols is not None:
            if select_cols is not None:
                raise error(ValueError, "give select_cols or exclude_cols, not both")
            excluded = set(map(as_int, exclude_cols))
            select_cols = [i for i in range(len(defaults) + len(excluded)) if i not in excluded]
        dialect = csv.dialect_of(len(defaults), field_delim, use_quote_delim, na_value, select_cols)
        structure = Structure(tuple(TensorSpec((), each.dtype) for each in defaults))
        settings = files.Table, defaults, dialect, header
        super().__init__(
            structure, _stage_of(filenames, compression_type, None, structure, *settings)
        )


def _as_default(value: Any) -> Tensor:
    x = to_tensor([], value) if isinstance(value, dtypes.DType) else to_tensor(value)
    if x.dtype not in csv.DTYPES or (x.shape.num_elements() or 0) > 1:
        raise error(ValueError, f"a default is one number or string, or none, not {value!r:.60}")
    return x
