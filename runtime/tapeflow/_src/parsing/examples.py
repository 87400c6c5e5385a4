"""Serialized `tf.train.Example` messages as tensors."""

import math
from collections.abc import Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, ShapeLike, TensorLike
from tapeflow._src.base.dtypes import DType, as_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import require, same_size, with_rank
from tapeflow._src.io.fields import Malformed
from tapeflow._src.io.protobuf import Bytes, Message
from tapeflow._src.ops.creation import full
from tapeflow._src.ops.sizes import with_rank as as_rank
from tapeflow._src.ragged.tensor import RaggedTensor, assembled
from tapeflow._src.sparse.layout import default_for
from tapeflow._src.sparse.tensor import SparseTensor
from tapeflow._src.strings.kernels import packed, require_strings, unpacked
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array
from tapeflow._src.values.conversion import convert_to_tensor

# By the number of the field of a `Feature` that holds such a list.
_LISTS = {1: dtypes.string, 2: dtypes.float32, 3: dtypes.int64}


@export("io.FixedLenFeature")
class FixedLenFeature(NamedTuple):
    """A feature of one shape in every example. Without a default, each must have it."""

    shape: ShapeLike
    dtype: DTypeLike
    default_value: TensorLike | None = None


@export("io.FixedLenSequenceFeature")
class FixedLenSequenceFeature(NamedTuple):
    """Any number of items of one shape, padded with the default. It needs `allow_missing`."""

    shape: ShapeLike
    dtype: DTypeLike
    allow_missing: bool = False
    default_value: TensorLike | None = None


@export("io.VarLenFeature")
class VarLenFeature(NamedTuple):
    """Any number of values, as a sparse tensor."""

    dtype: DTypeLike


@export("io.RaggedFeature")
class RaggedFeature(NamedTuple):
    """Any number of values, as a ragged tensor. `partitions` must be empty."""

    dtype: DTypeLike
    value_key: str | None = None
    partitions: Sequence[Any] = ()
    row_splits_dtype: DTypeLike = dtypes.int32
    validate: bool = False


def _having(known: Set[int], data: Bytes) -> Message:
    """To pass over other fields would take a damaged feature for an absent one."""
    message = Message(data)
    if not known >= {*message}:
        raise Malformed("it has an unknown field")
    return message


def _features_in(record: bytes) -> dict[bytes, Bytes]:
    """Examples may be joined end to end, and then the last of a name wins."""
    parts = [_having({1}, each) for each in Message(record).parts(1)]
    entries = (_having({1, 2}, entry) for part in parts for entry in part.parts(1))
    return {bytes(entry.part(1)): entry.part(2) for entry in entries}


def _values_in(data: Bytes, key: bytes, dtype: DType) -> list[Any] | None:
    feature = _having(_LISTS.keys(), data)
    field = next(iter(feature), None)
    if field is None:
        return None
    if _LISTS[field] is not dtype:
        require(False, f"the feature {key!r} is {_LISTS[field].name}, not {dtype.name}")
    items = _having({1}, feature.part(field))
    if dtype is dtypes.string:
        return [*map(bytes, items.parts(1))]
    return list((items.integers(1) if dtype.is_integer else items.floats(1, "<f4")).tolist())


def _features_rule(records: Value, keys: Value, *, kinds: tuple[DType, ...]) -> list[Kind]:
    require_strings(records, keys)
    require(kinds and set(kinds) <= {*_LISTS.values()}, "features are string, float32 or int64")
    same_size(with_rank(keys.shape, 1)[0], len(kinds), "numbers of keys and dtypes")
    (count,) = with_rank(records.shape, 1)
    splits: Kind = dtypes.int64, (None if count is None else count + 1,)
    return [kind for dtype in kinds for kind in (splits, (dtype, (None,)), (dtypes.bool, (count,)))]


@host_primitive("parsing.features", _features_rule)
def _features(records: Array, keys: Array, *, kinds: tuple[DType, ...]) -> list[object]:
    """For each key: the row splits, the values, and which examples have it."""
    results: list[object] = []
    try:
        examples = [*map(_features_in, records.tolist())]
        for key, dtype in zip(keys.tolist(), kinds, strict=True):
            rows = [_values_in(each.get(key, b""), key, dtype) for each in examples]
            results += [*packed(row or () for row in rows), [row is not None for row in rows]]
    except Malformed as mistake:
        raise ValueError(f"a record is no tf.train.Example: {mistake}") from None
    return results


def _dense_rule(
    splits: Value,
    values: Value,
    present: Value,
    key: Value,
    default: Value,
    *,
    shape: tuple[int | None, ...],
) -> Kind:
    require_dtype(splits, dtypes.int64)
    require_dtype(default, values.dtype)
    require(None not in shape[1:], "only the first size of a feature may be unknown")
    require(
        all(type(size) is int and size >= 0 for size in shape if size is not None),
        "a size is negative",
    )
    return values.dtype, (*with_rank(present.shape, 1), *shape)


@host_primitive("parsing.dense", _dense_rule)
def _dense(
    splits: Array,
    values: Array,
    present: Array,
    key: Array,
    default: Array,
    *,
    shape: tuple[int | None, ...],
) -> Array:
    rows, name = unpacked(values, splits), f"the feature {key.item()!r}"
    size, fill = math.prod(n for n in shape if n is not None), default.ravel().tolist()
    if None in shape:
        require(len(fill) == 1, f"the padding of {name} must be one value")
        require(all(len(row) % size == 0 for row in rows), f"{name} must come in {size}s")
        width = max(map(len, rows), default=0)
        rows, shape = [row + fill * (width - len(row)) for row in rows], (width // size, *shape[1:])
    else:
        for number, is_there in enumerate(present.tolist()):
            if not (is_there or fill) and size:
                require(False, f"example {number} lacks {name}, which has no default")
            rows[number] = row = rows[number] if is_there else fill
            if len(row) != size:
                require(False, f"{name} of example {number} has {len(row)} values, not {size}")
    return np.array(rows, values.dtype).reshape(len(rows), *shape)


class Column(NamedTuple):
    """One feature of a batch of examples, or of the only one."""

    rows: RaggedTensor
    present: Tensor
    key: Tensor
    is_single: bool

    def dense(self, shape: ShapeLike, default: Tensor) -> Tensor:
        """An empty default makes it required."""
        parts = self.rows.row_splits, self.rows.values, self.present, self.key
        found = _dense(*parts, default, shape=TensorShape(shape).as_list())
        return found[0] if self.is_single else found

    def sparse(self) -> SparseTensor:
        x = self.rows.to_sparse()
        return SparseTensor(x.indices[:, 1:], x.values, x.dense_shape[1:]) if self.is_single else x


def columns_of(serialized: Tensor, keys: Tensor, kinds: Sequence[DType]) -> list[Column]:
    """`serialized` is a vector, or a scalar."""
    is_single = serialized.ndim == 0
    found = _features.many(
        serialized[None] if is_single else as_rank(serialized, 1), keys, kinds=kinds
    )
    triples = zip(found[::3], found[1::3], found[2::3], strict=True)
    return [
        Column(assembled(values, splits), present, keys[place], is_single)
        for place, (splits, values, present) in enumerate(triples)
    ]


def _shaped(column: Column, feature: object) -> Any:
    dtype = column.rows.dtype
    match feature:
        case VarLenFeature():
            return column.sparse()
        case RaggedFeature(partitions=[]):
            rows = column.rows.with_row_splits_dtype(feature.row_splits_dtype)
            return rows.values if column.is_single else rows
        case FixedLenFeature(default_value=None):
            return column.dense(_known(feature.shape), full((0,), 0, dtype))
        case FixedLenFeature(default_value=default) if default is not None:
            shape = _known(feature.shape)
            return column.dense(shape, p.reshape(convert_to_tensor(default, dtype), shape))
        case FixedLenSequenceFeature(allow_missing=True, default_value=padding):
            return column.dense(
                [None, *_known(feature.shape)], default_for(column.rows.values, padding)
            )
    raise error(ValueError, f"{feature} needs allow_missing=True, or no partitions")


def _known(shape: ShapeLike) -> tuple[int, ...]:
    sizes = TensorShape(shape)
    sizes.assert_is_fully_defined()
    return tuple(sizes.as_list())


@export("io.parse_example")
def parse_example(
    serialized: TensorLike,
    features: Mapping[str, Any],
    example_names: TensorLike | None = None,
    name: str | None = None,
) -> dict[str, Any]:
    """The named features of a vector of serialized `tf.train.Example` messages."""
    kinds = (FixedLenFeature, FixedLenSequenceFeature, VarLenFeature, RaggedFeature)
    if not features or not all(isinstance(each, kinds) for each in features.values()):
        raise error(ValueError, "features must map names to tf.io.FixedLenFeature or the like")
    keys = [
        (isinstance(each, RaggedFeature) and each.value_key) or key
        for key, each in features.items()
    ]
    records = to_tensor(serialized, dtypes.string)
    kinds_of_values = [as_dtype(each.dtype) for each in features.values()]
    columns = columns_of(records, to_tensor(keys, dtypes.string), kinds_of_values)
    return dict(zip(features, map(_shaped, columns, features.values()), strict=True))


@export("io.parse_single_example")
def parse_single_example(
    serialized: TensorLike,
    features: Mapping[str, Any],
    example_names: TensorLike | None = None,
    name: str | None = None,
) -> dict[str, Any]:
    """`parse_example` of one message, whose features then have no batch dimension."""
    record = as_rank(to_tensor(serialized, dtypes.string), 0)
    record.shape.assert_has_rank(0)
    return parse_example(record, features)
