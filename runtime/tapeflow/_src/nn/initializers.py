"""The initializers that need no Keras. Each is called with a shape, and gives a tensor."""

from __future__ import annotations

from typing import Any, Self

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntsLike, TensorLike, named_in_types
from tapeflow._src.export import export
from tapeflow._src.ops.creation import ones, zeros
from tapeflow._src.random.seeded import normal, uniform
from tapeflow._src.random.stateless import stateless_normal, stateless_uniform
from tapeflow._src.values.conversion import constant


@export("types.Initializer")
@named_in_types
class Initializer:
    """The base of tf.zeros_initializer and its kin."""

    def get_config(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return dict(vars(self))

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """The inverse of `get_config`."""
        return cls(**config)


@export("zeros_initializer")
class Zeros(Initializer):
    """Gives zeros."""

    def __call__(self, shape: IntsLike, dtype: DTypeLike = dtypes.float32) -> Tensor:
        return zeros(shape, dtype)


@export("ones_initializer")
class Ones(Initializer):
    """Gives ones."""

    def __call__(self, shape: IntsLike, dtype: DTypeLike = dtypes.float32) -> Tensor:
        return ones(shape, dtype)


@export("constant_initializer")
class Constant(Initializer):
    """Gives one number everywhere, or as many numbers as the shape has places."""

    def __init__(self, value: TensorLike = 0, support_partition: bool = False) -> None:
        self.value = value

    def __call__(self, shape: IntsLike, dtype: DTypeLike | None = None) -> Tensor:
        return constant(self.value, dtype, shape)


@export("random_normal_initializer")
class RandomNormal(Initializer):
    """Gives draws of `tf.random.normal`. With a seed, each call gives the same."""

    def __init__(self, mean: float = 0.0, stddev: float = 0.05, seed: int | None = None) -> None:
        self.mean, self.stddev, self.seed = mean, stddev, seed

    def __call__(self, shape: IntsLike, dtype: DTypeLike = dtypes.float32) -> Tensor:
        if self.seed is None:
            return normal(shape, self.mean, self.stddev, dtype)
        return stateless_normal(shape, [self.seed, 0], self.mean, self.stddev, dtype)


@export("random_uniform_initializer")
class RandomUniform(Initializer):
    """Gives draws of `tf.random.uniform`. With a seed, each call gives the same."""

    def __init__(
        self, minval: float = -0.05, maxval: float = 0.05, seed: int | None = None
    ) -> None:
        self.minval, self.maxval, self.seed = minval, maxval, seed

    def __call__(self, shape: IntsLike, dtype: DTypeLike = dtypes.float32) -> Tensor:
        if self.seed is None:
            return uniform(shape, self.minval, self.maxval, dtype)
        return stateless_uniform(shape, [self.seed, 0], self.minval, self.maxval, dtype)
