"""What a thread's `with` blocks have said about devices. It loads with tapeflow: keep it tiny."""

from _thread import _local  # `threading` is slow to import.
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from tapeflow._native import Operand, Tensor
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.base.name_scope import name_scope
from tapeflow._src.base.primitives import p

_Result = TypeVar("_Result")

# A stream reserves 256 steps for each number, and most draws take a step for four.
_AMPLE_DRAW = 2**26
# The name scopes of values that a graph, traced with no replicas, must sum if it is run on some.
SUM_OVER_REPLICAS = "sum_over_replicas"
DENSE_GRADIENT, SPARSE_GRADIENT = "dense_gradient_to_sum", "sparse_gradient_to_sum"
# That of an optimizer's step whose gradients were stored with no mark.
UNMARKED_STEP = "step_with_unmarked_gradients"


class _Scope(_local):
    # Where eager ops run. None leaves it to their operands.
    device: Any = None
    # Gives a new variable its value, by `home.create(variable, value)`. None stands for CPU:0.
    home: Any = None
    # The replicas that run this code, if any. Python code can see them, so they key traces.
    replicas: Any = None
    # Whether the replicas have handed over to code that runs once for them all.
    is_merging = False
    # Stands for the settings that traced code has made for its callees, so it keys their traces.
    traced_settings: object = None


current = _Scope()


def made_beside(variable: Any, make: Callable[[], _Result]) -> _Result:
    """Call `make`, whose new variables go to the devices of this one."""
    return made_at(None if variable._handle is None else variable._handle.home, make)


def made_at(home: Any, make: Callable[[], _Result]) -> _Result:
    outer, current.home = current.home, home
    try:
        return make()
    finally:
        current.home = outer


def summed_over_replicas(gradients: list[Any]) -> list[Any]:
    """Inside `strategy.run`, each gradient's sum over the replicas."""
    if current.replicas is not None:
        summed: list[Any] = current.replicas.summed(gradients)
        return summed
    if executing_eagerly():
        return gradients
    for sparse in (each for each in gradients if not isinstance(each, Operand)):
        marked(sparse.values, SPARSE_GRADIENT)
    return [marked(x, DENSE_GRADIENT) if isinstance(x, Operand) else x for x in gradients]


def marked(x: Operand, mark: str) -> Tensor:
    """The same value, which `devices/adapting.py` can find in a graph, also in a stored one."""
    with nullcontext() if current.is_merging else name_scope(mark):
        return p.identity(x)


def updating_once(variables: Callable[[], list[Any]]) -> AbstractContextManager[None]:
    """A block for updates that are made of sums over the replicas, and must not be summed again."""
    replicas = current.replicas
    return nullcontext() if replicas is None else replicas.updating_once(variables())


def adapted_to_replicas(graph: _Result) -> _Result:
    """The graph as it would be if it had been traced for the replicas that run this code."""
    return graph if current.replicas is None else current.replicas.adapted(graph)


def distinct_on_replicas(state: _Result) -> _Result:
    """On a parallel device, a random state that gives each replica numbers of its own."""
    return state if current.replicas is None else current.replicas.distinct(state)


def alike_on_replicas(count: Any) -> Any:
    """How many numbers a draw reserves. Replicas share a stream, but their shapes may differ."""
    return count if current.replicas is None or isinstance(count, int) else _AMPLE_DRAW


def replicas_disagree(condition: object) -> bool:
    """If so, Python cannot branch on it, but a graph can, on each replica."""
    handle = condition._handle if isinstance(condition, Operand) else None
    return handle is not None and handle.disagrees()
