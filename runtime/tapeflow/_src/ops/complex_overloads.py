"""The ops of real numbers, for complex ones."""

import numpy as np

from tapeflow._src.base import dtypes
from tapeflow._src.base.overloads import overload
from tapeflow._src.base.primitives import p
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import broadcast
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array


def _comparison_rule(x: Value, y: Value) -> Kind:
    require_dtype(y, x.dtype)
    return dtypes.bool, broadcast(x.shape, y.shape)


@overload("complex", p.equal)
@host_primitive("complex.equal", _comparison_rule)
def _equal(x: Array, y: Array) -> object:
    return np.equal(x, y)


overload("complex", p.not_equal)(lambda x, y: ~_equal(x, y))
