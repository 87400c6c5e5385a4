"""TensorFlow's composite tensors as ours."""

from typing import Any

from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import UnimplementedError, error
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.io.fields import Malformed
from tapeflow._src.values.composite import Pieces, taken_apart
from tapeflow._src.values.indexed_slices import form_of
from tapeflow._src.values.tensor_spec import TensorSpec

_SPARSE, _SLICES, _RAGGED = 1, 2, 3  # Of TensorFlow's enum TypeSpecClass.


class _SlicesSpec:
    def __init__(
        self,
        shape: TensorShape,
        dtype: DType,
        of_indices: DType,
        of_shape: DType | None,
        rows: TensorShape,
    ) -> None:
        self.parts = [TensorSpec(rows.concatenate(shape[1:]), dtype), TensorSpec(rows, of_indices)]
        if of_shape is not None:
            self.parts.append(TensorSpec([shape.rank], of_shape))


@taken_apart.register(_SlicesSpec)
def _pieces(spec: _SlicesSpec) -> Pieces:
    return form_of(spec.parts), spec.parts


def outline(kind: int, name: str, state: Any) -> object:
    from tapeflow._src.ragged.spec import RaggedTensorSpec  # Most models need none of it.
    from tapeflow._src.sparse.tensor import SparseTensorSpec

    classes = {_SPARSE: SparseTensorSpec, _SLICES: _SlicesSpec, _RAGGED: RaggedTensorSpec}
    if kind not in classes:
        raise error(UnimplementedError, f"tapeflow cannot pass a {name or 'composite'!r:.80}")
    try:
        return classes[kind](*state)
    except (AttributeError, TypeError, ValueError) as mistake:
        raise Malformed(f"the spec of a composite tensor is wrong: {mistake}") from None


def sparse(shape: Any, dtype: Any) -> object:
    return outline(_SPARSE, "", (shape, dtype))
