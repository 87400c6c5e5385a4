"""What the generated namespaces do beyond re-exporting."""

from __future__ import annotations

import importlib
import sys
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import FunctionType, MappingProxyType
from typing import Any

_PACKAGE = __name__.partition(".")[0]
_NOTHING: Mapping[str, Any] = MappingProxyType({})
_names_by_namespace: dict[str, Sequence[str]] = {}
_explainers: dict[str, str] = {}
_visited_classes: set[int] = set()
_adopted_methods: set[int] = set()  # one that is exported too takes its exported name


def install(
    namespace: str,
    *,
    aliases: Mapping[str, str] = _NOTHING,
    lazy: Sequence[str] = (),
    lazy_functions: Mapping[str, str] = _NOTHING,
    deprecated: Mapping[str, tuple[object, str]] = _NOTHING,
    unsupported: Mapping[str, str] = _NOTHING,
    explain: str = "",
) -> None:
    """Give a namespace's objects their public names, and the namespace its attribute hooks."""
    members = vars(sys.modules[namespace])
    names = _names_by_namespace[namespace] = members["__all__"]
    for name in names:
        if name in members:
            _adopt(members[name], aliases.get(name, f"{namespace}.{name}"))
    if explain:
        _explainers[f"{namespace}."] = explain
    warned: set[str] = set()

    def get_missing(name: str) -> object:
        path = f"{namespace}.{name}"
        if name in lazy:
            return importlib.import_module(path)
        if name in lazy_functions:
            function = _load(lazy_functions[name])
            _adopt(function, aliases.get(name, path))
            return members.setdefault(name, function)
        if name in deprecated:
            value, replacement = deprecated[name]
            if name not in warned:
                advice = f"; use {replacement} instead" if replacement else ""
                warnings.warn(f"{path} is deprecated{advice}", DeprecationWarning, stacklevel=2)
                warned.add(name)
            return value
        if name in unsupported:
            error = AttributeError(f"{path} is not supported: {unsupported[name]}")
        else:
            # Private names are probed by the import system and by tools, which must stay cheap.
            hint = "" if name.startswith("_") else _explain(path) or _suggest(namespace, name)
            error = AttributeError(f"module {namespace!r} has no attribute {name!r}{hint}")
        error.name = None  # or the traceback adds a guess of its own
        raise error

    members["__getattr__"] = get_missing
    members["__dir__"] = lambda: list(names)


def _load(dotted_name: str) -> Any:
    module, _, attribute = dotted_name.rpartition(".")
    return getattr(importlib.import_module(module), attribute)


def _adopt(value: Any, public_path: str) -> None:
    """Rename one of this package's private functions or classes, for help, repr and pickle."""
    is_definition = isinstance(value, (type, FunctionType))
    if not (is_definition or "__wrapped__" in getattr(value, "__dict__", ())):
        return
    if _is_private(value) or id(value) in _adopted_methods:
        _adopted_methods.discard(id(value))
        _visited_classes.discard(id(value))  # a subclass may have come first
        module, _, name = public_path.rpartition(".")
        with suppress(AttributeError, TypeError):  # native classes may be immutable
            value.__module__ = module
            value.__name__ = value.__qualname__ = name
    if isinstance(value, type):
        for owner in value.__mro__[:-1]:
            if id(owner) not in _visited_classes and owner.__module__.startswith(_PACKAGE):
                _visited_classes.add(id(owner))
                _adopt_methods(owner)


def _adopt_methods(owner: type) -> None:
    """From Python 3.13, help() names the module of a method that differs from its class's."""
    for name, member in vars(owner).items():
        method = member.__func__ if isinstance(member, (classmethod, staticmethod)) else member
        if isinstance(method, FunctionType) and _is_private(method):
            _adopted_methods.add(id(method))
            method.__name__ = name
            method.__module__ = owner.__module__
            method.__qualname__ = f"{owner.__qualname__}.{name}"


def _is_private(definition: object) -> bool:
    home = getattr(definition, "__module__", None) or ""
    return home.startswith(f"{_PACKAGE}.") and "._" in home


def _explain(path: str) -> str:
    nearest = max((home for home in _explainers if path.startswith(home)), key=len, default=None)
    reason = nearest and _load(_explainers[nearest])(path)
    return f". {reason}" if reason else ""


def _suggest(namespace: str, name: str) -> str:
    """Point to the same name in another namespace, or else to a near one."""
    from difflib import get_close_matches

    paths = {
        known.lower(): f"{home}.{known}"
        for home in [*sorted(_names_by_namespace, reverse=True), namespace]
        for known in _names_by_namespace[home]
    }
    matches = get_close_matches(name.lower(), paths, n=1, cutoff=0.75)
    return f". Did you mean {paths[matches[0]]}?" if matches else ""
