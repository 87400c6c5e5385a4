"""A graph that is thrown away, for finding the shapes and dtypes of results without computing."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Self

from tapeflow._native import Tensor
from tapeflow._src.base.aliases import DTypeLike, ShapeLike
from tapeflow._src.base.dtypes import as_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.tracing.trace import Trace

_innermost: ContextVar[Trace | None] = ContextVar("scratch", default=None)


class ScratchGraph:
    def __init__(self, name: str) -> None:
        self.name = name

    @contextmanager
    def as_default(self) -> Iterator[Self]:
        """A block whose ops, effects included, never run."""
        trace = Trace(self.name)
        token = _innermost.set(trace)
        try:
            with trace.active():
                yield self
        finally:
            _innermost.reset(token)
            trace.finish([])


def placeholder(dtype: DTypeLike, shape: ShapeLike = None, name: str | None = None) -> Tensor:
    """A tensor of the scratch graph that has no value."""
    trace = _innermost.get()
    if trace is None:
        raise error(
            RuntimeError,
            "a placeholder needs a graph, and tapeflow has none of TensorFlow 1's; "
            "use the arguments of a tf.function",
        )
    return trace.add_input((as_dtype(dtype), TensorShape(shape)._dims), name or "Placeholder")
