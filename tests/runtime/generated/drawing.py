"""Random shapes, dtypes, axes and arrays, some of them wrong on request."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

WIDE = ("float32", "float64")
FLOATS = ("float16", *WIDE, *WIDE)
SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
NUMBERS = (*FLOATS, *SIGNED, *UNSIGNED)
ANY = (*NUMBERS, "bool")

GENERATORS = {}


def generator(function):
    GENERATORS[function.__name__] = function
    return function


@dataclass
class Case:
    """`run(tf, *tensors)` should give `reference(*arrays)`, if NumPy has an answer."""

    label: str
    run: Callable
    arrays: list
    reference: Callable | None

    def __str__(self):
        return f"{self.label} on {[f'{x.dtype}{list(x.shape)}' for x in self.arrays]}"


def call(name, arrays, reference, *args, **kwargs):
    """The case that calls tf.NAME on the arrays, followed by the other arguments."""
    label = f"{name}{args or ''}{kwargs or ''}"
    return Case(
        label, lambda tf, *xs: attrgetter(name)(tf)(*xs, *args, **kwargs), arrays, reference
    )


class Draw:
    """With `faulty`, one choice in about eight is a mistake."""

    def __init__(self, seed, faulty):
        self.rng, self.faulty = np.random.default_rng(seed), faulty

    def slips(self):
        return self.faulty and self.chance(0.12)

    def chance(self, probability=0.5):
        return bool(self.rng.random() < probability)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def integer(self, low, high):
        """Both ends are included."""
        if self.slips():
            return self.pick([low - 1, high + 1, high + 3])
        return int(self.rng.integers(low, max(low, high) + 1))

    def size(self, least=0):
        return max(least, self.pick([0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5, 5, 7, 9, 17]))

    def shape(self, min_rank=0, max_rank=4, least=0):
        return tuple(self.size(least) for _ in range(self.rng.integers(min_rank, max_rank + 1)))

    def axis(self, shape):
        return self.integer(-len(shape), len(shape) - 1)

    def axes(self, shape):
        chosen = self.rng.permutation(len(shape))[: self.rng.integers(len(shape) + 1)]
        axes = [int(axis) - len(shape) * self.chance() for axis in chosen]
        return [*axes, self.axis(shape)] if self.slips() else axes

    def dtype(self, choices):
        return self.pick(ANY if self.slips() else choices)

    def broadcastable(self, shape):
        tail = shape[self.rng.integers(len(shape) + 1) :] if self.chance() else shape
        return tuple(1 if self.chance(0.25) else size for size in tail)

    def array(self, shape, dtype, low=-4, high=4):
        """Floats are multiples of 1/16, so that ties occur and most sums are exact."""
        shape = [max(0, size) for size in shape]
        if shape and self.faulty and self.chance(0.05):
            shape[self.rng.integers(len(shape))] += 1
        if dtype == "bool":
            return np.asarray(self.rng.random(shape) < 0.5)
        if dtype.startswith("float"):
            return np.asarray(self.rng.integers(low * 16, high * 16 + 1, shape) / 16, dtype)
        low = max(low, 0) if dtype.startswith("uint") else low
        return np.asarray(self.rng.integers(low, high + 1, shape)).astype(dtype)

    def with_edges(self, array):
        if array.dtype.kind != "f" or self.chance(0.7):
            return array
        edges = self.rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0, 1.0], array.shape)
        return np.where(self.rng.random(array.shape) < 0.2, edges, array).astype(array.dtype)

    def indices(self, shape, size):
        dtype = self.pick(["int32", "int64"])
        return self.array(shape, dtype, -self.slips(), max(size - 1, 0) + self.slips())


def draw_case(name, index, faulty=False):
    return GENERATORS[name](Draw([zlib.crc32(name.encode()), index], faulty))
