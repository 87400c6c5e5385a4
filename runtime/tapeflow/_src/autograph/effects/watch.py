"""The functions and blocks that a thread is tracing, and the errors about their effects."""

import contextlib
import sys
import threading
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from types import CodeType
from typing import Any, TypeVar

from tapeflow._src.autograph.effects.block import (
    VARIABLES,
    Block,
    Decision,
    Doubt,
    Read,
    Scope,
    Site,
    Write,
)
from tapeflow._src.autograph.effects.reach import WHOLE, is_stream, owner_of
from tapeflow._src.autograph.effects.snapshot import Change
from tapeflow._src.base.errors import error
from tapeflow._src.base.executors import executing_eagerly

_Result = TypeVar("_Result")

_REPAIR = (
    "assign new values to names there, collect them in a tf.TensorArray, not in a list, "
    "or keep them in a tf.Variable"
)
_RAISE_REPAIR = "to fail only on that path, use `assert`; to recover, test with `if` instead"


class _State(threading.local):
    def __init__(self) -> None:
        # The outermost function's, then a Block for each branch or loop around the present point.
        self.scopes: list[Scope] = []
        self.blocks: list[Block] = []
        self.decisions: list[Decision] = []
        self.changes: list[Change] = []
        # For each function, the keys of those of its arguments' mappings whose order is unread.
        self.unread_orders: list[set[frozenset[Any]]] = []
        self.aliases: dict[int, list[Doubt]] = {}  # What changing an object casts doubt on.
        self.assertion_count = 0
        self.python_bools: dict[int, object] = {}  # Tensors that would be Python's bools, eagerly.
        # Raised when the function returns, in case the user's code has caught it.
        self.refusal: Exception | None = None
        self.raised: object = None  # By a `raise` of a block's, with no Python `if` around it.
        self.is_alert = False
        self.is_noting_call = False

    def update(self) -> None:
        has_doubts = bool(self.scopes and self.scopes[0].doubts)
        self.is_alert = bool(self.blocks or self.aliases) or has_doubts or any(self.unread_orders)


state = _State()


@contextlib.contextmanager
def function(unread_orders: set[frozenset[Any]]) -> Iterator[None]:
    """Around a trace. The keys of each mapping whose order the code reads leave the set."""
    is_outermost, earlier_refusal = not state.scopes, state.refusal
    state.scopes = state.scopes or [Scope()]
    state.unread_orders.append(unread_orders)
    state.update()
    try:
        yield
        if state.refusal and state.refusal is not earlier_refusal:
            raise state.refusal
    except Exception as failure:
        refusal = state.refusal
        # Or another attempt would find the changes made, and take them for the user's own.
        for change in reversed(state.changes if is_outermost and refusal else ()):
            change.undo()
        if refusal and refusal.__cause__ is failure and state.raised in (failure, type(failure)):
            raise refusal from failure
        raise
    finally:
        state.unread_orders.pop()
        if is_outermost:
            state.__init__()  # type: ignore[misc]
        state.update()


def block(run: Callable[[], _Result], *, repeats: bool = False) -> _Result:
    """Trace a branch, or a loop if it `repeats`, by calling `run`."""
    if not state.scopes or executing_eagerly():
        return run()
    inner = Block([run], _site(), len(state.decisions))
    state.scopes.append(inner)
    state.blocks.append(inner)
    state.update()
    try:
        result = run()
    except Exception as escaped:
        _note_escape(escaped, inner.statement)
        raise
    finally:
        state.scopes.pop()
        state.blocks.pop()
        state.update()
    inner.finish()
    state.changes += inner.changes
    if repeats and (found := inner.read_in_next_round()):
        raise _refusal(*found)
    state.scopes[-1].add(inner)
    state.update()
    return result


def join() -> None:
    """After the two branches of a condition."""
    if state.scopes:
        state.scopes[-1].join_branches()


@contextlib.contextmanager
def decision() -> Iterator[Decision]:
    """Around a block that Python chose to run."""
    state.decisions.append(Decision())
    try:
        yield state.decisions[-1]
    finally:
        state.decisions.pop()


def is_of_interest(owner: object) -> bool:
    return any(each.cares_about(id(owner)) for each in state.scopes)


def read(
    value: object, key: Any, code: CodeType | None = None, *, asks_presence: bool = False
) -> None:
    """Refuses if that part is uncertain. `code` is what reads it, if that is not converted."""
    owner_id = id(owner_of(value))
    scopes = [each for each in reversed(state.scopes) if each.cares_about(owner_id)]
    if not scopes or _is_set_apart(owner_id):
        return
    reader = Site(code.co_filename, code.co_qualname, code.co_firstlineno) if code else _site()
    known = ChainMap[Any, None]()
    for scope in scopes:
        known.maps.append(scope.known.get(owner_id, {}))
        if doubt := scope.note_read(owner_id, Read(key, reader, known, asks_presence)):
            raise _refusal(doubt, reader)


def write(value: object, key: Any, *, replaces: bool) -> None:
    """Before a part is given a value, which `replaces` the old one if it owes nothing to it."""
    owner = owner_of(value)
    if _is_set_apart(id(owner)):
        return
    doubt_aliases(owner)
    for each in state.blocks:
        decision = state.decisions[-1] if len(state.decisions) > each.decision_count else None
        each.note_write(owner, key, Write(_site(), decision))
    if replaces and is_of_interest(owner):
        state.scopes[-1].settle(owner, key)


def alias(one: object, other: object) -> None:
    """The two may be one object, eagerly."""
    statement = _site()
    for changed, affected in ((one, other), (other, one)):
        state.aliases.setdefault(id(changed), []).append(Doubt(affected, WHOLE, statement, None))
    state.update()


def doubt_aliases(changed: object) -> None:
    for doubt in state.aliases.get(id(changed), ()):
        for key in (WHOLE, *doubt.owner) if isinstance(doubt.owner, dict) else [WHOLE]:
            state.scopes[-1].doubt(doubt._replace(key=key, writer=_site()))


def advance(stream: object) -> None:
    read(stream, WHOLE)
    for each in () if executing_eagerly() else state.blocks:
        each.note_advance(stream)


def read_order(mapping: Mapping[Any, Any]) -> None:
    """By the keys, as the function may have been given a copy, such as its `**kwargs`."""
    for unread in state.unread_orders:
        unread -= {keys for keys in unread if len(mapping.keys() & keys) > 1}


def raising(exception: Any) -> Any:
    """Before a `raise`."""
    if state.blocks and len(state.decisions) == state.blocks[-1].decision_count:
        state.raised = exception
    return exception


def _is_set_apart(owner_id: int) -> bool:
    """What is done in tf.init_scope is meant to happen once, while tracing."""
    if not executing_eagerly():
        return False
    for each in state.blocks if owner_id != id(VARIABLES) else ():
        each.exempt.add(owner_id)
    return True


def _site() -> Site:
    """Where the user's code is."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("tapeflow._src."):
        frame = frame.f_back
    return Site(frame.f_code.co_filename, frame.f_code.co_qualname, frame.f_lineno)


def _shown(site: Site) -> str:
    return f"line {site.line}" + ("" if site.file == _site().file else f" of {site.file}")


def _refusal(doubt: Doubt, reader: Site) -> Exception:
    kind = type(doubt.owner).__name__
    if doubt.owner is VARIABLES:
        what = f"`{doubt.key}`"
    elif doubt.key is WHOLE or isinstance(doubt.owner, (dict, set)):
        what = f"the {kind}"
    else:
        what = f"the attribute `{doubt.key}`"
    is_advanced = is_stream(doubt.owner)
    change = "advances" if is_advanced else "changes"
    repair = "index a tensor of its values there, or use tf.random" if is_advanced else _REPAIR
    state.refusal = error(
        ValueError,
        f"{_shown(reader)} reads {what} that {_shown(doubt.writer or doubt.statement)} {change} "
        f"under the tensor condition or loop of {_shown(doubt.statement)}, where Python code runs "
        f"once, while tracing, whatever the tensor is; {repair}",
    )
    return state.refusal


def _note_escape(escaped: Exception, statement: Site) -> None:
    if state.refusal and escaped in (state.refusal, state.refusal.__cause__):
        return
    state.refusal = error(
        ValueError,
        f"{escaped!r:.200} is raised under the tensor condition or loop of "
        f"{_shown(statement)}, where Python code runs while tracing, whatever the tensor is; "
        + _RAISE_REPAIR,
    )
    state.refusal.__cause__ = escaped
