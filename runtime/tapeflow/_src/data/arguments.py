"""The arguments of a dataset's methods that are structures."""

from __future__ import annotations

import os
from typing import Any

from tapeflow._native import Operand, Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.arguments import known_integers, zero
from tapeflow._src.base.errors import error
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.data.structure import RaggedRowSpec, Spec, Structure, checked_signature
from tapeflow._src.ragged.tensor import RaggedTensor
from tapeflow._src.tracing.symbols import get_static_value
from tapeflow._src.values import nest
from tapeflow._src.values.conversion import cast_tensor
from tapeflow._src.values.tensor_spec import TensorSpec


def as_paths(value: Any) -> Tensor:
    """Of one path or several."""

    def encoded(each: Any) -> Any:
        return os.fsencode(each) if isinstance(each, (str, os.PathLike)) else each

    paths = to_tensor(nest.map_structure(encoded, value), dtypes.string)
    if paths.dtype is not dtypes.string:
        raise error(TypeError, f"a path must be a string, not {paths.dtype.name}")
    return paths


def generated_structure(types: Any, shapes: Any, signature: Any) -> Structure:
    if (signature is None) == (types is None) or (signature is not None and shapes is not None):
        raise error(TypeError, "give output_signature, or else output_types and any output_shapes")
    if signature is not None:
        return checked_signature(signature)
    unshaped = Structure(nest.map_structure(lambda dtype: TensorSpec(None, dtype), types))
    if shapes is None:
        return unshaped
    pairs = zip(unshaped.at_leaves(shapes), unshaped.leaves, strict=True)
    return Structure(unshaped.filled([TensorSpec(shape, spec.dtype) for shape, spec in pairs]))


def batch_size_of(size: Any, drop_remainder: Any) -> int | None:
    """If every batch is known to have it."""
    known = get_static_value(size) if get_static_value(drop_remainder) else None
    return None if known is None or known < 1 else int(known)


def padding(
    structure: Structure, shapes: Any, values: Any
) -> tuple[Structure, list[Tensor], list[Tensor]]:
    """What padded elements are like and, for each tensor, its sizes or -1, and its filler."""
    leaves = structure.leaves
    if not all(isinstance(each, TensorSpec) for each in leaves):
        raise error(TypeError, f"only dense tensors can be padded, not those of {structure}")
    given = [each.shape for each in leaves] if shapes is None else structure.at_leaves(shapes)
    fills = structure.at_leaves(values) if nest.is_nested(values) else [values] * len(leaves)
    sizes = list(map(as_sizes, given))
    specs = []
    for spec, own in zip(leaves, sizes, strict=True):
        shape = known_shape(own)
        pairs = zip(spec.shape.dims or (), shape, strict=False)
        if spec.shape.rank not in (None, shape.rank) or any(
            have is not None and want is not None and have > want for have, want in pairs
        ):
            raise error(ValueError, f"a tensor of shape {spec.shape} cannot be padded to {shape}")
        specs.append(TensorSpec(shape, spec.dtype))
    return Structure(structure.filled(specs)), sizes, list(map(_filler, leaves, fills))


def known_shape(sizes: Tensor) -> TensorShape:
    known = known_integers(sizes) or (None,) * (sizes.shape[0] or 0)
    return TensorShape([None if size == -1 else size for size in known])


def as_sizes(shape: Any) -> Tensor:
    """With -1 for None."""
    if isinstance(shape, TensorShape) and shape.rank is None:
        raise error(ValueError, "give padded_shapes, as the rank of a tensor is unknown")
    if isinstance(shape, Operand):
        return cast_tensor(to_tensor(shape), dtypes.int64)
    listed = [shape] if shape is None or isinstance(shape, int) else shape
    sizes = [cast_tensor(to_tensor(-1 if x is None else x), dtypes.int64) for x in listed]
    return to_tensor(sizes, dtypes.int64)


def _filler(spec: TensorSpec, value: Any) -> Tensor:
    x = zero(spec.dtype) if value is None else to_tensor(value, spec.dtype)
    if x.dtype is not spec.dtype or x.ndim:
        kind = ValueError if x.ndim else TypeError
        raise error(kind, f"a padding value must be one {spec.dtype.name}, not {value!r:.80}")
    return x


def _last_open_axis(spec: Spec) -> int | None:
    dims = spec.shape.dims if type(spec) is TensorSpec else None
    return max((axis for axis, size in enumerate(dims or ()) if size is None), default=None)


def as_ragged(leaf: Any, splits_dtype: dtypes.DType) -> Any:
    """With row splits down to the last axis whose size is open, unless that is the first."""
    axis = isinstance(leaf, Tensor) and _last_open_axis(TensorSpec.from_tensor(leaf))
    if not axis:
        return leaf
    return RaggedTensor.from_tensor(leaf, ragged_rank=axis, row_splits_dtype=splits_dtype)


def as_ragged_spec(spec: Spec, splits_dtype: dtypes.DType) -> Spec:
    """For what `as_ragged` has left dense."""
    is_row = _last_open_axis(spec) == 0
    return RaggedRowSpec(spec.shape, spec.dtype, splits_dtype) if is_row else spec
