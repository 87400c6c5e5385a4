"""Tensor lists, optional values, and the TensorArrays of TensorFlow 1, all as our lists."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.arguments import shape_hint
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.primitives import p
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.control.statements import while_loop
from tapeflow._src.ops.sizes import size_at
from tapeflow._src.tensorflow_formats.table import implements, row

_OF_DTYPE = "element_dtype:type"
_UNKNOWN = -1

row(
    "TensorListReserve(element_shape, num_elements; | element_dtype) -> handle",
    lambda _, size: p.list_new(size),
)
row(
    "EmptyTensorList(element_shape, max_num_elements; | element_dtype) -> handle",
    lambda *_: p.list_new(0),
)
row("TensorListFromTensor(tensor, element_shape) -> output_handle", lambda x, _: p.list_unstack(x))
row("TensorListLength(input_handle) -> length", p.list_size)
row("TensorListResize(input_handle, size) -> output_handle", p.list_resize)
row(
    "TensorListSetItem(input_handle, index, item; resize_if_index_out_of_bounds=False)"
    " -> output_handle",
    p.list_set,
)
row(
    "TensorListPushBack(input_handle, tensor) -> output_handle",
    lambda items, item: p.list_set(items, p.list_size(items), item, True),
)
row(
    "TensorListSplit(tensor, element_shape, lengths:int64) -> output_handle",
    lambda x, _, lengths: p.list_split(x, lengths),
)
# Our lists do not know it. Each op that reads one is told what it needs.
row(
    "TensorListElementShape(input_handle; shape_type:type) -> element_shape",
    lambda _, dtype: to_tensor(_UNKNOWN, dtype),
)


@implements(f"TensorListGetItem(input_handle, index, element_shape; {_OF_DTYPE}) -> item")
def _get(items: Tensor, index: Tensor, shape: Tensor, dtype: DType) -> Tensor:
    return p.list_get(items, index, shape, dtype, True)


@implements(f"TensorListPopBack(input_handle, element_shape; {_OF_DTYPE}) -> output_handle, tensor")
def _pop(items: Tensor, shape: Tensor, dtype: DType) -> tuple[Tensor, Tensor]:
    last = p.list_size(items) - 1
    item = _get(items, last, shape, dtype)
    return p.list_resize(items, last), item


def _after(length: int, shape: Tensor) -> Tensor:
    return p.concat([to_tensor([length], shape.dtype), shape], 0) if shape.ndim else shape


@implements(f"TensorListStack(input_handle, element_shape; {_OF_DTYPE}, num_elements=-1) -> tensor")
def _stack(items: Tensor, shape: Tensor, dtype: DType, count: int = _UNKNOWN) -> Tensor:
    return p.list_stack(items, _after(count, shape), dtype)


def _in_turn(items: Tensor, count: Any, step: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    start = (to_tensor(0, dtypes.int64), items)
    filled: Tensor = while_loop(lambda i, _: i < count, lambda i, x: (i + 1, step(x, i)), start)[1]
    return filled


@implements(f"TensorListGather(input_handle, indices, element_shape; {_OF_DTYPE}) -> values")
def _gather(items: Tensor, indices: Tensor, shape: Tensor, dtype: DType) -> Tensor:
    def copy(chosen: Tensor, i: Tensor) -> Tensor:
        return p.list_set(chosen, i, _get(items, indices[i], shape, dtype), True)

    return _stack(_in_turn(p.list_new(0), size_at(indices, 0), copy), shape, dtype)


@implements("TensorListScatterIntoExistingList(input_handle, tensor, indices) -> output_handle")
def _scatter(items: Tensor, rows: Tensor, indices: Tensor) -> Tensor:
    return _in_turn(
        items, size_at(indices, 0), lambda x, i: p.list_set(x, indices[i], rows[i], True)
    )


@implements("TensorListScatter(tensor, indices, element_shape) -> output_handle")
@implements("TensorListScatterV2(tensor, indices, element_shape, num_elements) -> output_handle")
def _scatter_anew(rows: Tensor, indices: Tensor, _: Tensor, count: Tensor | int = 0) -> Tensor:
    return _scatter(p.list_new(p.maximum(count, 0)), rows, indices)


@implements(
    f"TensorListConcatV2(input_handle, element_shape, leading_dims:int64; {_OF_DTYPE})"
    " -> tensor, lengths"
)
def _concat(items: Tensor, shape: Tensor, lengths: Tensor | None, dtype: DType) -> list[Tensor]:
    hint = _after(_UNKNOWN, shape[1:]) if shape.ndim else shape
    has_lengths = lengths is not None and lengths.shape != [0]
    return p.list_concat.many(items, hint, lengths if has_lengths else _UNKNOWN, dtype)


row("OptionalNone() -> optional", lambda: p.list_new(0))
row("OptionalHasValue(optional) -> has_value", lambda items: p.list_size(items) > 0)


@implements("OptionalFromValue(components*) -> optional")
def _optional(components: list[Tensor]) -> Tensor:
    items = p.list_new(0)
    for place, each in enumerate(components):
        items = p.list_set(items, place, each, True)
    return items


@implements("OptionalGetValue(optional; output_types:type, output_shapes) -> components*")
def _components(items: Tensor, types: Sequence[DType], shapes: Sequence[Any]) -> list[Tensor]:
    return [
        p.list_get(items, place, _hint(shape), dtype, True)
        for place, (dtype, shape) in enumerate(zip(types, shapes, strict=True))
    ]


def _hint(shape: Any) -> Tensor:
    return shape_hint(TensorShape(shape)._dims)


class _Array(NamedTuple):
    """The handle of a TensorArray. The list itself takes the place of its `flow`."""

    element_shape: TensorShape
    grows: bool

    def hint(self, stated: Any = None) -> Tensor:
        return _hint(self.element_shape.merge_with(TensorShape(stated)))


@implements(
    "TensorArrayV3(size; element_shape=None, dynamic_size=False"
    " | dtype, clear_after_read, identical_element_shapes, tensor_array_name) -> handle, flow"
)
def _new_array(size: Tensor, element_shape: Any, grows: bool) -> tuple[_Array, Tensor]:
    return _Array(TensorShape(element_shape), grows), p.list_new(size)


row("TensorArrayCloseV3(handle:resource)", lambda _: None)
row("TensorArraySizeV3(handle:resource, flow_in) -> size", lambda _, items: p.list_size(items))
row(
    "TensorArrayReadV3(handle:resource, index, flow_in; dtype:type) -> value",
    lambda array, index, items, dtype: _get(items, index, array.hint(), dtype),
)
row(
    "TensorArrayWriteV3(handle:resource, index, value, flow_in) -> flow_out",
    lambda array, index, item, items: p.list_set(items, index, item, array.grows),
)
row(
    "TensorArrayScatterV3(handle:resource, indices, value, flow_in) -> flow_out",
    lambda _, indices, rows, items: _scatter(items, rows, indices),
)
row(
    "TensorArraySplitV3(handle:resource, value, lengths:int64, flow_in) -> flow_out",
    lambda _, x, lengths, items: p.list_split(x, lengths),
)


@implements(
    "TensorArrayGatherV3(handle:resource, indices, flow_in; dtype:type, element_shape=None)"
    " -> value"
)
def _gather_array(
    array: _Array, indices: Tensor, items: Tensor, dtype: DType, shape: Any
) -> Tensor:
    return _gather(items, indices, array.hint(shape), dtype)


@implements(
    "TensorArrayConcatV3(handle:resource, flow_in; dtype:type | element_shape_except0)"
    " -> value, lengths"
)
def _concat_array(array: _Array, items: Tensor, dtype: DType) -> list[Tensor]:
    return _concat(items, array.hint(), None, dtype)
