"""Variables. The variable itself serves as its handle, and as TensorFlow 1's reference to it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tapeflow._native import Tensor, to_tensor, update_variable
from tapeflow._src.base.arguments import zero
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.ops import lookup
from tapeflow._src.ops.shapes import shape_
from tapeflow._src.tensorflow_formats.limits import check_unstored
from tapeflow._src.tensorflow_formats.rows.arrays import MASKS, with_slice
from tapeflow._src.tensorflow_formats.table import implements, row
from tapeflow._src.values.indexed_slices import IndexedSlices
from tapeflow._src.values.variable import Variable

_NAMES = "container, shared_name"


@implements(
    f"VarHandleOp(; dtype:type, shape | {_NAMES}, debug_name, allowed_devices) -> resource:resource"
)
def _new_variable(dtype: DType, shape: Any) -> Variable:
    """It holds zeros until it is assigned to."""
    sizes = [size or 0 for size in TensorShape(shape)._dims or ()]
    check_unstored(sizes, dtype)
    zeros = p.broadcast_to(to_tensor(zero(dtype), dtype), sizes)
    return Variable(zeros, trainable=False, shape=TensorShape(shape))


row(
    f"Variable VariableV2(; shape, dtype:type | {_NAMES}) -> ref:resource",
    lambda shape, dtype: _new_variable(dtype, shape),
)
row("ReadVariableOp(resource:resource; | dtype) -> value", Variable.read_value)
row("VariableShape(input:resource; out_type=int32) -> output", shape_)
row("VarIsInitializedOp(resource:resource) -> is_initialized", lambda _: to_tensor(True))
row("IsVariableInitialized(ref:resource) -> is_initialized", lambda _: to_tensor(True))
row("DisableCopyOnRead(resource:resource)", lambda _: None)
row("DestroyResourceOp(resource:resource; | ignore_lookup_error)", lambda _: None)
row("AssignVariableOp(resource:resource, value; | validate_shape)", Variable.assign)
row("AssignAddVariableOp(resource:resource, value)", Variable.assign_add)
row("AssignSubVariableOp(resource:resource, value)", Variable.assign_sub)
row("Assign(ref:resource, value; | validate_shape, use_locking) -> output_ref", Variable.assign)
row("AssignAdd(ref:resource, value; | use_locking) -> output_ref", Variable.assign_add)
row("AssignSub(ref:resource, value; | use_locking) -> output_ref", Variable.assign_sub)
row("ResourceGatherNd(resource:resource, indices; | dtype) -> output", Variable.gather_nd)
row(
    "ResourceGather(resource:resource, indices; batch_dims=0 | validate_indices, dtype) -> output",
    lambda variable, indices, batch_dims: lookup.gather(variable, indices, batch_dims=batch_dims),
)


def _of_rows(scatter: Callable[..., Any], variable: Variable, at: Tensor, updates: Tensor) -> Any:
    return scatter(variable, IndexedSlices(updates, at))


def _of_elements(primitive: Any, variable: Variable, at: Tensor, updates: Tensor) -> Variable:
    update_variable(variable, primitive, at, updates, 0, 0, True, FAIL)
    return variable


for _name, _by_rows, _primitive in (
    ("Update", Variable.scatter_update, p.scatter_update),
    ("Add", Variable.scatter_add, p.scatter_add),
    ("Sub", Variable.scatter_sub, p.scatter_subtract),
    ("Max", Variable.scatter_max, p.scatter_max),
    ("Min", Variable.scatter_min, p.scatter_min),
    ("Mul", Variable.scatter_mul, None),
):
    row(f"ResourceScatter{_name}(resource:resource, indices, updates)", partial(_of_rows, _by_rows))
    _operands = "ref:resource, indices, updates; | use_locking"
    row(f"Scatter{_name}({_operands}) -> output_ref", partial(_of_rows, _by_rows))
    if _primitive:
        row(
            f"ResourceScatterNd{_name}({_operands}, bad_indices_policy)",
            partial(_of_elements, _primitive),
        )


@implements(f"ResourceStridedSliceAssign(ref:resource, begin, end, strides, value; {MASKS})")
def _assign_slice(variable: Variable, *arguments: Any) -> None:
    variable.assign(with_slice(variable.read_value(), *arguments))
