"""The Python objects that some code can get at, and their parts."""

import contextlib
import functools
import gc
import io
import sys
import weakref
import zlib
from array import array
from collections import OrderedDict, UserDict, UserList, defaultdict, deque
from collections.abc import Iterable, Iterator, MappingView
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any, TypeAlias

import numpy as np

from tapeflow._native import Operand
from tapeflow._src.autograph.rewrite.compiling import HELPERS
from tapeflow._src.values.module import Module

# None of these branches on a tensor, and converting them would only cost time.
_LIBRARIES = {
    *sys.stdlib_module_names,
    *("tapeflow", "numpy", "scipy", "pandas", "matplotlib", "PIL", "tqdm", "fsspec", "ray"),
    *("IPython", "ipykernel", "pytest", "_pytest"),
}

# The key of the one part of a list or an array, and of a use of all of an object's parts.
WHOLE: Any = object()
Parts: TypeAlias = dict[Any, Any]

ATOMS = frozenset({type(None), bool, int, float, complex, str, bytes, range})
COLLECTIONS = (list, tuple, dict, set, frozenset, deque)
BUFFERS = (np.ndarray, bytearray, array)
VIEWS = (MappingView, MappingProxyType)
_METHODS = (MethodType, BuiltinMethodType, MethodWrapperType, staticmethod, classmethod)
_WRAPPERS = (*_METHODS, *VIEWS, functools.partial, property)
# Code that has one of these names may get at attributes that it does not name.
_REFLECTION = frozenset({"getattr", "vars", "__dict__", "submodules"})
# These name every attribute, and seldom matter.
_DESCRIBING = frozenset({"__init__", "__post_init__", "__repr__", "__eq__", "__hash__"})


def leave_alone(package: str) -> None:
    """Its code is neither converted nor searched from now on."""
    _LIBRARIES.add(package)


def is_library(module_name: object) -> bool:
    return str(module_name).partition(".")[0] in _LIBRARIES


def is_users(function: FunctionType) -> bool:
    return not is_library(function.__globals__.get("__name__"))


def is_installed(file: object) -> bool:
    return "site-packages" in str(file) or "dist-packages" in str(file)


def _is_program(namespace: dict[str, Any]) -> bool:
    """An installed package's globals are its own business, and lead to all of its code."""
    return not is_installed(namespace.get("__file__")) and not is_library(namespace.get("__name__"))


def is_opaque(value: object) -> bool:
    """Whether it is tapeflow's own, or a proxy, which may do anything when it is looked at."""
    kind = type(value)
    if str(kind.__module__).partition(".")[0] == "tapeflow":
        return kind is not Module
    return kind in weakref.ProxyTypes or any("__class__" in vars(x) for x in kind.__mro__[:-1])


def is_stream(value: object) -> bool:
    """Whether it has a hidden state, which any use advances. Files are left out, for logging."""
    module = str(type(value).__module__)
    is_random = module == "random" or module.startswith("numpy.random")
    is_iterator = isinstance(value, Iterator) and not isinstance(value, io.IOBase)
    return is_random or (is_iterator and is_library(module))


def global_generators() -> list[object]:
    """Those behind the functions of `random` and `numpy.random`, if they have been imported."""
    modules = filter(None, map(sys.modules.get, ("random", "numpy.random")))
    return [getattr(each.random, "__self__", None) for each in modules]


def owner_of(value: object) -> object:
    """All views of an array are one object."""
    while isinstance(value, np.ndarray) and isinstance(value.base, np.ndarray):
        value = value.base
    return value


def special_methods(kind: type) -> dict[str, FunctionType]:
    """Those of the user's that Python calls without their being named."""
    return {
        name: method
        for base in reversed(kind.__mro__)
        if not is_library(base.__module__)
        for name, method in vars(base).items()
        if name.startswith("__") and isinstance(method, FunctionType) and name not in _DESCRIBING
    }


def attributes_of(value: object) -> Parts:
    """Those that it holds itself. A library's private ones are its own business."""
    kind = type(value)
    try:
        found = dict(object.__getattribute__(value, "__dict__"))
    except AttributeError:
        found = {}
    if is_library(kind.__module__) and not isinstance(value, type):
        return {name: part for name, part in found.items() if not str(name).startswith("_")}
    for base in kind.__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if isinstance(slot, MemberDescriptorType):
                with contextlib.suppress(AttributeError):
                    found[name] = slot.__get__(value)
    return found


def storage_of(value: object) -> list[object]:
    """What a library's methods work on, whose code is not read: a Queue's deque, for one."""
    if not (is_library(type(value).__module__) or isinstance(value, (UserDict, UserList))):
        return []
    return [part for part in attributes_of(value).values() if isinstance(part, COLLECTIONS)]


def parts_of(value: object) -> Parts:
    """A shallow copy of what may change in the object."""
    if isinstance(value, BUFFERS):
        return {WHOLE: (_checksum(np.asarray(value)),)}
    parts = attributes_of(value)
    if isinstance(value, dict):
        parts.update(value.items() if isinstance(value, OrderedDict) else dict.items(value))
    elif isinstance(value, set):
        parts.update(dict.fromkeys(value, True))
    elif isinstance(value, (list, deque)):
        parts[WHOLE] = tuple(value)
    elif isinstance(value, (io.StringIO, io.BytesIO)):
        parts[WHOLE] = () if value.closed else (value.tell(),)
    return parts


def _checksum(x: np.ndarray[Any, Any]) -> int:
    return zlib.crc32(x.data if x.flags.c_contiguous and x.dtype.kind in "biufc" else x.tobytes())


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> frozenset[str]:
    inner = (names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    # A string may be for `getattr`.
    texts = (each for each in code.co_consts if type(each) is str and each.isidentifier())
    return frozenset(code.co_names).union(texts, *inner)


class Reach:
    """Follows only the attributes that the code on the way names, so its cost is that code's."""

    def __init__(
        self,
        roots: Iterable[object],
        names: Iterable[str] = (),
        *,
        follows_variables: bool = True,
        follows_operators: bool = True,
    ) -> None:
        self.names: set[str] = set()
        self.objects: list[object] = []  # Those that can change.
        self.functions: list[FunctionType] = []  # Those whose code was read.
        self.operands: list[Operand] = []
        self.cells: list[tuple[str, CellType]] = []
        self.globals: list[tuple[str, dict[str, Any]]] = []
        self._follows_variables, self._follows_operators = follows_variables, follows_operators
        self._pending = list(roots)
        self._unnamed: defaultdict[str, list[object]] = defaultdict(list)
        self._in_classes: defaultdict[str, list[object]] = defaultdict(list)
        self._in_modules: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        self._name(names)
        seen: dict[int, object] = {}
        while self._pending:
            value = self._pending.pop()
            if type(value) not in ATOMS and id(value) not in seen:
                seen[id(value)] = value
                self._visit(value)

    def is_named(self, attribute: str) -> bool:
        return attribute in self.names or not self.names.isdisjoint(_REFLECTION)

    def _name(self, names: Iterable[str]) -> None:
        new = set(names) - self.names
        self.names |= new
        for name in new if new.isdisjoint(_REFLECTION) else list(self._unnamed):
            self._pending += self._unnamed.pop(name, ())
        for name in new:
            self._pending += self._in_classes.pop(name, ())
            for namespace in self._in_modules.pop(name, ()):
                self._visit_globals(namespace, [name])

    def _visit(self, value: object) -> None:
        kind = type(value)
        if issubclass(kind, Operand):
            self.operands.append(value)  # type: ignore[arg-type]
        elif is_opaque(value):
            return
        elif isinstance(value, FunctionType):
            self._visit_function(value)
        elif isinstance(value, ModuleType):
            self._visit_module(object.__getattribute__(value, "__dict__"))
        elif isinstance(value, type):
            self._visit_class(value)
        elif issubclass(kind, _WRAPPERS):
            self._pending += gc.get_referents(value)
        elif is_stream(value):
            self.objects.append(value)
            self._pending += gc.get_referents(value)
        else:
            self._visit_instance(value)

    def _visit_function(self, function: FunctionType) -> None:
        code, is_watched = function.__code__, is_users(function)
        if is_watched:
            self.functions.append(function)
            is_program = _is_program(function.__globals__)
            self._name(names_in(code) if is_program else names_in(code) - _REFLECTION)
        if not self._follows_variables:
            return
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            if not name.startswith(HELPERS):
                self._pending += gc.get_referents(cell)
                self.cells += [(name, cell)] * is_watched
        if is_watched:
            self._pending += [function.__defaults__, function.__kwdefaults__]
            if is_program:
                self._visit_globals(function.__globals__, names_in(code))
            if vars(function):
                self._visit_instance(function)

    def _visit_module(self, namespace: dict[str, Any]) -> None:
        if _is_program(namespace):
            self._visit_globals(namespace, self.names)
            for name in namespace.keys() - self.names:
                self._in_modules[name].append(namespace)

    def _visit_globals(self, namespace: dict[str, Any], names: Iterable[str]) -> None:
        for name in namespace.keys() & names:
            self.globals.append((name, namespace))
            self._pending.append(namespace[name])

    def _visit_class(self, kind: type) -> None:
        if is_library(kind.__module__):
            return
        self.objects.append(kind)
        self._pending += kind.__bases__
        self._pending += special_methods(kind).values() if self._follows_operators else ()
        for name, part in vars(kind).items():
            if name in self.names:
                self._pending.append(part)
            elif not name.startswith("__"):
                self._in_classes[name].append(part)

    def _visit_instance(self, value: object) -> None:
        if not isinstance(value, (tuple, frozenset)):
            self.objects.append(value)
        self._pending.append(type(value))
        if isinstance(value, COLLECTIONS):
            items = dict.values(value) if isinstance(value, dict) else value
            if not ATOMS.issuperset(map(type, items)):
                self._pending += items
        self._pending += storage_of(value)
        for name, part in attributes_of(value).items():
            if self.is_named(name):
                self._pending.append(part)
            else:
                self._unnamed[name].append(part)
