"""A stream of random numbers whose state is a variable."""

from __future__ import annotations

import os
from typing import Any, Self

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes, scope
from tapeflow._src.base.aliases import DTypeLike, IntsLike, TensorLike
from tapeflow._src.base.dtypes import as_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.executors import init_scope
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.ops.sizes import Sizes, as_shape, as_size, as_sizes, count_of, is_known
from tapeflow._src.random import distributions
from tapeflow._src.random.distributions import state_of
from tapeflow._src.random.stateless import check_algorithm
from tapeflow._src.values.conversion import cast_tensor
from tapeflow._src.values.variable import Variable

_PHILOX = 1
_LOW_WORD, _HIGH_WORD, _KEY_WORD = np.eye(3, dtype=np.int64)


def _state_from_seed(seed: Any) -> Tensor:
    if isinstance(seed, int):
        return state_of(seed, seed >> 64, seed >> 128)
    words = (0, 0, 0, *as_sizes(seed)[:3])[-3:]
    return state_of(*words) if all(map(is_known, words)) else to_tensor(words, dtypes.int64)


def _as_state(value: TensorLike) -> Tensor:
    are_bits = isinstance(value, np.ndarray) and value.dtype == np.uint64
    return cast_tensor(to_tensor(value, None if are_bits else dtypes.int64), dtypes.int64)


@export("random.Generator", "random.experimental.Generator")
class Generator:
    """Draws that depend only on this object's state. Give each thread a generator of its own."""

    def __init__(
        self,
        copy_from: Generator | None = None,
        state: TensorLike | None = None,
        alg: str | int | None = None,
    ) -> None:
        check_algorithm(alg)
        initial = state if copy_from is None else copy_from.state
        if initial is None or (copy_from is not None and state is not None):
            raise error(ValueError, "pass either copy_from or state, or use Generator.from_seed")
        self._state = Variable(_as_state(initial), trainable=False, name="StateVar", shape=[3])
        self._state._is_random_state = True

    @classmethod
    def from_seed(cls, seed: IntsLike, alg: str | int | None = None) -> Self:
        """A generator that starts from an integer of up to 192 bits, or a vector of them."""
        return cls(state=_state_from_seed(seed), alg=alg)

    @classmethod
    def from_state(cls, state: TensorLike, alg: str | int | None) -> Self:
        """A generator that goes on from another's `state`."""
        return cls(state=state, alg=alg)

    @classmethod
    def from_non_deterministic_state(cls, alg: str | int | None = None) -> Self:
        """A generator seeded by the operating system."""
        return cls.from_seed(int.from_bytes(os.urandom(24)), alg)

    @property
    def state(self) -> Variable:
        """Three int64 words: the counter's two, then the key."""
        return self._state

    @property
    def key(self) -> Tensor:
        """The last word of the state."""
        return self._state.read_value()[-1]

    @property
    def algorithm(self) -> int:
        """TensorFlow's number for Philox."""
        return _PHILOX

    def reset(self, state: TensorLike) -> None:
        """Go on from this state."""
        self._state.assign(_as_state(state))

    def reset_from_seed(self, seed: IntsLike) -> None:
        """Start again as `from_seed` would."""
        self.reset(_state_from_seed(seed))

    def skip(self, delta: int) -> Tensor:
        """Move on as if that many numbers were drawn. Returns the state before."""
        before = self._state.read_value()
        steps = as_size(delta) * distributions.STEPS_PER_NUMBER
        step = state_of(steps, steps >> 64, 0) if is_known(steps) else steps * _LOW_WORD
        after = before + step
        # The counter's low word carries into its high one.
        has_wrapped = p.cast(after, dtypes.uint64) < p.cast(before, dtypes.uint64)
        self._state.assign(after + p.select(has_wrapped[0], _HIGH_WORD, 0))
        return before

    def _reserve(self, shape: IntsLike) -> tuple[Tensor, Sizes | Tensor]:
        dims = as_shape(shape)
        state = self.skip(scope.alike_on_replicas(count_of(dims)))
        return scope.distinct_on_replicas(state), dims

    def uniform(
        self,
        shape: IntsLike,
        minval: TensorLike | None = 0,
        maxval: TensorLike | None = None,
        dtype: DTypeLike = dtypes.float32,
        name: str | None = None,
    ) -> Tensor:
        """Uniform in [minval, maxval). Integers with both bounds None cover their whole range."""
        return distributions.uniform(*self._reserve(shape), minval, maxval, dtype)

    def uniform_full_int(
        self, shape: IntsLike, dtype: DTypeLike = dtypes.uint64, name: str | None = None
    ) -> Tensor:
        """Integers over the whole range of their dtype."""
        return p.random_uniform(*self._reserve(shape), as_dtype(dtype))

    def normal(
        self,
        shape: IntsLike,
        mean: TensorLike = 0.0,
        stddev: TensorLike = 1.0,
        dtype: DTypeLike = dtypes.float32,
        name: str | None = None,
    ) -> Tensor:
        """Normally distributed."""
        return distributions.normal(*self._reserve(shape), mean, stddev, dtype, truncated=False)

    def truncated_normal(
        self,
        shape: IntsLike,
        mean: TensorLike = 0.0,
        stddev: TensorLike = 1.0,
        dtype: DTypeLike = dtypes.float32,
        name: str | None = None,
    ) -> Tensor:
        """Normally distributed within two standard deviations."""
        return distributions.normal(*self._reserve(shape), mean, stddev, dtype, truncated=True)

    def make_seeds(self, count: int = 1) -> Tensor:
        """Seeds for the stateless ops, as the columns of a matrix."""
        keys = self.uniform_full_int((1, count), dtypes.int64)
        return p.concat([keys, keys * 0], 0)

    def split(self, count: int = 1) -> list[Generator]:
        """New generators that are independent of this one and of each other."""
        keys = self.uniform_full_int((count,), dtypes.int64)
        return [Generator(state=key * _KEY_WORD) for key in keys]


_global: Generator | None = None


@export("random.get_global_generator", "random.experimental.get_global_generator")
def get_global_generator() -> Generator:
    """The one that was set, or else one that the operating system seeds at the first call."""
    global _global
    if _global is None:
        with init_scope():
            _global = Generator.from_non_deterministic_state()
    return _global


@export("random.set_global_generator", "random.experimental.set_global_generator")
def set_global_generator(generator: Generator) -> None:
    """Replace it. Functions that are traced already keep the old one."""
    global _global
    _global = generator
