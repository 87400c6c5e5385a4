"""The states that tf.random's ops draw from.

Eager ops follow TensorFlow draw for draw, which takes Python's Mersenne Twister. A graph cannot
call that, so traced ops keep their states in variables, which `set_seed` restarts too.
"""

import itertools
import os
import weakref
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes, scope
from tapeflow._src.base.arguments import as_int
from tapeflow._src.base.executors import executing_eagerly, executing_on
from tapeflow._src.base.forking import ForkSafeLock, in_forked_child
from tapeflow._src.base.primitives import p
from tapeflow._src.base.runs import once
from tapeflow._src.export import export
from tapeflow._src.ops.sizes import Size, Sizes, count_of
from tapeflow._src.random.distributions import STEPS_PER_NUMBER, state_of
from tapeflow._src.values.variable import Variable

_LARGEST_SEED = 2**31 - 1
_DEFAULT_GLOBAL_SEED = 87654321
# That of the traced ops with no seed of their own. No op's seed selects it.
_SHARED_STREAM = 2**32


class _Streams:
    """One eager stream for each kind of op and seed, as TensorFlow has one for each kernel."""

    def __init__(self, global_seed: int | None) -> None:
        self.global_seed = global_seed
        self.positions: dict[str, int] = {}
        self.op_seeds: Any = None
        if global_seed is not None:
            import random  # Slow to import, and most programs need it late or never.

            self.op_seeds = random.Random(global_seed)

    def start(self, stream: int, position: int = 0) -> Tensor:
        if stream == _SHARED_STREAM and self.global_seed is None:
            return to_tensor(memoryview(os.urandom(24)).cast("q"))
        key = _DEFAULT_GLOBAL_SEED if self.global_seed is None else self.global_seed % _LARGEST_SEED
        return state_of(position, stream if stream or key else _LARGEST_SEED, key)

    def reserve(self, kind: str, stream: int, count: int) -> Tensor:
        if stream != _SHARED_STREAM:
            with _lock:
                position = self.positions.get(name := f"{kind} {stream}", 0)
                self.positions[name] = position + count * STEPS_PER_NUMBER
            return self.start(stream, position)
        if self.op_seeds is None:
            return self.start(stream)
        return self.start(self.op_seeds.randint(0, _LARGEST_SEED) % _LARGEST_SEED)


def _new_variable(stream: int) -> Variable:
    outer_home, scope.current.home = scope.current.home, None
    try:
        with executing_on(None, []):
            variable = Variable(_streams.start(stream), trainable=False, name="random_state")
    finally:
        scope.current.home = outer_home
    variable._is_random_state = True
    _variables[stream, next(_serials)] = variable
    return variable


_lock, _serials = ForkSafeLock(), itertools.count()
_streams = _Streams(None)
_variables: weakref.WeakValueDictionary[tuple[int, int], Variable] = weakref.WeakValueDictionary()
_shared = _new_variable(_SHARED_STREAM)


def reserve(kind: str, op_seed: int | None, shape: Sizes | Tensor) -> Tensor:
    """The state for a draw of this shape. Later draws get other numbers."""
    stream = _SHARED_STREAM if op_seed is None else as_int(op_seed) % _LARGEST_SEED
    if executing_eagerly():
        count = 0 if op_seed is None else int(scope.alike_on_replicas(count_of(shape)))
        return once(lambda: scope.distinct_on_replicas(_streams.reserve(kind, stream, count)))
    # As in TensorFlow, each traced op with a seed has a stream to itself.
    with _lock:
        variable = _shared if op_seed is None else _new_variable(stream)
    state = _advanced(variable, scope.alike_on_replicas(count_of(shape)))
    return scope.distinct_on_replicas(state)


def _advanced(variable: Variable, count: Size) -> Tensor:
    """The state before. A graph makes an update and the read after it one atomic step."""
    step = to_tensor([STEPS_PER_NUMBER, 0, 0], dtypes.int64) * count
    return variable.assign_add(step).read_value() - step  # type: ignore[no-any-return]


def split_off() -> Tensor:
    """A state that follows from the global seed, and takes no number away from eager ops."""
    drawn = p.random_uniform(_advanced(_shared, 3), (3,), dtypes.uint64)
    return p.bitcast(drawn, dtypes.int64)


def is_shared(value: object) -> bool:
    """Whether it is the variable of the traced ops that have no seed."""
    return value is _shared


def private_state() -> Variable:
    """To take the place of that variable in a graph. `set_seed` leaves it alone."""
    variable = scope.made_at(None, lambda: Variable(state_of(0, 0, 0), trainable=False))
    variable._is_random_state = True
    return variable


@export("random.set_seed")
def set_seed(seed: int | None) -> None:
    """Set the global seed and restart every stream, so that the draws that follow repeat."""
    once(lambda: _restart(seed))


def _restart(seed: int | None) -> None:
    global _streams
    with _lock, executing_on(None, []):
        _streams = _Streams(None if seed is None else as_int(seed))
        for (stream, _), variable in list(_variables.items()):
            variable.assign(_streams.start(stream))


def get_state() -> dict[str, Any]:
    """As JSON can hold it. The streams of traced ops with seeds of their own are not in it."""
    with _lock, executing_on(None, []):
        return {
            "seed": _streams.global_seed,
            "positions": dict(_streams.positions),
            "op_seeds": _streams.op_seeds and list(_streams.op_seeds.getstate()[1]),
            "traced": _shared.numpy().tolist(),
        }


def set_state(state: dict[str, Any]) -> None:
    set_seed(state["seed"])
    with _lock, executing_on(None, []):
        _streams.positions.update(state["positions"])
        if _streams.op_seeds:
            _streams.op_seeds.setstate((_streams.op_seeds.VERSION, tuple(state["op_seeds"]), None))
        _shared.assign(state["traced"])


def _part_from_parent() -> None:
    if _streams.global_seed is None:
        with executing_on(None, []):
            _shared.assign(_streams.start(_SHARED_STREAM))


in_forked_child(_part_from_parent)
