"""Sharing memory with other array libraries."""

from typing import Any

from tapeflow._native import Operand, Tensor
from tapeflow._native import from_dlpack as tensor_of_capsule
from tapeflow._src.base.errors import invalid
from tapeflow._src.export import export
from tapeflow._src.values.tensor import DLPACK_VERSION, export_capsule


@export("experimental.dlpack.to_dlpack")
def to_dlpack(tf_tensor: Operand) -> Any:
    """A DLPack capsule that shares the tensor's memory. Whoever takes it must not write there."""
    if not isinstance(tf_tensor, Operand):
        raise invalid(f"expected a tensor, not a {type(tf_tensor).__name__}")
    return export_capsule(tf_tensor)


@export("experimental.dlpack.from_dlpack")
def from_dlpack(dlcapsule: Any) -> Tensor:
    """A tensor from a DLPack capsule, or from an array with `__dlpack__`.

    It shares the memory if that is contiguous and aligned, and otherwise copies it.
    """
    if hasattr(dlcapsule, "__dlpack__"):
        try:
            dlcapsule = dlcapsule.__dlpack__(max_version=DLPACK_VERSION)
        except TypeError:  # The protocol says so: older producers lack the argument.
            dlcapsule = dlcapsule.__dlpack__()
    return tensor_of_capsule(dlcapsule)
