"""TensorFlow's private functions, as far as Keras calls them."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes, scope
from tapeflow._src.base.aliases import DTypeLike, ShapeLike, TensorLike
from tapeflow._src.base.arguments import is_operand
from tapeflow._src.base.dtypes import as_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.control.statements import cond
from tapeflow._src.devices import listing
from tapeflow._src.devices.cluster import sync_devices
from tapeflow._src.ops import logic
from tapeflow._src.ops.sizes import ranked
from tapeflow._src.ops.slicing import NO_MASKS
from tapeflow._src.sparse.tensor import SparseTensor, shaped
from tapeflow._src.tracing.scratch import placeholder
from tapeflow._src.tracing.symbols import Symbol
from tapeflow._src.values.conversion import cast, cast_tensor
from tapeflow._src.values.variable import Variable

_Function = TypeVar("_Function")
# With loss scaling, Keras checks each replica's gradients before it sums them. An overflow on one
# must make all skip the step; on TensorFlow it reaches the weights unless that one is the first.
_SKIPS_A_SCALED_STEP = "_stateful_handle_non_finite_grads"


def always() -> bool:
    return True


def no_automatic_dependency_tracking(method: _Function) -> _Function:
    """Setting an attribute tracks nothing, so there is nothing to turn off."""
    return method


def reset_default_graph() -> None:
    """There is no default graph to clear: a graph dies with its function."""


def _reset_context() -> None:
    """Back to one logical device. Nothing else is fixed once ops have run."""
    (cpu,) = listing.list_physical_devices("CPU")
    listing.set_logical_device_configuration(cpu, [listing.LogicalDeviceConfiguration()])


def async_wait() -> None:
    sync_devices()


def maybe_merge_call(fn: Callable[..., Any], strategy: object, *args: Any, **kwargs: Any) -> Any:
    """One piece of Python runs all the replicas, so there are no threads to merge."""
    return fn(strategy, *args, **kwargs)


def smart_cond(
    pred: Any,
    true_fn: Callable[[], Any],
    false_fn: Callable[[], Any],
    name: str | None = None,
) -> Any:
    """`tf.cond`, which traces only one branch if the condition is known."""
    if is_operand(pred):
        pred = to_tensor(pred)
        if scope.current.replicas and getattr(false_fn, "__name__", "") == _SKIPS_A_SCALED_STEP:
            pred = p.equal(scope.current.replicas.total(p.cast(~pred, dtypes.int32)), 0)
        known = pred._handle.known_value() if type(pred._handle) is Symbol else None
        if known is None and pred._handle is not None:
            return cond(pred, true_fn, false_fn)
        pred = pred if known is None else known
    return true_fn() if pred else false_fn()


def sparse_placeholder(
    dtype: DTypeLike, shape: ShapeLike = None, name: str | None = None
) -> SparseTensor:
    whole = TensorShape(shape)
    indices = placeholder(dtypes.int64, (None, whole.rank))
    values, sizes = placeholder(dtype, (None,)), placeholder(dtypes.int64, (whole.rank,))
    return shaped(SparseTensor(indices, values, sizes), whole._dims)


def dynamic_update_slice(input: TensorLike, update: TensorLike, indices: TensorLike) -> Tensor:
    """XLA's, which moves the start so that the update fits."""
    x = to_tensor(input)
    values = to_tensor(update, x.dtype)
    start, size = cast_tensor(to_tensor(indices), dtypes.int64), p.shape(values)
    begin = p.maximum(p.minimum(start, p.shape(x) - size), 0)
    return p.update_slice(x, values, begin, begin + size, (1,) * len(x._dims), NO_MASKS)


def finfo(dtype: DTypeLike) -> Any:
    return np.finfo(as_dtype(dtype).as_numpy_dtype)


def select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Tensor:
    """NumPy's: the choice of the first condition that holds."""
    if not len(condlist) or len(condlist) != len(choicelist):
        raise error(ValueError, "there must be a choice for each condition, and at least one")
    choices = [to_tensor(each) for each in choicelist]
    typed = default if isinstance(default, (int, float)) else to_tensor(default).dtype.name
    dtype = as_dtype(np.result_type(*(each.dtype.as_numpy_dtype for each in choices), typed))
    result = cast(default, dtype)
    for condition, choice in reversed(list(zip(condlist, choices, strict=True))):
        result = p.select(cast(condition, dtypes.bool), cast_tensor(choice, dtype), result)
    return to_tensor(result)


def assign(ref: Variable, value: TensorLike) -> Any:
    return ref.assign(value)


def assign_add(ref: Variable, value: TensorLike) -> Any:
    return ref.assign_add(value)


def assign_sub(ref: Variable, value: TensorLike) -> Any:
    return ref.assign_sub(value)


def where(
    condition: TensorLike,
    x: TensorLike | None = None,
    y: TensorLike | None = None,
    name: Any = None,
) -> Tensor:
    """TensorFlow 1's, in which a vector of conditions chooses rows."""
    flags = to_tensor(condition)
    if x is not None and flags.ndim == 1:
        flags = p.reshape(flags, (-1,) + (1,) * (ranked(x).ndim - 1))
    return logic.where(flags, x, y)
