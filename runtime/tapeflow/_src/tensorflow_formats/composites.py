"""TensorFlow's composite tensors as ours."""

from typing import Any

from tapeflow._src.base.errors import UnimplementedError, error
from tapeflow._src.io.fields import Malformed

_SPARSE, _RAGGED = 1, 3  # Of TensorFlow's enum TypeSpecClass.


def outline(kind: int, name: str, state: Any) -> object:
    from tapeflow._src.ragged.spec import RaggedTensorSpec  # Most models need none of it.
    from tapeflow._src.sparse.tensor import SparseTensorSpec

    if kind not in (_SPARSE, _RAGGED):
        raise error(UnimplementedError, f"tapeflow cannot pass a {name or 'composite'!r:.80}")
    try:
        return SparseTensorSpec(*state) if kind == _SPARSE else RaggedTensorSpec(*state)
    except (TypeError, ValueError) as mistake:
        raise Malformed(f"the spec of a ragged or sparse tensor is wrong: {mistake}") from None


def sparse(shape: Any, dtype: Any) -> object:
    return outline(_SPARSE, "", (shape, dtype))
