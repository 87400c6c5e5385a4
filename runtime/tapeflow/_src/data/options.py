"""TensorFlow's hints on how to run a dataset, and the constants of tf.data."""

from __future__ import annotations

import enum
from typing import Any

from tapeflow._src.base.errors import error
from tapeflow._src.export import export

_GROUPS = {
    "autotune": "enabled cpu_budget ram_budget autotune_algorithm initial_parallelism "
    "min_parallelism",
    "experimental_distribute": "auto_shard_policy num_devices",
    "experimental_optimization": "apply_default_optimizations filter_fusion "
    "filter_parallelization inject_prefetch map_and_batch_fusion map_and_filter_fusion map_fusion "
    "map_parallelization noop_elimination parallel_batch seq_interleave_prefetch "
    "shuffle_and_repeat_fusion",
    "threading": "max_intra_op_parallelism private_threadpool_size",
}
_SETTINGS = (
    "deterministic experimental_deterministic experimental_external_state_policy "
    "experimental_slack experimental_symbolic_checkpoint experimental_warm_start dataset_name"
)


@export("data.experimental.AutoShardPolicy")
class AutoShardPolicy(enum.IntEnum):
    """How TensorFlow shares a dataset among hosts. Here one process reads it for all replicas."""

    OFF = -1
    AUTO = 0
    FILE = 1
    DATA = 2
    HINT = 3


@export("data.experimental.ExternalStatePolicy")
class ExternalStatePolicy(enum.Enum):
    """What TensorFlow does on saving an iterator that calls Python. Here it is always saved."""

    WARN = 0
    IGNORE = 1
    FAIL = 2


@export("data.Options")
class Options:
    """TensorFlow's hints, such as `deterministic` and `threading.private_threadpool_size`.

    They are kept and merged, and change nothing: the order is always the deterministic one.
    """

    def __init__(self) -> None:
        vars(self).update(dict.fromkeys(_SETTINGS.split()))
        for name, settings in _GROUPS.items():
            vars(self)[name] = group = object.__new__(Options)
            vars(group).update(dict.fromkeys(settings.split()))
        vars(self)["experimental_threading"] = vars(self)["threading"]

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"there is no option `{name}`; there are {', '.join(vars(self))}")

    def __setattr__(self, name: str, value: object) -> None:
        getattr(self, name)
        vars(self)[name] = value

    def merge(self, options: Options) -> Options:
        """New options, in which those that `options` sets prevail."""
        if not isinstance(options, Options):
            raise error(TypeError, f"expected tf.data.Options, not a {type(options).__name__}")
        merged = object.__new__(Options)
        for name, mine in vars(self).items():
            theirs = vars(options)[name]
            if isinstance(mine, Options):
                theirs = mine.merge(theirs)
            vars(merged)[name] = mine if theirs is None else theirs
        return merged
