"""Which passes run. Traced functions import this, so it imports none of the passes."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from tapeflow._native import forget_shortcuts
from tapeflow._src.base.errors import error
from tapeflow._src.export import export, namespace
from tapeflow._src.graph.ir import Graph

namespace("config.optimizer", doc="The passes that rewrite traced functions.", lazy=True)

# Changes a graph in place, and says whether it did.
UserPass = Callable[[Graph], bool]


class Options(NamedTuple):
    disable_meta_optimizer: bool = False
    disable_model_pruning: bool = False
    function_optimization: bool = True
    constant_folding: bool = True
    common_subgraph_elimination: bool = True
    arithmetic_optimization: bool = True
    shape_optimization: bool = True
    transpose_folding: bool = True
    loop_optimization: bool = True
    remapping: bool = True
    elementwise_fusion: bool = True
    use_plugin_optimizers: bool = True


# TensorFlow's other options, which name passes that tapeflow does not have.
_WITHOUT_EFFECT = (
    "auto_mixed_precision",
    "auto_mixed_precision_mkl",
    "auto_mixed_precision_onednn_bfloat16",
    "auto_parallel",
    "debug_stripper",
    "dependency_optimization",
    "implementation_selector",
    "layout_optimizer",
    "min_graph_nodes",
    "pin_to_host_optimization",
    "scoped_allocator_optimization",
)

_chosen: dict[str, int] = {}
_user_passes: Sequence[UserPass] = ()
_generation = 0


def current() -> Options:
    return Options(**{name: bool(on) for name, on in _chosen.items() if name in Options._fields})


def generation() -> int:
    """A number that changes whenever optimizing the same graph again might give another."""
    return _generation


def user_passes() -> Sequence[UserPass]:
    return _user_passes


def set_user_passes(passes: Sequence[UserPass]) -> None:
    global _user_passes, _generation
    _user_passes = passes
    _generation += 1
    forget_shortcuts()


@export("config.optimizer.set_experimental_options")
def set_experimental_options(options: Mapping[str, bool | int | None]) -> None:
    """Turn passes on or off, also for functions that were traced before. None resets an option."""
    global _chosen, _generation
    if not isinstance(options, Mapping):
        raise error(TypeError, f"pass a dict such as {{'remapping': False}}, not {options!r}")
    for name, value in options.items():
        if name not in Options._fields + _WITHOUT_EFFECT:
            raise error(
                ValueError, f"there is no option {name!r}; choose from {', '.join(Options._fields)}"
            )
        if value is not None and not isinstance(value, int):
            raise error(TypeError, f"set {name} to True, False or None, not {value!r}")
    _chosen = {name: value for name, value in {**_chosen, **options}.items() if value is not None}
    _generation += 1
    forget_shortcuts()


@export("config.optimizer.get_experimental_options")
def get_experimental_options() -> dict[str, bool | int]:
    """The options that were set, and as in TensorFlow always the two that begin with `disable_`."""
    return {"disable_model_pruning": False, "disable_meta_optimizer": False, **_chosen}
