"""Sharing memory with other array libraries."""

from typing import Any

from tapeflow._native import Operand, Tensor, to_tensor
from tapeflow._native import from_dlpack as tensor_of_capsule
from tapeflow._native import to_dlpack as capsule_of
from tapeflow._src.base.errors import invalid
from tapeflow._src.export import export

CPU = (1, 0)
_VERSION = (1, 0)


def export_capsule(
    x: Operand,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A DLPack capsule that shares the value, marked read-only, or with `copy` holds a copy."""
    if stream is not None or (dl_device is not None and tuple(dl_device) != CPU):
        raise BufferError("tapeflow's tensors are in CPU memory, which has no streams")
    is_versioned = max_version is not None and max_version[0] >= _VERSION[0]
    return capsule_of(to_tensor(x), is_versioned, bool(copy))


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
            dlcapsule = dlcapsule.__dlpack__(max_version=_VERSION)
        except TypeError:  # The protocol says so: older producers lack the argument.
            dlcapsule = dlcapsule.__dlpack__()
    return tensor_of_capsule(dlcapsule)
