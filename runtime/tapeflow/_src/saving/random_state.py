"""The state behind tf.random's functions, which lives in no object of the program's."""

from typing import Any

from tapeflow._src.export import export
from tapeflow._src.io import fields
from tapeflow._src.io.fields import require

_TWISTER_WORDS = 624


@export("train.GlobalRandomState")
class GlobalRandomState:
    """Put one in a Checkpoint to save and restore the state that `tf.random.set_seed` starts.

    Then dropout and tf.random's functions go on as if the program had never stopped. Only a traced
    op with a `seed` of its own starts again; use a `tf.random.Generator` there.
    """


def checked(record: object) -> dict[str, Any]:
    """A state that `streams.set_state` will take."""
    seed, traced = fields.optional(record, "seed", int), fields.items(record, "traced", int)
    positions = fields.field(record, "positions", dict)
    is_valid = len(traced) == 3 and all(-(2**63) <= word < 2**63 for word in traced)
    is_valid &= all(type(each) is int and each >= 0 for each in positions.values())
    words = None if seed is None else fields.items(record, "op_seeds", int)
    if words is not None:  # Those of Python's Mersenne Twister, and its place among them.
        is_valid &= len(words) == _TWISTER_WORDS + 1 and words[-1] <= _TWISTER_WORDS
        is_valid &= all(0 <= word < 2**32 for word in words)
    require(is_valid, "the global random state is wrong")
    return {"seed": seed, "positions": positions, "op_seeds": words, "traced": traced}
