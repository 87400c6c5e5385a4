"""Ops by which TensorFlow's graphs order their work. Here, effects keep the program's order."""

import time
from collections.abc import Sequence
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind
from tapeflow._src.tracing.host import host_primitive
from tapeflow._src.tracing.symbols import Symbol


@export("group")
def group(*inputs: Any, name: str | None = None) -> None:
    """Nothing: its inputs have run, or will in their turn."""


@export("no_op")
def no_op(name: str | None = None) -> None:
    """Nothing."""


@export("tuple")
def tuple_(
    tensors: Sequence[TensorLike | None], control_inputs: Any = None, name: str | None = None
) -> list[Tensor | None]:
    """The same tensors."""
    return [None if each is None else to_tensor(each) for each in tensors]


@export("is_symbolic_tensor")
def is_symbolic_tensor(tensor: object) -> bool:
    """Whether it is a tensor of a function that is being traced."""
    return isinstance(tensor, Tensor) and type(tensor._handle) is Symbol


def _time_rule() -> Kind:
    return dtypes.float64, ()


@host_primitive("clock.now", _time_rule, has_effect=True)
def _now() -> float:
    return time.time()


@export("timestamp")
def timestamp(name: str | None = None) -> Tensor:
    """The seconds since 1970, in float64, at the time that it runs."""
    return _now()
