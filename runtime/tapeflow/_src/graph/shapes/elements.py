"""Following the elements of short integer vectors, so that `[tf.shape(x)[0], 2]` keeps its 2."""

import operator
from collections.abc import Callable, Sequence

from tapeflow._src.base import dtypes
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import MOST_ELEMENTS, Size, Sizes, integers, product, total
from tapeflow._src.graph.shapes.indexing import selection

_ARITHMETIC: dict[str, Callable[[int, int], Size]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "floor_divide": lambda a, b: a // b if b else None,
    "floor_mod": lambda a, b: a % b if b else None,
    "maximum": max,
    "minimum": min,
}
_COPYING = {"identity", "stop_gradient", "cast", "reshape", "ensure_shape", "broadcast_to"}


def elements_of(
    name: str, inputs: Sequence[Value], attributes: Sequence[int], kind: Kind
) -> Sizes | None:
    """What is known of the first result, which has this kind. None if nothing is."""
    dtype, shape = kind
    if (dtype is not dtypes.int32 and dtype is not dtypes.int64) or shape is None or len(shape) > 1:
        return None
    count = product(shape)
    if count is None or count > MOST_ELEMENTS:
        return None
    found = inputs[0].shape if name == "shape" else _derived(name, inputs, attributes, count)
    if found is None or (found and all(each is None for each in found)):
        return None
    bound = 2 ** (8 * dtype.size - 1)
    return tuple(n if n is not None and -bound <= n < bound else None for n in found)


def _known(value: Value, count: int = 1) -> Sizes | None:
    """A single element is repeated `count` times, as by broadcasting."""
    is_short = value.shape is not None and (product(value.shape) or 0) <= MOST_ELEMENTS
    found = integers(value) if value.dtype.is_integer and is_short else None
    return found * count if found and len(found) == 1 else found


def _derived(
    name: str, inputs: Sequence[Value], attributes: Sequence[int], count: int
) -> Sizes | None:
    if name in _COPYING:
        return _known(inputs[0], count)
    if name in _ARITHMETIC:
        left, right = (_known(each, count) for each in inputs)
        if left is None or right is None:
            return None
        pairs = zip(left, right, strict=True)
        return tuple(None if a is None or b is None else _ARITHMETIC[name](a, b) for a, b in pairs)
    if name == "concat":
        pieces = [integers(each) for each in inputs]
        return None if None in pieces else tuple(n for piece in pieces for n in piece or ())
    if name == "range":
        match _known(inputs[0]), _known(inputs[2]):
            case (int(start),), (int(delta),):
                return tuple(start + i * delta for i in range(count))
    if name in ("reduce_prod", "reduce_sum") and len(attributes) == 2:
        terms = _known(inputs[0])
        return None if terms is None else ((product if name == "reduce_prod" else total)(terms),)
    if name in ("slice", "gather", "gather_rows") and (source := _known(inputs[0])):
        return _picked(name, source, inputs[1:], attributes)
    return None


def _picked(
    name: str, source: Sizes, indices: Sequence[Value], attributes: Sequence[int]
) -> Sizes | None:
    if name == "slice":
        begin, end, strides = indices
        match selection(begin, end, strides, *attributes):
            case [int(index)] | [int(index), None]:
                return (source[index],)
            case [slice() as part]:
                return source[part]
            case [None]:
                return source
        return None
    places, is_nd = _known(indices[0]), attributes[2]
    if places is None or is_nd:
        return None
    return tuple(source[i] if i is not None and 0 <= i < len(source) else None for i in places)
