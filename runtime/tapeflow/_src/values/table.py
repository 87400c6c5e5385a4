"""What saving knows of lookup tables, which it need not import to look for them."""

import abc

from tapeflow._src.values.variable import Variable


class Table(abc.ABC):
    """The tables are registered, not derived, so that help() shows no private base."""

    _state: dict[str, Variable]  # Empty for a static one, which is part of the program.
    _is_in_checkpoints: bool
