"""`if`, conditional expressions, `and`, `or`, `not` and `assert`."""

from collections.abc import Callable, Collection
from types import FunctionType
from typing import Any

from tapeflow._native import Operand, Tensor
from tapeflow._src.autograph.effects import uses, watch
from tapeflow._src.autograph.rewrite.flow import RESULT
from tapeflow._src.autograph.running.merging import Merge
from tapeflow._src.autograph.running.state import Changes, Slot, State
from tapeflow._src.autograph.running.values import predicate
from tapeflow._src.base.arguments import describe
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import p
from tapeflow._src.control.statements import traced_cond
from tapeflow._src.ops.checks import require
from tapeflow._src.tracing.trace import is_symbolic

Block = Callable[[], Any]
# Gives the names that may be read after a branch. It is called at the end of that branch.
Needed = Callable[[], Collection[str]]


def if_(
    test: Any, body: FunctionType, orelse: Block, changes: Callable[[], Changes], *needed: Needed
) -> None:
    if is_symbolic(test):
        branch(predicate(test, "`if`"), body, orelse, changes().seen_from(body), *needed)
        return
    chosen = body if uses.tested(test) else orelse
    if watch.state.blocks:
        with watch.decision() as decision:
            chosen()
        decision.is_quiet = _gives_nothing(body, {name for each in needed for name in each()})
    else:
        chosen()


def _gives_nothing(block: FunctionType, needed: set[str]) -> bool:
    """Whether an `if` that has run leaves no name to what follows, and at most returns None."""
    if needed != {RESULT}:
        return not needed
    return Changes([RESULT]).seen_from(block).slots[0].get() is None


def needed_on(*ways: tuple[Collection[str], object, object]) -> set[str]:
    """Each way out has names that it needs, a flag that is set on it and a flag that is not."""
    return {
        name
        for names, when, unless in ways
        if when is not False and unless is not True
        for name in names
    }


def choose(test: Any, if_true: Block, if_false: Block) -> Any:
    if is_symbolic(test):
        return _either(test, if_true, if_false, "... if ... else ...")
    return if_true() if uses.tested(test) else if_false()


def and_(first: Any, *rest: Block) -> Any:
    if not rest:
        return first
    if is_symbolic(first):
        return _either(first, lambda: and_(rest[0](), *rest[1:]), lambda: False, "and")
    return uses.tested(first) and and_(rest[0](), *rest[1:])


def or_(first: Any, *rest: Block) -> Any:
    if not rest:
        return first
    if is_symbolic(first):
        return _either(first, lambda: True, lambda: or_(rest[0](), *rest[1:]), "or")
    return uses.tested(first) or or_(rest[0](), *rest[1:])


def not_(value: Any) -> Any:
    if not is_symbolic(value):
        return not uses.tested(value)
    if not value.dtype.is_bool:
        raise error(TypeError, f"`not` takes bools, not {describe(value)}; write x == 0")
    negation = p.logical_not(value)
    uses.note_stand_in(negation, True)
    return negation


def asserted(test: Any, message: Block) -> Any:
    if not is_symbolic(test):
        return uses.tested(test)
    watch.state.assertion_count += 1
    require(predicate(test, "`assert`"), "assertion failed: {}", message())
    return True


def _either(test: Operand, if_true: Block, if_false: Block, label: str) -> Any:
    result = Slot(label)
    branch(
        predicate(test, str(result)),
        lambda: result.set(if_true()),
        lambda: result.set(if_false()),
        State([result], frozenset({label})),
    )
    return result.get()


def branch(
    condition: Tensor,
    body: Block,
    orelse: Block,
    state: State,
    after_body: Needed = tuple,
    after_orelse: Needed = tuple,
) -> None:
    """Trace both blocks from the same state, and leave in each slot what the cond gives for it."""
    merges = {slot: Merge(slot, slot.label in state.captured) for slot in state.slots}

    def traced(block: Block, after: Needed) -> None:
        try:
            block()
            needed = state.kept.union(after())
            for slot, merge in merges.items():
                merge.note_end_of_branch(slot.label in needed)
        finally:
            for merge in merges.values():
                merge.restore()

    def watched(block: Block, after: Needed) -> Block:
        return lambda: watch.block(lambda: traced(block, after))

    def reconcile(*_: None) -> tuple[list[Any], list[Any]]:
        pairs = [pair for merge in merges.values() for pair in merge.plan()]
        return [a for a, _ in pairs], [b for _, b in pairs]

    blocks = watched(body, after_body), watched(orelse, after_orelse)
    outputs = iter(traced_cond(condition, *blocks, reconcile))
    watch.join()
    for merge in merges.values():
        merge.finish(outputs)
