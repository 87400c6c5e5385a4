"""Tables. Their keys and values are tensors or variables, so graphs and files need nothing new."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, TensorLike
from tapeflow._src.base.arguments import describe
from tapeflow._src.base.dtypes import DType, as_dtype
from tapeflow._src.base.errors import FailedPreconditionError, error
from tapeflow._src.base.forking import ForkSafeLock
from tapeflow._src.base.primitives import SKIP, p
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import with_rank
from tapeflow._src.lookup.initializers import KeyValueTensorInitializer, TextFileInitializer
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to, full
from tapeflow._src.ops.sizes import are_same_shape, size_at
from tapeflow._src.ragged.tensor import RaggedTensor
from tapeflow._src.sparse.layout import longs, taken, where_true
from tapeflow._src.sparse.tensor import SparseTensor
from tapeflow._src.strings.hashing import to_hash_bucket_fast
from tapeflow._src.strings.numbers import as_string
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array
from tapeflow._src.values.conversion import cast_tensor, convert_to_tensor
from tapeflow._src.values.table import Table
from tapeflow._src.values.variable import Variable

Initializer: TypeAlias = KeyValueTensorInitializer | TextFileInitializer
_KEY_DTYPES = (dtypes.string, dtypes.int32, dtypes.int64)


def _places_rule(keys: Value, wanted: Value) -> Kind:
    require_dtype(keys, *_KEY_DTYPES)
    require_dtype(wanted, keys.dtype)
    with_rank(keys.shape, 1)
    return dtypes.int64, wanted.shape


def _index(keys: Array) -> dict[object, int]:
    return {key: place for place, key in enumerate(keys.tolist())}


@host_primitive("lookup.places", _places_rule, prepared={"keys": _index})
def _places(keys: dict[object, int], wanted: Array) -> Array:
    """The last place of each among the keys, or -1."""
    places = [keys.get(key, -1) for key in wanted.ravel().tolist()]
    return np.array(places, np.int64).reshape(wanted.shape)


def find(keys: Tensor, values: Tensor, wanted: Tensor, default: Tensor) -> Tensor:
    places = _places(keys, wanted)
    found = p.gather(values, places, 0, 0, False, SKIP)
    return p.select((places < 0)[(..., *[None] * (values.ndim - 1))], default, found)


def _last_of_each(keys: Tensor) -> Tensor:
    return where_true(_places(keys, keys) == count_to(size_at(keys, 0)))


def checked_entries(keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
    """Each key once. One that repeats must have one value."""
    if keys.ndim != 1 or values.ndim != 1:
        raise error(
            ValueError, f"expected two vectors, not {describe(keys)} and {describe(values)}"
        )
    require(size_at(keys, 0) == size_at(values, 0), "there must be one value for each key")
    places = _places(keys, keys)
    is_last = places == count_to(size_at(keys, 0))
    torn = taken(keys, where_true(~is_last & (taken(values, places) != values)))[:3]
    require(
        size_at(torn, 0) == 0, "the keys {} have several values", torn, kind=FailedPreconditionError
    )
    kept = where_true(is_last)
    return taken(keys, kept), taken(values, kept)


def _converted(value: Any, dtype: DType, role: str) -> Tensor:
    x = to_tensor(value, dtype)
    if x.dtype is not dtype:
        raise error(TypeError, f"the table's {role} are {dtype.name}, not {describe(x)}")
    return x


def _for_each_key(look_up: Callable[[Tensor], Tensor], keys: Any, dtype: DType) -> Any:
    if isinstance(keys, SparseTensor):
        return keys.with_values(_for_each_key(look_up, keys.values, dtype))
    if isinstance(keys, RaggedTensor):
        return keys.with_flat_values(_for_each_key(look_up, keys.flat_values, dtype))
    return look_up(_converted(keys, dtype, "keys"))


@export("lookup.StaticHashTable")
class StaticHashTable:
    """A table that never changes. Its keys are strings, int32 or int64."""

    _is_initialized = True  # TensorFlow's graphs make a table, and fill it with another op.

    def __init__(
        self,
        initializer: Initializer,
        default_value: TensorLike,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        """`default_value` is that of every other key."""
        self._keys, self._values = checked_entries(*initializer._entries())
        if isinstance(initializer, KeyValueTensorInitializer):
            self._is_initialized = initializer._is_filled
        self._default = _converted(default_value, self._values.dtype, "values")
        self._default.shape.assert_has_rank(0)
        self._state: dict[str, Variable] = {}
        self._is_in_checkpoints = False

    @property
    def key_dtype(self) -> DType:
        """The dtype of the keys."""
        return self._keys.dtype

    @property
    def value_dtype(self) -> DType:
        """The dtype of the values."""
        return self._values.dtype

    @property
    def default_value(self) -> Tensor:
        """The value of a key that is absent."""
        return self._default

    def size(self, name: str | None = None) -> Tensor:
        """The number of keys."""
        return longs(size_at(self._keys, 0))

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The value of each key, in a tensor that is dense, ragged or sparse as they are."""
        return _for_each_key(lambda x: find(*self.export(), x, self._default), keys, self.key_dtype)

    def __getitem__(self, keys: Any) -> Any:
        return self.lookup(keys)

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """All the keys, and their values."""
        if not self._is_initialized:
            raise error(FailedPreconditionError, "the table's initializer has not been run")
        return self._keys, self._values


@export("lookup.StaticVocabularyTable")
class StaticVocabularyTable:
    """Ids for strings or integers. An unknown key hashes to one of the ids after the known ones."""

    def __init__(
        self,
        initializer: Initializer | None,
        num_oov_buckets: int,
        lookup_key_dtype: DTypeLike | None = None,
        name: str | None = None,
        experimental_is_anonymous: bool = False,
    ) -> None:
        """The initializer's values are int64. Without one, every key is hashed."""
        if num_oov_buckets <= 0:
            raise error(ValueError, "num_oov_buckets must be positive")
        if initializer is None:
            dtype = as_dtype(lookup_key_dtype or dtypes.string)
            initializer = KeyValueTensorInitializer([], [], dtype, dtypes.int64)
        if initializer.value_dtype is not dtypes.int64:
            raise error(TypeError, f"the values must be int64, not {initializer.value_dtype.name}")
        self._table, self._buckets = StaticHashTable(initializer, -1), num_oov_buckets
        self._state: dict[str, Variable] = {}
        self._is_in_checkpoints = False

    @property
    def key_dtype(self) -> DType:
        """The dtype of the keys."""
        return self._table.key_dtype

    @property
    def value_dtype(self) -> DType:
        """int64."""
        return dtypes.int64

    def size(self, name: str | None = None) -> Tensor:
        """The number of ids, with those of the buckets."""
        return self._table.size() + self._buckets

    def lookup(self, keys: Any, name: str | None = None) -> Any:
        """The id of each key, in a tensor that is dense, ragged or sparse as they are."""
        own = getattr(keys, "dtype", None)
        is_narrow = own is dtypes.int32 and self.key_dtype.is_integer
        return _for_each_key(self._ids, keys, dtypes.int32 if is_narrow else self.key_dtype)

    def __getitem__(self, keys: Any) -> Any:
        return self.lookup(keys)

    def _ids(self, keys: Tensor) -> Tensor:
        ids = self._table.lookup(cast_tensor(keys, self.key_dtype))
        texts = keys if keys.dtype is dtypes.string else as_string(keys)
        return p.select(
            ids == -1, to_hash_bucket_fast(texts, self._buckets) + self._table.size(), ids
        )


@export("lookup.experimental.MutableHashTable")
class MutableHashTable:
    """A table that can change, and that checkpoints hold. Its values are scalars or vectors.

    Adding or removing keys takes time in proportion to the table, so do it in batches.
    """

    _lock = ForkSafeLock()  # The keys and the values change together.

    def __init__(
        self,
        key_dtype: DTypeLike,
        value_dtype: DTypeLike,
        default_value: TensorLike,
        name: str = "MutableHashTable",
        checkpoint: bool = True,
        experimental_is_anonymous: bool = False,
    ) -> None:
        """Every value has the shape of `default_value`."""
        if as_dtype(key_dtype) not in _KEY_DTYPES:
            raise error(TypeError, "the keys must be strings, int32 or int64")
        self._default = convert_to_tensor(default_value, value_dtype)
        self._keys = _no_rows(f"{name}/keys", as_dtype(key_dtype), ())
        self._values = _no_rows(f"{name}/values", self._default.dtype, self._default._dims)
        self._state = {"keys": self._keys, "values": self._values}
        self._is_in_checkpoints = bool(checkpoint)

    @property
    def key_dtype(self) -> DType:
        """The dtype of the keys."""
        return self._keys.dtype

    @property
    def value_dtype(self) -> DType:
        """The dtype of the values."""
        return self._values.dtype

    def size(self, name: str | None = None) -> Tensor:
        """The number of keys."""
        return longs(size_at(to_tensor(self._keys), 0))

    def lookup(
        self, keys: Any, dynamic_default_values: TensorLike | None = None, name: str | None = None
    ) -> Any:
        """The value of each key. The defaults, if given, are one value or one for each key."""
        given = self._default if dynamic_default_values is None else dynamic_default_values
        default = _converted(given, self.value_dtype, "values")
        return _for_each_key(lambda x: find(*self.export(), x, default), keys, self.key_dtype)

    def __getitem__(self, keys: Any) -> Any:
        return self.lookup(keys)

    def export(self, name: str | None = None) -> tuple[Tensor, Tensor]:
        """All the keys, and their values."""
        with self._lock:
            return to_tensor(self._keys), to_tensor(self._values)

    def insert(self, keys: TensorLike, values: TensorLike, name: str | None = None) -> None:
        """Give each key its value. Of a key that repeats, the last wins."""
        keys, values = self._distinct(keys, values)
        with self._lock:
            old_keys, old_values = to_tensor(self._keys), to_tensor(self._values)
            places = _places(old_keys, keys)
            new = where_true(places < 0)
            updated = p.scatter_update(old_values, places, values, 0, 0, False, SKIP)
            self._values.assign(p.concat([updated, taken(values, new)], 0))
            self._keys.assign(p.concat([old_keys, taken(keys, new)], 0))

    def remove(self, keys: TensorLike, name: str | None = None) -> None:
        """Forget these keys. Those that are absent are passed over."""
        unwanted = p.reshape(_converted(keys, self.key_dtype, "keys"), (-1,))
        with self._lock:
            kept = where_true(_places(unwanted, self._keys) < 0)
            for each in (self._keys, self._values):
                each.assign(taken(to_tensor(each), kept))

    def _replace(self, keys: TensorLike, values: TensorLike) -> None:
        keys, values = self._distinct(keys, values)
        with self._lock:
            self._keys.assign(keys)
            self._values.assign(values)

    def _distinct(self, keys: TensorLike, values: TensorLike) -> tuple[Tensor, Tensor]:
        keys = _converted(keys, self.key_dtype, "keys")
        values = _converted(values, self.value_dtype, "values")
        each = self._default._dims
        fits = are_same_shape(p.shape(values), p.concat([p.shape(keys), p.shape(self._default)], 0))
        require(fits, "expected a value for each of {kind}, not {kind}", keys, values)
        keys = p.reshape(keys, (-1,))
        last = _last_of_each(keys)
        return taken(keys, last), taken(p.reshape(values, (size_at(keys, 0), *each)), last)


for _kind in (StaticHashTable, StaticVocabularyTable, MutableHashTable):
    Table.register(_kind)


def _no_rows(name: str, dtype: DType, dims: tuple[int, ...]) -> Variable:
    return Variable(full((0, *dims), 0, dtype), trainable=False, name=name, shape=(None, *dims))
