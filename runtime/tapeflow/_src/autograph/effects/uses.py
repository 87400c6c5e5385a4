"""What rewritten code calls when it reads or changes an object. Most give back their argument."""

import builtins
import contextlib
import functools
import gc
import inspect
import logging
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping
from types import BuiltinMethodType, FunctionType, MethodType, MethodWrapperType, ModuleType
from typing import Any, TypeVar

from tapeflow._native import Operand
from tapeflow._src.autograph.effects import watch
from tapeflow._src.autograph.effects.block import VARIABLES
from tapeflow._src.autograph.effects.reach import (
    ATOMS,
    BUFFERS,
    COLLECTIONS,
    VIEWS,
    WHOLE,
    Reach,
    attributes_of,
    is_opaque,
    is_stream,
    is_users,
    special_methods,
    storage_of,
)
from tapeflow._src.autograph.effects.watch import state
from tapeflow._src.autograph.rewrite.compiling import HELPERS
from tapeflow._src.base.errors import error
from tapeflow._src.values import nest

_Value = TypeVar("_Value")

_BOUND = (MethodType, BuiltinMethodType, MethodWrapperType)
_NOT_READING = {id(each) for each in (print, isinstance, type, id, callable)}
_IGNORING_ORDER = {
    id(each) for each in (sorted, set, frozenset, nest.flatten, nest.assert_same_structure)
}
_ITERATING = {id(each) for each in (list, tuple, iter, reversed, enumerate, zip, map, filter)}
_REDUCING = {id(each) for each in (sum, min, max, any, all, len)}
_BY_NAME = {id(each) for each in (getattr, hasattr, setattr, delattr)}
# How the names of the special methods begin that no operator, test or loop calls.
_NO_USES = ("__call", "__set", "__del", "__new", "__init", "__reduce", "__getattr", "__getstate")
_KEYED_METHODS = {"get", "pop", "setdefault"}


def variable(name: str, value: _Value) -> _Value:
    """A global or nonlocal one."""
    if state.is_alert:
        watch.read(VARIABLES, name)
    return value


def rebinding(name: str, replaces: bool) -> None:
    if state.is_alert:
        watch.write(VARIABLES, name, replaces=replaces)


def reading(owner: _Value, name: str) -> _Value:
    """Before an attribute is read."""
    if not state.is_alert or _is_inert(owner):
        return owner
    if isinstance(owner, ModuleType):
        return variable(name, owner)
    member = inspect.getattr_static(type(owner), name, None)
    if isinstance(member, functools.cached_property):
        return owner
    watch.read(owner, WHOLE if name == "__dict__" else name)
    held = inspect.getattr_static(owner, name, member)
    for base in (owner if isinstance(owner, type) else type(owner)).__mro__:
        if held is member or isinstance(owner, type):
            watch.read(base, name)
    if isinstance(member, property):
        _run_unconverted([member.fget], [owner])
    elif held is None and (fallback := special_methods(type(owner)).get("__getattr__")):
        _run_unconverted([fallback], [owner])
    return owner


def writing(owner: _Value, name: str, replaces: bool) -> _Value:
    """Before an attribute is assigned or deleted."""
    if state.is_alert:
        watch.write(VARIABLES if isinstance(owner, ModuleType) else owner, name, replaces=replaces)
    return owner


class Items:
    """Stands before the brackets, or after `in`. `is_updated` is for `+=` and the like."""

    def __init__(self, owner: Any, is_updated: bool = False) -> None:
        self._owner, self._is_updated = owner, is_updated

    def __getitem__(self, key: Any) -> Any:
        if state.is_alert and not self._is_updated:
            _look(self._owner, self._part(key))
        return self._owner[key]

    def __contains__(self, key: Any) -> bool:
        if state.is_alert and type(self._owner) in (dict, defaultdict, set) and type(key) in ATOMS:
            watch.read(self._owner, key, asks_presence=True)
        else:
            tested(self._owner)
        return key in self._owner

    def __setitem__(self, key: Any, value: Any) -> None:
        self._write(key)
        self._owner[key] = value

    def __delitem__(self, key: Any) -> None:
        self._write(key)
        del self._owner[key]

    def _part(self, key: Any) -> Any:
        with contextlib.suppress(TypeError):
            if isinstance(self._owner, dict) and hash(key) is not None:
                return key
        return WHOLE

    def _write(self, key: Any) -> None:
        if state.is_alert:
            part = self._part(key)
            is_all = key is ... or (isinstance(key, slice) and key == slice(None))
            replaces = (is_all or part is not WHOLE) and not self._is_updated
            watch.write(self._owner, part, replaces=replaces)


def tested(value: _Value) -> _Value:
    """For its truth, its length, or what is in it."""
    if state.is_alert:
        _look(value, WHOLE)
    return value


def iterated(value: _Value) -> _Value:
    _require_order(value)
    return spread(value)


def _require_order(value: object) -> None:
    mappings = gc.get_referents(value) if isinstance(value, VIEWS) else [value]
    if any(type(each) is nest.Unordered for each in mappings):
        raise error(
            ValueError,
            "the order of this dict depends on a tensor, as a branch or a loop gave its keys in "
            "another order; write them in one order, or go over sorted(...) of it",
        )


def spread(value: _Value) -> _Value:
    """With `**`."""
    if state.is_alert:
        _use([value], is_deep=False)
    return value


def used(value: _Value) -> _Value:
    """In any way, with all the collections in it."""
    if state.is_alert:
        _use([value], is_deep=True)
    return value


def augmented(value: object) -> None:
    """Before `name += ...`, which only adds to a list."""
    if state.is_alert:
        watch.doubt_aliases(value)
        used(None if isinstance(value, list) else value)


def identical(left: object, right: object) -> bool:
    """`is`."""
    for one, other in ((left, right), (right, left)):
        if id(one) in state.python_bools and isinstance(other, bool):
            raise error(
                TypeError,
                f"this bool depends on a tensor, so it is a tensor, and never `is {other}`; "
                "test it with `if x:` or `if not x:`",
            )
    return left is right


def matched(subject: _Value, has_bool: bool) -> _Value:
    """That of a `match`, whose patterns compare with True and False by `is`."""
    if has_bool:
        identical(subject, True)
    if state.is_alert:
        _use_attributes([used(subject)])
    return subject


def note_stand_in(tensor: object, *origins: object) -> None:
    """The tensor has taken the place of these values."""
    is_tensor = bool(state.scopes) and isinstance(tensor, Operand)
    if is_tensor and any(type(x) is bool or id(x) in state.python_bools for x in origins):
        state.python_bools[id(tensor)] = tensor


def note_iterating_call(target: object, arguments: tuple[Any, ...]) -> None:
    """A library is taken to go over a dict's view in order, but to use a dict by its keys."""
    for each in () if id(target) in _IGNORING_ORDER or id(target) in _REDUCING else arguments:
        if id(target) in _ITERATING or isinstance(each, VIEWS):
            _require_order(each)


def note_copy(copy: object, *originals: object) -> None:
    """It has taken the place of one of these, so changing it changes that, in Python."""
    for original in originals if state.scopes else ():
        if isinstance(original, (list, dict, *BUFFERS)) and original is not copy:
            watch.alias(copy, original)


def note_call(
    target: Any, runs: Any, arguments: tuple[Any, ...], keywords: dict[str, Any], is_needed: bool
) -> None:
    """`runs` is what is called for `target`, and `is_needed` tells whether the result is."""
    function = runs.__func__ if isinstance(runs, MethodType) else runs
    if isinstance(function, FunctionType) and HELPERS in function.__code__.co_freevars:
        return
    receiver = target.__self__ if isinstance(target, _BOUND) else None
    if id(target) in _NOT_READING or _is_logging(target, receiver):
        return
    given = [*arguments, *keywords.values()]
    if id(target) in _BY_NAME and len(given) > 1:
        _note_by_name(target, *given[:2])
    elif target is len or target is bool:
        tested(given and given[0])
    elif isinstance(target, functools.partial):
        note_call(target.func, runs.func, (*target.args, *given), target.keywords, is_needed)
    else:
        # Items whose keys tie keep their order in `sorted`.
        is_ordered = id(target) not in _IGNORING_ORDER or keywords.get("key") is not None
        _use(given, is_deep=True, is_ordered=is_ordered)
        _use_attributes(given)
        # A context manager's generator runs unconverted too.
        if inspect.isgeneratorfunction(
            wrapped := inspect.getattr_static(function, "__wrapped__", None)
        ):
            function = wrapped
        if isinstance(function, FunctionType) and is_users(function):
            _run_unconverted([function], [target, *given])
        elif isinstance(target, type):
            constructor = inspect.getattr_static(target, "__init__")
            _run_unconverted([constructor], given, follows_variables=False)
        elif receiver is not None:
            _note_method(receiver, target.__name__, arguments, is_needed)


def _is_logging(target: object, receiver: object) -> bool:
    if target is builtins.print:  # Looked up now, as Ray and others replace it.
        return True
    is_function = isinstance(target, FunctionType) and target.__module__ in ("logging", "pprint")
    return is_function or isinstance(receiver, (logging.Logger, logging.LoggerAdapter))


def _note_by_name(builtin: object, owner: object, name: object) -> None:
    if isinstance(name, str) and builtin in (getattr, hasattr):
        reading(owner, name)
    elif isinstance(name, str):
        writing(owner, name, True)


def _note_method(receiver: object, name: str, arguments: tuple[Any, ...], is_needed: bool) -> None:
    """For a library's. One whose result is dropped is taken to change its object, not read it."""
    if _is_inert(receiver):
        return
    is_dict = isinstance(receiver, dict)
    if is_stream(receiver):
        iterated(receiver)
    elif is_dict and name in _KEYED_METHODS and arguments and isinstance(arguments[0], Hashable):
        watch.read(receiver, arguments[0], asks_presence=name != "setdefault")
    elif not is_needed:
        watch.write(receiver, WHOLE, replaces=name in ("clear", "fill"))
    else:
        _use([receiver], is_deep=False, is_ordered=name not in ("keys", "values", "items"))
        _use_attributes([receiver])


def _is_inert(value: object) -> bool:
    return type(value) in ATOMS or issubclass(type(value), Operand) or is_opaque(value)


def _look(value: object, key: Any) -> None:
    if _is_inert(value):
        return
    if isinstance(value, VIEWS):
        for mapping in gc.get_referents(value):
            _look(mapping, WHOLE)
    elif isinstance(value, COLLECTIONS + BUFFERS):
        watch.read(value, key)
    for storage in storage_of(value):
        watch.read(storage, WHOLE)
    if not isinstance(value, type):
        methods = special_methods(type(value))
        _run_unconverted(
            [x for name, x in methods.items() if not name.startswith(_NO_USES)], [value]
        )


def _use(values: list[Any], *, is_deep: bool, is_ordered: bool = True) -> None:
    pending, seen = list(values), set()
    while pending:
        value = pending.pop()
        if _is_inert(value) or id(value) in seen:
            continue
        seen.add(id(value))
        _look(value, WHOLE)
        if is_ordered and isinstance(value, Mapping):
            watch.read_order(value)
        if is_stream(value):
            watch.advance(value)
            _run_unconverted([value], [value])
        elif isinstance(value, VIEWS):
            pending += gc.get_referents(value)
        elif is_deep and isinstance(value, COLLECTIONS):
            pending += dict.values(value) if isinstance(value, dict) else value


def _use_attributes(values: list[Any]) -> None:
    """A library may read any attribute of a record."""
    for value in values:
        if not _is_inert(value) and not callable(value):
            watch.read(value, WHOLE)


def _run_unconverted(
    code: Iterable[object], given: list[Any], *, follows_variables: bool = True
) -> None:
    """Such code tells nothing, so it is taken to read all that it names."""
    roots = [each for each in code if not isinstance(each, FunctionType) or is_users(each)]
    if not roots:
        return
    reach = Reach([*roots, *given], follows_variables=follows_variables, follows_operators=False)
    reader = roots[0].__code__ if isinstance(roots[0], FunctionType) else None
    for name, _ in [*reach.cells, *reach.globals]:
        watch.read(VARIABLES, name, reader)
    for each in reach.objects:
        if is_stream(each):
            watch.advance(each)
        elif isinstance(each, COLLECTIONS + BUFFERS):
            watch.read(each, WHOLE, reader)
        elif watch.is_of_interest(each):
            named = set(filter(reach.is_named, attributes_of(each)))
            # What it was given may also be asked for an attribute that it lacks as yet.
            for name in named | reach.names if any(each is x for x in given) else named:
                watch.read(each, name, reader)
        if isinstance(each, Mapping):
            watch.read_order(each)
