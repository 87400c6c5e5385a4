"""Random numbers. From the same seeds, keys and counters, they are TensorFlow's."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.executors import executing_eagerly, init_scope
from tapeflow._src.base.primitives import p
from tapeflow._src.ops.sizes import as_shape, as_size, count_of, size_at
from tapeflow._src.random import distributions, stateless, streams
from tapeflow._src.random.gamma import gamma_of_shape
from tapeflow._src.random.generator import Generator
from tapeflow._src.tensorflow_formats.table import implements, row
from tapeflow._src.tracing.symbols import get_static_value
from tapeflow._src.values.variable import Variable

_PHILOX = 1
_Draw = Callable[..., Tensor]  # Takes the state, the shape, and then the dtype or the bounds.
_eager_states: dict[object, Variable] = {}


def _bounded(state: Tensor, shape: Any, low: Tensor, high: Tensor) -> Tensor:
    return distributions.uniform(state, shape, low, high, low.dtype)


def _normal(state: Tensor, shape: Any, dtype: DType) -> Tensor:
    return p.random_normal(state, shape, dtype, False)


def _truncated(state: Tensor, shape: Any, dtype: DType) -> Tensor:
    return p.random_normal(state, shape, dtype, True)


def _next_state(kind: object, shape: Any, seed: int, seed2: int) -> Tensor:
    """With seeds, each node has a stream to itself, and so has each kind of eager call."""
    if not seed and not seed2:
        return streams.reserve("", None, shape)
    with init_scope():
        variable = Variable(distributions.state_of(0, seed2, seed), False, name="random_state")
    variable._is_random_state = True
    if executing_eagerly():
        variable = _eager_states.setdefault((kind, seed, seed2), variable)
    return streams._advanced(variable, count_of(shape))


def _seeded(draw: _Draw, shape: Tensor, *options: Any) -> Tensor:
    *settings, seed, seed2 = options
    sizes = as_shape(shape)
    return draw(_next_state(draw, sizes, seed, seed2), sizes, *settings)


def _from_seed(draw: _Draw, shape: Tensor, seed: Tensor, *settings: Any) -> Tensor:
    return draw(stateless.state_of_seed(seed, "philox"), as_shape(shape), *settings)


def _state_of(key: Tensor, counter: Tensor, algorithm: Tensor) -> Tensor:
    stateless.check_algorithm(get_static_value(algorithm))
    return p.bitcast(p.concat([counter[:2], key], 0), dtypes.int64)


def _from_key(draw: _Draw, shape: Tensor, *operands: Any) -> Tensor:
    return draw(_state_of(*operands[:3]), as_shape(shape), *operands[3:])


_BOUNDS, _SEEDS = "minval:T, maxval:T", "seed=0, seed2=0"
_KEY = "key:uint64, counter:uint64, alg"
for _seeded_name, _name, _draw in (
    ("RandomUniform", "RandomUniform", p.random_uniform),
    ("RandomStandardNormal", "RandomNormal", _normal),
    ("TruncatedNormal", "TruncatedNormal", _truncated),
):
    row(f"{_seeded_name}(shape; dtype:type, {_SEEDS}) -> output", partial(_seeded, _draw))
    row(f"Stateless{_name}(shape, seed; dtype=float32) -> output", partial(_from_seed, _draw))
    row(f"Stateless{_name}V2(shape, {_KEY}; dtype=float32) -> output", partial(_from_key, _draw))
row(f"RandomUniformInt(shape, {_BOUNDS}; {_SEEDS}) -> output", partial(_seeded, _bounded))
row(f"StatelessRandomUniformInt(shape, seed, {_BOUNDS}) -> output", partial(_from_seed, _bounded))
row(
    f"StatelessRandomUniformIntV2(shape, {_KEY}, {_BOUNDS}) -> output", partial(_from_key, _bounded)
)
row(
    "StatelessRandomUniformFullInt(shape, seed; dtype=uint64) -> output",
    partial(_from_seed, p.random_uniform),
)
row(
    f"StatelessRandomUniformFullIntV2(shape, {_KEY}; dtype=uint64) -> output",
    partial(_from_key, p.random_uniform),
)
row("StatelessRandomGetAlg() -> alg", lambda: to_tensor(_PHILOX))
row(
    "StatelessMultinomial(logits, num_samples, seed; output_dtype=int64) -> output",
    stateless.stateless_categorical,
)


@implements("StatelessRandomGetKeyCounter(seed) -> key, counter")
def _key_and_counter(seed: Tensor) -> tuple[Tensor, Tensor]:
    words = p.bitcast(stateless.state_of_seed(seed, "philox"), dtypes.uint64)
    return words[2:], words[:2]


row(
    "StatelessRandomGetKeyCounterAlg(seed) -> key, counter, alg",
    lambda seed: (*_key_and_counter(seed), to_tensor(_PHILOX)),
)


@implements("RngReadAndSkip(resource:resource, alg, delta:uint64) -> value")
def _read_and_skip(state: Variable, algorithm: Tensor, delta: Any) -> Tensor:
    stateless.check_algorithm(get_static_value(algorithm))
    with init_scope():
        generator = Generator.from_seed(0)
    generator._state = state
    return generator.skip(delta)


@implements(f"Multinomial(logits, num_samples; {_SEEDS}, output_dtype=int64) -> output")
def _categorical(logits: Tensor, count: Tensor, seed: int, seed2: int, dtype: DType) -> Tensor:
    scores = distributions.class_scores(logits)
    state = _next_state(_categorical, (scores._dims[0], as_size(count)), seed, seed2)
    return distributions.categorical(state, scores, count, dtype)


row(
    f"RandomShuffle(value; {_SEEDS}) -> output",
    lambda x, *seeds: distributions.shuffled(
        x, _next_state(distributions.shuffled, (size_at(x, 0),), *seeds)
    ),
)
row(
    f"StatelessShuffle(value, {_KEY}) -> output",
    lambda x, *key: distributions.shuffled(x, _state_of(*key)),
)


row("StatelessRandomGammaV2(shape, seed, alpha) -> output", partial(_from_seed, gamma_of_shape))
row(f"StatelessRandomGammaV3(shape, {_KEY}, alpha) -> output", partial(_from_key, gamma_of_shape))
