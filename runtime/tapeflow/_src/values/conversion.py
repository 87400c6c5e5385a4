"""Making tensors of other values. Native code reads numbers, lists of them and plain arrays."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn, TypeGuard

import numpy as np

from tapeflow._native import Operand, Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntsLike, TensorLike
from tapeflow._src.base.arguments import (
    OpenDims,
    as_ints,
    describe,
    index_along,
    is_operand,
    none_as_size,
    static_dims,
)
from tapeflow._src.base.dtypes import DType, as_dtype, optional_dtype
from tapeflow._src.base.errors import error, invalid
from tapeflow._src.base.executors import executing_on
from tapeflow._src.base.primitives import p
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.export import export
from tapeflow._src.values.arrays import strings_from
from tapeflow._src.values.composite import NotDense, is_irregular
from tapeflow._src.values.indexed_slices import IndexedSlices, to_dense, with_values

_MAX_DEPTH = 64
_WHOLE_IN_FLOAT32 = 2**24
# With its priority and the classes that it takes, in the order in which they are tried.
_converters: list[tuple[int, Any, Callable[..., Any]]] = []


@export("constant")
def constant(
    value: TensorLike,
    dtype: DTypeLike | None = None,
    shape: IntsLike | None = None,
    name: str = "Const",
) -> Tensor:
    """A tensor with a copy of `value`. With `shape`, it is reshaped, or a single value repeated."""
    if dtype is None and shape is None:
        return to_tensor(value)
    wanted = optional_dtype(dtype)
    tensor = to_tensor(value, wanted)
    if wanted is not None and tensor.dtype is not wanted:
        raise error(TypeError, f"cannot make {wanted.name} of {describe(tensor)}; use tf.cast")
    if shape is None:
        return tensor
    dims, size = as_ints(shape), math.prod(tensor._dims)
    if size == math.prod(dims):
        return p.reshape(tensor, dims)
    if size != 1:
        raise error(TypeError, f"{size} values do not fill shape {list(dims)}")
    return p.broadcast_to(p.reshape(tensor, ()), dims)


@export("convert_to_tensor")
def convert_to_tensor(
    value: TensorLike,
    dtype: DTypeLike | None = None,
    dtype_hint: DTypeLike | None = None,
    name: str | None = None,
) -> Tensor:
    """`value` as a tensor. It must convert to `dtype`; `dtype_hint` is taken only if it can."""
    if dtype is None:
        return to_tensor(value) if dtype_hint is None else hinted(value, as_dtype(dtype_hint))
    wanted = as_dtype(dtype)
    tensor = to_tensor(value, wanted)
    if tensor.dtype is not wanted:
        raise error(ValueError, f"expected {wanted.name}, not {describe(tensor)}; use tf.cast")
    return tensor


@export("register_tensor_conversion_function")
def register_tensor_conversion_function(
    base_type: type | tuple[type, ...], conversion_func: Callable[..., Any], priority: int = 100
) -> None:
    """Let ops take objects of these classes, as `conversion_func(value, dtype, name, as_ref)`.

    It returns a tensor, or NotImplemented to leave the value to those of a higher `priority`.
    """
    kinds = base_type if isinstance(base_type, tuple) else (base_type,)
    if not all(isinstance(kind, type) for kind in kinds) or not callable(conversion_func):
        raise error(TypeError, "expected a class or a tuple of classes, and a function")
    for kind in kinds:
        if issubclass(kind, Operand) and not kind.__module__.startswith("tapeflow"):
            # Libraries register as they are imported, and may never make one.
            kind.__new__ = _refuse_instance  # type: ignore[method-assign, assignment]
        elif kind in (list, tuple) or issubclass(
            kind, (int, float, np.generic, np.ndarray, Operand)
        ):
            raise error(TypeError, f"the conversion of {kind.__name__} cannot be replaced")
    _converters.append((priority, kinds, conversion_func))
    _converters.sort(key=lambda entry: entry[0])


def _refuse_instance(kind: type, *args: object, **kwargs: object) -> NoReturn:
    reason = f"ops read a variable's own value, so {kind.__name__} cannot have its own conversion"
    raise error(TypeError, f"{reason}; wrap a variable in a class with __tf_tensor__")


def _is_registered(value: object) -> bool:
    return any(isinstance(value, kinds) for _, kinds, _ in _converters)


def _convert_registered(value: object, dtype: DType | None) -> Tensor | None:
    for _, kinds, convert in _converters:
        if isinstance(value, kinds):
            given = convert(value, dtype=dtype, name=None, as_ref=False)
            if is_tensor(given):
                return to_tensor(given)
            if given is not NotImplemented:
                reason = f"must return a tensor, not a {type(given).__name__}"
                raise error(TypeError, f"the conversion of {type(value).__name__} {reason}")
    return None


def hinted(value: TensorLike, dtype: DType) -> Tensor:
    try:
        return to_tensor(value, dtype)
    except (TypeError, ValueError):
        return to_tensor(value)


@export("is_tensor")
def is_tensor(x: object) -> bool:
    """Whether `x` is a tensor of any kind, a variable, or says so with `is_tensor_like`.

    It is not enough that `x` converts to one.
    """
    if isinstance(x, (Operand, IndexedSlices)):
        return True
    return hasattr(x, "is_tensor_like") or is_irregular(x)


@export("cast", "dtypes.cast")
def cast(x: TensorLike, dtype: DTypeLike, name: str | None = None) -> Any:
    """Convert the elements. Floats become integers by truncation, and integers wrap."""
    wanted = as_dtype(dtype)
    if isinstance(x, IndexedSlices):
        return with_values(x, cast_tensor(x.values, wanted))
    is_wide = type(x) in (float, list, tuple) and _needs_float64(x, wanted)
    try:
        return cast_tensor(to_tensor(x, dtypes.float64 if is_wide else None), wanted)
    except NotDense as refusal:
        return refusal.instead(cast, x, wanted)


def _needs_float64(value: object, wanted: DType) -> bool:
    """Whether Python's floats would lose, on a way through float32, digits that `wanted` has."""
    if not wanted.is_integer:
        if wanted is dtypes.complex128:
            return all(type(x) is float for x in _leaves(value))
        return wanted is dtypes.float64
    return any(type(x) is float and abs(x) > _WHOLE_IN_FLOAT32 for x in _leaves(value))


def cast_tensor(x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype is dtype else p.cast(x, dtype)


@export("bitcast")
def bitcast(input: TensorLike, type: DTypeLike, name: str | None = None) -> Tensor:
    """Read the same bytes as another dtype. A last dimension makes up for a change of size."""
    return p.bitcast(input, as_dtype(type))


def pack(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    """Stack tensors along a new axis, counted from the start."""
    first, dims, is_open = tensors[0], static_dims(tensors[0]), False
    for other in tensors:
        if other._handle is None and other._dims == dims:
            continue
        if not other.shape.is_compatible_with(dims):
            raise invalid(f"cannot stack {describe(first)} with {describe(other)}")
        is_open |= not other.shape.is_fully_defined()
    if is_open:  # Each keeps its own sizes, for concat to compare.
        return p.concat([_with_new_axis(each, axis) for each in tensors], axis)
    shape = to_tensor((*first._dims[:axis], 1, *first._dims[axis:]))
    return p.concat([p.reshape(each, shape) for each in tensors], axis)


def _with_new_axis(x: Tensor, axis: int) -> Tensor:
    if x.ndim is None:
        return x[index_along(axis, None)]
    return p.reshape(x, (*x._dims[:axis], 1, *x._dims[axis:]))


def convert_unusual(value: Any, dtype: DType | None) -> Tensor:
    """Convert what native code has passed over."""
    if _converters and (converted := _convert_registered(value, dtype)) is not None:
        return converted
    if is_operand(value):
        return _convert_wrapper(value, dtype)
    if isinstance(value, IndexedSlices):
        return to_dense(value)
    if isinstance(value, OpenDims):
        return cast_tensor(value.vector, dtype or dtypes.int64)
    if isinstance(value, TensorShape):
        value.assert_is_fully_defined()
        return to_tensor(value.as_list(), dtype or (None if len(value) else dtypes.int32))
    if isinstance(value, (str, bytes)) or (dtype is dtypes.string and np.isscalar(value)):
        return _convert_strings(value, dtype)
    if isinstance(value, (int, float)) and dtype is not None and dtype.is_complex:
        with executing_on(None, []):
            return p.cast(to_tensor(value, dtype.real_dtype), dtype)
    if type(value) is complex:
        return _convert_array(np.array(value), dtype)
    if isinstance(value, (int, float)):
        return to_tensor(int(value) if isinstance(value, int) else float(value), dtype)
    if type(value) in (list, tuple):
        return _convert_nested(value, dtype)
    if hasattr(value, "__array__"):
        return _convert_array(np.asarray(value), dtype)
    if isinstance(value, Sequence):
        return to_tensor(list(value), dtype)
    if is_irregular(value):
        advice = "use tf.ragged.map_flat_values or x.to_tensor(), or tf.sparse.to_dense"
        refusal = error(
            NotDense, f"expected a dense tensor, not a {type(value).__name__}; {advice}"
        )
        refusal.kind = type(value)
        raise refusal
    raise error(
        ValueError, f"cannot convert {value!r:.40}, of type {type(value).__name__}, to a tensor"
    )


def _convert_wrapper(wrapper: Any, dtype: DType | None) -> Tensor:
    try:
        given = wrapper.__tf_tensor__(dtype, None)
    except (TypeError, ValueError):
        if dtype is None:
            raise
        given = wrapper.__tf_tensor__(None, None)  # Like a tensor, it may keep its own dtype.
    if not (is_tensor(given) or is_operand(given)):
        raise error(
            TypeError,
            f"{type(wrapper).__name__}.__tf_tensor__ must return a tensor, "
            f"not a {type(given).__name__}; use tf.convert_to_tensor",
        )
    return to_tensor(given)


def _convert_strings(value: object, dtype: DType | None) -> Tensor:
    if dtype is not None and dtype is not dtypes.string:
        reason = "use tf.strings.to_number"
        raise error(TypeError, f"cannot convert the text {value!r:.40} to {dtype.name}; {reason}")
    return strings_from(value)


def _convert_complex(array: Any, dtype: DType) -> Tensor:
    """Each part is checked as a real number would be."""
    parts = np.stack([array.real, array.imag], -1)
    with executing_on(None, []):
        return p.bitcast(to_tensor(parts, dtype.real_dtype), dtype)


def _convert_array(array: Any, dtype: DType | None) -> Tensor:
    kind = array.dtype.kind
    if kind == "O" and array.size and isinstance(array.flat[0], (str, bytes)):
        return _convert_strings(array, dtype)
    if dtype is dtypes.string or kind in "SUT" or (kind == "O" and not (array.size or dtype)):
        return _convert_strings(array, dtype)
    if kind == "O":
        return to_tensor(array.tolist(), dtype)
    own = as_dtype(array.dtype)
    native = array.astype(array.dtype.newbyteorder("="), copy=False)
    if native.dtype.char in "gG":  # On Windows and Apple's CPUs, long double is double.
        native = native.view(own.name)
    if dtype is not None and dtype.is_complex and own is not dtypes.bfloat16:
        return to_tensor(native) if dtype is own else _convert_complex(native, dtype)
    if own is not dtypes.bfloat16:
        return to_tensor(native, dtype)
    if dtype is None or dtype is own:
        return p.bitcast(native.view(np.uint16), own)
    return to_tensor(native.astype(np.float32), dtype)


def _is_nested(value: object) -> TypeGuard[Sequence[Any]]:
    return isinstance(value, (list, tuple, range, TensorShape)) and not is_operand(value)


def _is_text(leaf: object) -> bool:
    if isinstance(leaf, np.ndarray):
        return leaf.dtype.kind in "SUT" or (
            leaf.size > 0 and isinstance(leaf.flat[0], (str, bytes))
        )
    return isinstance(leaf, (str, bytes))


def _leaves(value: Any, depth: int = 0) -> Iterator[Any]:
    if not _is_nested(value):
        yield value
        return
    if depth == _MAX_DEPTH:
        raise error(ValueError, f"lists may be nested at most {_MAX_DEPTH} deep")
    for item in value:
        yield from _leaves(item, depth + 1)


def _convert_nested(value: Sequence[Any], dtype: DType | None) -> Tensor:
    if value and set(map(type, value)) <= {str, bytes}:
        return _convert_strings(value, dtype)
    leaves = list(_leaves(value))
    if any(leaf is None for leaf in leaves):
        raise none_as_size()
    first = next((x for x in leaves if is_operand(x) or isinstance(x, IndexedSlices)), None)
    if first is None and _converters:
        first = next(filter(_is_registered, leaves), None)
    if first is not None:
        own = dtype or (first if isinstance(first, IndexedSlices) else to_tensor(first)).dtype
        items = [to_tensor(item, own) for item in value]
        return pack([_narrowed(item, dtype) for item in items] if dtype else items)
    if dtype is dtypes.string or any(map(_is_text, leaves)):
        return _convert_strings(value, dtype)
    for leaf in leaves:
        if not isinstance(leaf, (int, float, complex)) and not hasattr(leaf, "__array__"):
            to_tensor(leaf)  # Raises the error that suits it.
    array = np.array(value)
    if array.dtype.kind == "O":
        raise error(ValueError, "cannot convert a list of these objects to a tensor")
    # NumPy makes floats of a mix of uint64 and signed integers.
    if (
        array.dtype == np.float64
        and leaves
        and all(np.asarray(x).dtype.kind in "biu" for x in leaves)
    ):
        return to_tensor(np.vectorize(int, [object])(np.array(value, object)), dtype)
    own = as_dtype(array.dtype)
    if dtype is not None and _generality(dtype) < _generality(own):
        raise error(TypeError, f"cannot convert {own.name} items to {dtype.name}; use tf.cast")
    return to_tensor(array, dtype or _dtype_of_list(array, leaves))


def _narrowed(item: Tensor, dtype: DType) -> Tensor:
    """A tensor in a list takes the dtype asked of the list, by the rules for an array."""
    if item.dtype is dtype:
        return item
    known = item if item._handle is None else item._handle.known_value()
    if known is not None:
        to_tensor(known.numpy(), dtype)  # Raises if a value would change.
    elif item.dtype.is_complex or (item.dtype.is_floating and dtype.is_integer):
        raise error(TypeError, f"cannot convert {describe(item)} to {dtype.name}; use tf.cast")
    return p.cast(item, dtype)


def _generality(dtype: DType) -> int:
    return 3 if dtype.is_complex else 2 if dtype.is_floating else 1 if dtype.is_integer else 0


def _dtype_of_list(array: Any, leaves: list[Any]) -> DType:
    """As in TensorFlow, the first float decides, and integers are int32 if they fit."""
    if array.dtype.kind in "iu":
        fitting = (t for t in (np.int32, np.int64) if np.array_equal(array, array.astype(t)))
        return as_dtype(next(fitting, np.uint64))
    if array.dtype.kind == "c":
        return as_dtype(array.dtype)
    floats = (own for leaf in leaves if (own := to_tensor(leaf).dtype).is_floating)
    return dtypes.bool if array.dtype.kind == "b" else next(floats, dtypes.float32)


# Pickles of tensors name these two, perhaps before their first use has given them public names.
constant.__module__ = bitcast.__module__ = "tapeflow"
