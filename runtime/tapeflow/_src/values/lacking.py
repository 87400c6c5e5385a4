"""Members of TensorFlow's tensors and variables that ours lack. Python would offer another."""

from typing import NoReturn

from tapeflow._native import Operand, Tensor
from tapeflow._src.values.variable import Variable

_LACKING = {
    Tensor: """
        backing_device consumers cpu eval experimental_ref gpu graph is_packed op value_index
    """,
    Variable: """
        batch_scatter_update count_up_to create eval experimental_ref from_proto graph
        initial_value initialized_value initializer is_initialized load op read_value_no_copy
        scatter_div scatter_nd_max scatter_nd_min set_shape to_proto
    """,
}


class Lacking:
    """Stands in a class for one member. A `__getattr__` would slow the use of all the others."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __get__(self, instance: object, owner: type | None = None) -> NoReturn:
        # With no name, the traceback adds no guess.
        raise AttributeError(f"TensorFlow's {self._path} is missing from tapeflow", name=None)


def _present_members(self: object) -> list[str]:
    lacking = {name for name in dir(type(self)) if not hasattr(type(self), name)}
    return [name for name in object.__dir__(self) if name not in lacking]


def mark_lacking_members() -> None:
    Operand.__dir__ = _present_members  # type: ignore[method-assign]
    for owner, names in _LACKING.items():
        for name in names.split():
            if not hasattr(owner, name):
                setattr(owner, name, Lacking(f"{owner.__name__}.{name}"))
