"""Built-in functions that give tensors while tracing, where Python's would need the values."""

import functools
from collections.abc import Callable
from typing import Any

from tapeflow._native import Primitive, to_tensor
from tapeflow._src.autograph.running.rows import rows_of, tensor_range
from tapeflow._src.base import dtypes
from tapeflow._src.base.arguments import describe, same_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.ops.creation import count_to
from tapeflow._src.ops.search import sort
from tapeflow._src.tracing.trace import is_symbolic
from tapeflow._src.values.conversion import cast_tensor


def _length(x: Any) -> Any:
    size = x.shape[0] if x.shape.rank else None
    return rows_of(x).length if size is None else size


def _range(*bounds: Any) -> Any:
    rows = tensor_range(*bounds)
    return rows.at(count_to(p.maximum(cast_tensor(rows.length, dtypes.int64), 0)))


def _extreme(of_pair: Primitive, of_axis: Primitive, *values: Any) -> Any:
    first, *rest = tensors = same_dtype(*values)
    for x in tensors:
        if x.shape.rank not in (None, 0 if rest else 1):
            raise error(
                ValueError,
                f"min and max take scalars or one vector, not {describe(x)}; "
                "use tf.minimum, tf.maximum or a reduction",
            )
    return functools.reduce(of_pair, tensors) if rest else of_axis(first, False, 0)


def _sorted(x: Any) -> Any:
    if x.shape.rank not in (None, 1):
        raise error(ValueError, f"sorted takes a vector, not {describe(x)}; use tf.sort")
    return sort(x)


def _overloaded(builtin: Callable[..., Any], on_tensors: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **keywords: Any) -> Any:
        if not keywords and any(map(is_symbolic, arguments)):
            return on_tensors(*arguments)
        return builtin(*arguments, **keywords)

    return call


_ON_TENSORS: dict[Callable[..., Any], Callable[..., Any]] = {
    len: _length,
    range: _range,
    int: lambda x: cast_tensor(to_tensor(x), dtypes.int32),
    float: lambda x: cast_tensor(to_tensor(x), dtypes.float32),
    min: functools.partial(_extreme, p.minimum, p.reduce_min),
    max: functools.partial(_extreme, p.maximum, p.reduce_max),
    sorted: _sorted,
}
OVERLOADS = {builtin: _overloaded(builtin, each) for builtin, each in _ON_TENSORS.items()}
