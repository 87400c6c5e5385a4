"""Built-in functions that give tensors while tracing, where Python's would need the values."""

import functools
from collections.abc import Callable
from typing import Any

from tapeflow._native import Primitive, to_tensor
from tapeflow._src.autograph.running.rows import rows_of, tensor_range
from tapeflow._src.base import dtypes
from tapeflow._src.base.arguments import describe, same_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.base.primitives import p
from tapeflow._src.control.statements import cond
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to
from tapeflow._src.ops.search import sort
from tapeflow._src.tracing.trace import is_symbolic
from tapeflow._src.values.conversion import cast_tensor
from tapeflow._src.values.feeds import Feed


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


def _length_of_dataset(dataset: Any) -> Any:
    count = dataset.cardinality()
    require(count >= 0, "the dataset has no length, as that is infinite or unknown")
    return count


def _next_or(iterator: Any, default: Any) -> Any:
    has_next, get_next = iterator._steps()
    return cond(has_next(), get_next, lambda: default)


def _overloaded(builtin: Callable[..., Any], on_tensors: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **keywords: Any) -> Any:
        on_datasets = _ON_DATASETS.get((builtin, len(arguments)))
        if on_datasets and isinstance(arguments[0], Feed) and not executing_eagerly():
            return on_datasets(*arguments)
        if not keywords and any(map(is_symbolic, arguments)):
            return on_tensors(*arguments)
        return builtin(*arguments, **keywords)

    return call


# By the number of arguments too.
_ON_DATASETS: dict[tuple[object, int], Callable[..., Any]] = {
    (len, 1): _length_of_dataset,
    (next, 2): _next_or,
}
_ON_TENSORS: dict[Callable[..., Any], Callable[..., Any]] = {
    len: _length,
    next: next,
    range: _range,
    int: lambda x: cast_tensor(to_tensor(x), dtypes.int32),
    float: lambda x: cast_tensor(to_tensor(x), dtypes.float32),
    min: functools.partial(_extreme, p.minimum, p.reduce_min),
    max: functools.partial(_extreme, p.maximum, p.reduce_max),
    sorted: _sorted,
}
OVERLOADS = {builtin: _overloaded(builtin, each) for builtin, each in _ON_TENSORS.items()}
