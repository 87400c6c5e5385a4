"""TensorFlow's composite tensors as ours."""

from typing import Any

from tapeflow._src.base.errors import UnimplementedError, error


def outline(kind: int, name: str, state: Any) -> Any:
    raise error(UnimplementedError, f"tapeflow cannot pass a {name or 'composite'!r:.80}")


def sparse(shape: Any, dtype: Any) -> Any:
    return outline(1, "SparseTensor", None)
