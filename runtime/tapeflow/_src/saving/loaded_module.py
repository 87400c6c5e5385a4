"""What stands in for a module whose class is not there."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from tapeflow._src.base.errors import error
from tapeflow._src.export import export
from tapeflow._src.functions.concrete import ConcreteFunction
from tapeflow._src.values.module import Module

DEFAULT_SIGNATURE: str = export("saved_model.DEFAULT_SERVING_SIGNATURE_DEF_KEY")("serving_default")


@export("saved_model.LoadedModule")
class LoadedModule(Module):
    """A module with the variables, functions and submodules of one that was saved."""

    __slots__ = ("_signatures",)  # Apart from the attributes, which are searched for state.

    def __init__(self) -> None:
        """Use tf.saved_model.load to get one."""
        super().__init__()
        self._signatures: dict[str, ConcreteFunction] = {}

    @property
    def signatures(self) -> Mapping[str, ConcreteFunction]:
        """The functions that were saved as signatures. They take and give tensors by name."""
        return MappingProxyType(self._signatures)

    @property
    def variables(self) -> Any:
        """The list of this name that a Keras model saved, or else as for any module."""
        return self._saved_list("variables")

    @property
    def trainable_variables(self) -> Any:
        """Like `variables`."""
        return self._saved_list("trainable_variables")

    @property
    def non_trainable_variables(self) -> Any:
        """Like `variables`."""
        return self._saved_list("non_trainable_variables")

    def _saved_list(self, name: str) -> Any:
        return vars(self)[name] if name in vars(self) else getattr(super(), name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Call the saved `__call__`."""
        if "__call__" not in vars(self):
            raise error(TypeError, "the saved object had no `__call__` that was a tf.function")
        return vars(self)["__call__"](*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        saved = ", ".join(each for each in vars(self) if not each.startswith("_")) or "nothing"
        raise AttributeError(f"{name!r} was not saved; this object has {saved}")
