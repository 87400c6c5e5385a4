"""Joining, comparing and telling apart strings with the ops that are for numbers too."""

import numpy as np

from tapeflow._src.base import dtypes
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.overloads import overload
from tapeflow._src.base.primitives import p
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import broadcast, with_rank
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array


def _declare_binary(name: str, function: np.ufunc, dtype: DType) -> None:
    def rule(x: Value, y: Value) -> Kind:
        require_dtype(x, dtypes.string)
        require_dtype(y, dtypes.string)
        return dtype, broadcast(x.shape, y.shape)

    @overload("string", getattr(p, name))
    @host_primitive(f"string.{name}", rule)
    def kernel(x: Array, y: Array) -> object:
        return function(x, y)


_declare_binary("add", np.add, dtypes.string)
_declare_binary("equal", np.equal, dtypes.bool)
_declare_binary("not_equal", np.not_equal, dtypes.bool)


def _unique_rule(x: Value) -> list[Kind]:
    require_dtype(x, dtypes.string)
    return [(dtypes.int64, (None,)), (dtypes.int64, with_rank(x.shape, 1))]


@host_primitive("string.unique", _unique_rule)
def _unique(x: Array) -> tuple[list[int], list[int]]:
    """As the native one: where each value first is, and each element's number among those."""
    firsts: dict[bytes, int] = {}
    places = [firsts.setdefault(text, place) for place, text in enumerate(x.tolist())]
    numbers = {place: number for number, place in enumerate(firsts.values())}
    return list(numbers), [numbers[place] for place in places]


overload("string", p.unique)(_unique.many)
