"""Calls of `tf.raw_ops`, in one module for each family of the table."""

import importlib
import pkgutil
from typing import NamedTuple

import numpy as np


class Case(NamedTuple):
    op: str
    family: str
    arguments: dict  # NumPy arrays become tensors, and other values are passed as they are.
    program: object
    tolerance: float | None


CASES = []
_random = np.random.default_rng(0)
_family = ""


def case(ops, program=None, /, tolerance=None, **arguments):
    """A call of each of `ops`. Where state is involved, `program(tf, op)` makes the call."""
    CASES.extend(Case(op, _family, arguments, program, tolerance) for op in ops.split())


def floats(*shape, dtype=np.float32):
    return np.asarray(_random.standard_normal(shape), dtype)


def uniform(*shape, low=0.1, high=0.9):
    return np.asarray(_random.uniform(low, high, shape), np.float32)


def ints(*shape, low=0, high=10, dtype=np.int32):
    return np.asarray(_random.integers(low, high, shape), dtype)


def strings(values):
    return np.array(values, object)


def all_cases():
    global _family, _random
    for module in pkgutil.iter_modules(__path__):
        _family, _random = module.name, np.random.default_rng(0)
        importlib.import_module(f"{__name__}.{module.name}")
    return CASES
