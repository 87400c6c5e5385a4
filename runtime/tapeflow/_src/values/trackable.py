"""The base of other libraries' layers and variables, which keep track of their own state."""

from typing import Any

from tapeflow._src.base.arguments import is_operand
from tapeflow._src.values.plain_objects import attributes_of


class Trackable:
    """Its state is the variables, modules and trackables in its attributes and their containers.

    Plain objects are not searched, as a layer's lead to all the models that it is part of. One with
    `__tf_tensor__` stands for the variable that it wraps. Unlike Module, it adds no public name.
    """

    def _trackable_children(self, save_type: str = "checkpoint", **options: Any) -> dict[str, Any]:
        """A subclass may hide some from a "checkpoint" or from a "savedmodel"."""
        return attributes_of(self)

    def _serving_function(self) -> Any:
        """The default signature of a model of which it is the root, if it has one of its own."""
        return None


def is_variable_wrapper(value: object) -> bool:
    return isinstance(value, Trackable) and is_operand(value)
