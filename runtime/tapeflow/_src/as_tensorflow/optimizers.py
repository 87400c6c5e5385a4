"""Keras takes only its own optimizers, so one of tapeflow's that it is given turns into its twin.

It stays the same object, so what the program does with it afterwards still takes effect.
"""

import functools
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from typing import Any

from tapeflow._src.base.errors import error
from tapeflow._src.optimizers.base import Optimizer

KERAS_OPTIMIZERS = "keras.src.optimizers"


def _become_twin(optimizer: Optimizer, keras_optimizers: Any) -> None:
    name = type(optimizer).__name__
    if optimizer._slots.groups() or int(optimizer._calls):
        reason = f"Keras cannot take over this {name}'s state; use tf.keras.optimizers.{name}"
        raise error(ValueError, reason)
    twin = keras_optimizers.ALL_OBJECTS_DICT[name.lower()](**optimizer.get_config())
    spared = [each.deref() for each in optimizer._undecayed]
    twin.exclude_from_weight_decay(spared, optimizer._undecayed_names)
    if optimizer._schedule is None:
        twin._learning_rate._value = optimizer._rate
    object.__setattr__(optimizer, "__dict__", vars(twin))
    object.__setattr__(optimizer, "__class__", type(twin))


def _taking_ours(function: Callable[..., Any], keras_optimizers: Any) -> Callable[..., Any]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        for each in (*args, *kwargs.values()):
            if isinstance(each, Optimizer):
                _become_twin(each, keras_optimizers)
        return function(*args, **kwargs)

    return call


class _Loader(SourceFileLoader):
    def exec_module(self, module: Any) -> None:
        super().exec_module(module)
        scaler = module.LossScaleOptimizer
        module.get = _taking_ours(module.get, module)
        scaler.__init__ = _taking_ours(scaler.__init__, module)


def keras_optimizers_spec(path: Sequence[str] | None) -> ModuleSpec | None:
    """That of Keras's module, which is adapted as it loads."""
    spec = PathFinder.find_spec(KERAS_OPTIMIZERS, path)
    if spec and isinstance(spec.loader, SourceFileLoader):
        spec.loader = _Loader(spec.name, spec.loader.path)
    return spec
