"""Trading time for memory: making a function's inner values again for its gradient."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tapeflow._native import (
    Operand,
    Tape,
    Tensor,
    current_executor,
    record_op,
    recorders,
)
from tapeflow._src.autodiff.custom import attach
from tapeflow._src.autodiff.reruns import FirstRun, Output, SecondRun
from tapeflow._src.autodiff.tape import load_rules
from tapeflow._src.base import dtypes
from tapeflow._src.base.arguments import user_code
from tapeflow._src.base.bypasses import keeping_history
from tapeflow._src.base.dtypes import is_inexact
from tapeflow._src.base.errors import error
from tapeflow._src.base.executors import executing_on, inside_function
from tapeflow._src.base.primitives import p
from tapeflow._src.base.runs import Run, unseen
from tapeflow._src.export import export
from tapeflow._src.graph.ir import PRIMITIVE
from tapeflow._src.graph.replay import retrace_node
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.sizes import have_same_shape
from tapeflow._src.tracing.recording import value_behind
from tapeflow._src.values import nest

_DIFFERS = (
    "recompute_grad ran a function again for its gradient, and it computed something else. "
    "It must depend on nothing in Python that changes, such as a loop's variable or NumPy's "
    "random numbers; pass that in as an argument"
)


@export("recompute_grad")
def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function to keep none of its inner values, and to compute them again later.

    The gradient is that of the first run, with its random draws and its values of variables.
    Updates of variables, `tf.print` and `tf.numpy_function` happen once.
    """

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        load_rules()
        if inside_function():
            return _traced(lambda: user_code("a recomputed function", f)(*args, **kwargs))
        if not recorders():
            return f(*args, **kwargs)
        # The caller may change the lists and dicts among the arguments.
        same_args, same_kwargs = nest.map_structure(lambda leaf: leaf, (args, kwargs))
        return _eager(lambda: f(*args, **kwargs), lambda: f(*same_args, **same_kwargs))

    return decorated


def _watching(sources: list[Operand]) -> Tape:
    tape = Tape(watches_variables=False)
    for source in sources:
        tape.watch(source)
    return tape


def _eager(call: Callable[[], Any], call_again: Callable[[], Any]) -> Any:
    first = FirstRun()
    result, found = first.call_untaped(call)
    # A tensor has several keys if it is a result, and then its place comes first.
    keys = [*{id(found[key].tensor): key for key in reversed(found)}.values()]
    # Copies, as the outputs will refer to `backward`.
    expected = unseen(
        lambda: [Output(p.identity(found[key].tensor), found[key].sources) for key in keys]
    )

    def backward(upstream: list[Tensor | None]) -> list[Any]:
        tape = _watching(first.sources)
        _, again = SecondRun(first).call(call_again, [*recorders(), tape])
        targets, seeds = [], []
        for key, before, seed in zip(keys, expected, upstream, strict=True):
            if seed is not None:
                unseen(functools.partial(_require_same, before, again.get(key)))
                targets.append(again[key].tensor)
                seeds.append(seed)
        return tape.backward(targets, seeds, first.sources, True)

    record_op(first.sources, [found[key].tensor for key in keys], backward)
    return result


def _require_same(before: Output, after: Output | None) -> None:
    if after is None or after.sources != before.sources:
        raise error(ValueError, _DIFFERS)
    x, y = before.tensor, after.tensor
    require(x.dtype is y.dtype and have_same_shape(x, y), _DIFFERS, kind=ValueError)
    if is_inexact(x.dtype):
        are_nan = p.not_equal(x, x) & p.not_equal(y, y)
        require(p.equal(x, y) | are_nan, _DIFFERS, kind=ValueError)


class _Recipe(Run):
    """The primitives that a trace was given, which are pure. All else that they use is `given`."""

    def __init__(self) -> None:
        self.steps: list[tuple[list[Operand], list[Tensor]]] = []
        self.made: set[int] = set()
        self.given: dict[int, Operand] = {}

    def note(self, operands: list[Operand], results: list[Tensor]) -> None:
        if value_behind(results[0]).node.type is PRIMITIVE:
            self.given.update((id(each), each) for each in operands if id(each) not in self.made)
            self.made.update(map(id, results))
            self.steps.append((operands, results))

    def remade(self, target: Tensor) -> Tensor:
        new: dict[int, Any] = dict(self.given)
        for operands, results in self.steps:
            node = value_behind(results[0]).node
            again = retrace_node(node, [new[id(each)] for each in operands])
            new.update(zip(map(id, results), again, strict=True))
        tensor: Tensor = new[id(target)]
        return tensor


@keeping_history()
def _traced(call: Callable[[], Any]) -> Any:
    """Python runs once. The gradient repeats the primitives, on the same reads and draws."""
    recipe = _Recipe()
    with executing_on(current_executor(), [*recorders(), recipe.as_tape()]):
        result = call()
    leaves = nest.flatten(result)
    made = {id(each): each for each in leaves if id(each) in recipe.made and is_inexact(each.dtype)}
    given = recipe.given.values()
    # Of several results, an unused one would get zeros for a gradient, which can turn into NaN.
    if len(made) != 1 or any(each.dtype is dtypes.LIST for each in given):
        return result
    (y,), sources = made.values(), [each for each in given if is_inexact(each.dtype)]

    def backward(upstream: list[Tensor]) -> list[Any]:
        tape = _watching(sources)
        with executing_on(current_executor(), [*recorders(), tape]):
            again = recipe.remade(y)
        return tape.backward([again], upstream, sources, True)

    attached = attach(sources, y, backward)
    return nest.pack_sequence_as(result, [attached if each is y else each for each in leaves])
