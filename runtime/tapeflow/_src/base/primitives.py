"""The native primitives, as attributes of `p`.

A primitive takes its operands, which it converts to tensors, and then its integer attributes.
`p.name(...)` gives the first result and `p.name.many(...)` the list of all.
"""

from typing import TYPE_CHECKING

from tapeflow._native import Primitive, primitives


class _Primitives:
    def __init__(self) -> None:
        vars(self).update(primitives)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Primitive: ...


p = _Primitives()

# What gather and scatter do with an index that is out of range.
FAIL, SKIP_NEGATIVE, SKIP = range(3)
# The `count` with which argsort orders all of the last axis.
WHOLE_AXIS = -1
