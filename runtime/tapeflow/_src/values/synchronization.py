"""How the copies of a variable on a strategy's replicas make one value."""

import enum
from typing import TypeVar

from tapeflow._src.base.errors import error
from tapeflow._src.export import export

_Choice = TypeVar("_Choice", bound=enum.Enum)


@export("VariableSynchronization")
class VariableSynchronization(enum.Enum):
    """When the replicas' values are combined: at each write, as AUTO does, or at each read.

    NONE is for a variable that no strategy holds.
    """

    AUTO = 0
    NONE = 1
    ON_WRITE = 2
    ON_READ = 3


@export("VariableAggregation")
class VariableAggregation(enum.Enum):
    """How the replicas' values are combined. With NONE, they must be equal."""

    NONE = 0
    SUM = 1
    MEAN = 2
    ONLY_FIRST_REPLICA = 3


def member_of(choices: type[_Choice], given: _Choice | int) -> _Choice:
    try:
        return choices(given)
    except ValueError:
        names = ", ".join(f"tf.{each}" for each in choices)
        raise error(ValueError, f"expected one of {names}, not {given!r}") from None
