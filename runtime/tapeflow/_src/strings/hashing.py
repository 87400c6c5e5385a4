"""Hash buckets and feature crosses, which must be TensorFlow's to the bit."""

import functools
import itertools
import struct
from collections.abc import Callable, Sequence
from typing import Any

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import require, same_size, with_rank
from tapeflow._src.ragged.making import maybe_ragged
from tapeflow._src.ragged.tensor import MaybeRagged, RaggedTensor, as_rows, assembled
from tapeflow._src.sparse.layout import longs, reorder
from tapeflow._src.sparse.tensor import SparseTensor
from tapeflow._src.strings.kernels import (
    Text,
    as_bytes,
    each_gives,
    library,
    mapped,
    on_each,
    packed,
    unpacked,
)
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array

DEFAULT_KEY = 0xDECAFCAFFE
_ALL_BITS = 2**64 - 1
_MULTIPLIER = 0xC6A4A7935BD1E995


def _mixed(word: int) -> int:
    word &= _ALL_BITS
    return word ^ word >> 47


def _murmur(text: bytes) -> int:
    """MurmurHash64A, which no well-kept library has."""
    state, whole = DEFAULT_KEY ^ len(text) * _MULTIPLIER, len(text) // 8
    for word in struct.unpack_from(f"<{whole}Q", text):
        state = (state ^ _mixed(word * _MULTIPLIER) * _MULTIPLIER) * _MULTIPLIER & _ALL_BITS
    if rest := text[8 * whole :]:
        state = (state ^ int.from_bytes(rest, "little")) * _MULTIPLIER
    return _mixed(_mixed(state) * _MULTIPLIER)


def _chained(state: int, word: int) -> int:
    """TensorFlow's FingerprintCat64."""
    state = (state ^ _MULTIPLIER ^ _mixed(word * _MULTIPLIER) * _MULTIPLIER) * _MULTIPLIER
    return _mixed(_mixed(state) * _MULTIPLIER)


def _hash_function(method: str, key: Sequence[int]) -> Callable[[bytes], int]:
    if method == "murmur":
        return _murmur
    if method == "farm":
        fingerprint: Callable[[bytes], int] = library("farmhash").Fingerprint64
        return fingerprint
    require(method == "sip" and len(key) == 2, "the key must be two integers")
    secret = struct.pack("<2Q", *(each & _ALL_BITS for each in key))
    siphash = library("siphash24").siphash24
    return lambda text: int.from_bytes(siphash(text, key=secret).digest(), "little")


@host_primitive("strings.bucket", each_gives(dtypes.int64))
def _bucket(x: Array, *, count: int, method: str, key: tuple[int, ...] = ()) -> Array:
    require(count > 0, "num_buckets must be positive")
    hashed = _hash_function(method, key)
    return mapped(lambda text: hashed(text) % count, x)


@export("strings.to_hash_bucket_fast")
def to_hash_bucket_fast(
    input: MaybeRagged, num_buckets: int, name: str | None = None
) -> MaybeRagged:
    """FarmHash's Fingerprint64 of each string, modulo `num_buckets`."""
    return on_each(_bucket, input, count=num_buckets, method="farm")


@export("strings.to_hash_bucket_strong")
def to_hash_bucket_strong(
    input: MaybeRagged, num_buckets: int, key: Sequence[int], name: str | None = None
) -> MaybeRagged:
    """SipHash of each string with a key of two integers, modulo `num_buckets`."""
    return on_each(_bucket, input, count=num_buckets, method="sip", key=key)


@export("strings.to_hash_bucket")
def to_hash_bucket(input: MaybeRagged, num_buckets: int, name: str | None = None) -> MaybeRagged:
    """TensorFlow's oldest hash of each string, modulo `num_buckets`."""
    return on_each(_bucket, input, count=num_buckets, method="murmur")


def _cross_rule(*parts: Value, **options: object) -> list[Kind]:
    """The parts are the values and the splits of each column. Only hashes have a count."""
    require(parts and len(parts) % 2 == 0, "there must be at least one column")
    length = None
    for values, splits in zip(parts[::2], parts[1::2], strict=True):
        require_dtype(values, dtypes.string, dtypes.int64)
        require_dtype(splits, dtypes.int64)
        with_rank(values.shape, 1)
        length = same_size(length, with_rank(splits.shape, 1)[0], "numbers of row splits")
    return [
        (dtypes.int64, (length,)),
        (dtypes.int64 if "count" in options else dtypes.string, (None,)),
    ]


def _crosses(
    parts: Sequence[Array], read: Callable[[Any], Any], combine: Callable[[Any], Any]
) -> object:
    pairs = zip(parts[::2], parts[1::2], strict=True)
    columns = [unpacked(mapped(read, values), splits) for values, splits in pairs]
    rows = zip(*columns, strict=True)
    return packed([*map(combine, itertools.product(*row))] for row in rows)


@host_primitive("strings.cross", _cross_rule)
def _cross(*parts: Array, separator: bytes) -> object:
    join = functools.partial(bytes.join, separator)
    return _crosses(parts, lambda x: x if isinstance(x, bytes) else b"%d" % x, join)


@host_primitive("strings.cross_hashed", _cross_rule)
def _cross_hashed(
    *parts: Array, count: int, start: int | None, method: str, key: tuple[int, ...]
) -> object:
    hashed = _hash_function(method, key)
    starts = [] if start is None else [start & _ALL_BITS]

    def read(x: bytes | int) -> int:
        if isinstance(x, bytes):
            return hashed(x)
        require(starts, "a salted cross takes only strings")  # TensorFlow's misreads integers.
        return x & _ALL_BITS

    def combine(words: tuple[int, ...]) -> int:
        return functools.reduce(_chained, [*starts, *words]) % (count if count > 0 else 2**63 - 1)

    return _crosses(parts, read, combine)


def _parts(inputs: Sequence[Any]) -> list[Tensor]:
    parts = []
    for each in inputs:
        if isinstance(each, SparseTensor):
            x = reorder(each)
            rows = RaggedTensor.from_value_rowids(x.values, x.indices[:, 0], x.dense_shape[0])
        else:
            rows = as_rows(maybe_ragged(each))
        values = rows.values
        parts += [
            values if values.dtype is dtypes.string else longs(values),
            longs(rows.row_splits),
        ]
    return parts


def crossed(inputs: Sequence[Any], separator: bytes = b"_X_") -> RaggedTensor:
    splits, values = _cross.many(*_parts(inputs), separator=separator)
    return assembled(values, splits)


def hash_crossed(
    inputs: Sequence[Any],
    count: int,
    start: int | None,
    method: str = "farm",
    key: Sequence[int] = (),
) -> RaggedTensor:
    options = {"count": count, "start": start, "method": method, "key": key}
    splits, values = _cross_hashed.many(*_parts(inputs), **options)
    return assembled(values, splits)


def _sparse_first(inputs: Sequence[Any]) -> list[Any]:
    return sorted(inputs, key=lambda each: not isinstance(each, SparseTensor))


@export("ragged.cross")
def ragged_cross(inputs: Sequence[Any], name: str | None = None) -> RaggedTensor:
    """In each row, every choice of one value from each matrix, joined with "_X_"."""
    return crossed(inputs)


@export("ragged.cross_hashed")
def ragged_cross_hashed(
    inputs: Sequence[Any],
    num_buckets: int = 0,
    hash_key: int | None = None,
    name: str | None = None,
) -> RaggedTensor:
    """A hash of each such choice, modulo `num_buckets` unless that is 0."""
    return hash_crossed(inputs, num_buckets, DEFAULT_KEY if hash_key is None else hash_key)


@export("sparse.cross")
def sparse_cross(
    inputs: Sequence[Any], name: str | None = None, separator: Text | None = None
) -> SparseTensor:
    """`tf.ragged.cross` as a sparse tensor. As in TensorFlow, sparse inputs come first."""
    return crossed(
        _sparse_first(inputs), b"_X_" if separator is None else as_bytes(separator)
    ).to_sparse()


@export("sparse.cross_hashed")
def sparse_cross_hashed(
    inputs: Sequence[Any],
    num_buckets: int = 0,
    hash_key: int | None = None,
    name: str | None = None,
) -> SparseTensor:
    """`tf.ragged.cross_hashed` as a sparse tensor. As in TensorFlow, sparse inputs come first."""
    return hash_crossed(_sparse_first(inputs), num_buckets, hash_key or DEFAULT_KEY).to_sparse()
