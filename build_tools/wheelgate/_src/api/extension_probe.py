"""Run by the interpreter that has a wheel installed: tells what its extensions hold.

That interpreter has no wheelgate, and may be as old as Python 3.8.
"""

from __future__ import annotations

import importlib
import inspect
import json
import sys
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any

_LONGEST_DEFAULT = 40


class Describer:
    def __init__(self, packages: list[str]) -> None:
        self._packages = packages

    def module(self, module: ModuleType, inside: tuple[int, ...] = ()) -> dict[str, Any]:
        inside = (*inside, id(module))
        members = {}
        for name, value in list(vars(module).items()):
            if isinstance(value, ModuleType):
                is_part = vars(value).get("__spec__") is None and id(value) not in inside
                members[name] = self.module(value, inside) if is_part else {"kind": "import"}
            elif not name.startswith("__") or name in ("__version__", "__getattr__"):
                home = home_of(value, name)
                node = {"kind": "value"} if self._is_foreign(home) else self._value(value, inside)
                members[name] = {**node, "home": home}
        exports = vars(module).get("__all__")
        exports = None if exports is None else [str(name) for name in exports]
        return {"kind": "module", "members": members, "exports": exports}

    def _value(self, value: object, inside: tuple[int, ...]) -> dict[str, Any]:
        if isinstance(value, type) and id(value) not in inside:
            return self._class(value, (*inside, id(value)))
        return function("function", value) if is_function(value) else {"kind": "value"}

    def _class(self, cls: type, inside: tuple[int, ...]) -> dict[str, Any]:
        members = {}
        for each in reversed(cls.__mro__):
            if not self._is_foreign(home_of(each)):
                for name, value in list(vars(each).items()):
                    if not name.startswith("_") or (is_special(name) and callable(value)):
                        members[name] = self._member(cls, name, value, inside)
        members.pop("__new__", None)
        if getattr(cls, "__text_signature__", None):
            members["__init__"] = {**function("function", cls), "kind": "method"}
        members.setdefault("__init__", {"kind": "method"})
        bases = [{"id": id(each), "home": home_of(each)} for each in cls.__mro__[1:-1]]
        return {"kind": "class", "id": id(cls), "members": members, "bases": bases}

    def _member(
        self, cls: type, name: str, value: object, inside: tuple[int, ...]
    ) -> dict[str, Any]:
        kind = type(value).__name__
        if kind in ("classmethod", "classmethod_descriptor"):
            return function("class method", getattr(cls, name, None))
        if kind in ("staticmethod", "builtin_function_or_method", "nb_func"):
            return function("static method", getattr(cls, name, None))
        if kind == "wrapper_descriptor":  # its signature is Python's own, and tells nothing
            return {"kind": "method"}
        if is_function(value):
            return function("method", getattr(value, "__func__", value))
        if kind in ("property", "getset_descriptor", "member_descriptor"):
            is_read_only = isinstance(value, property) and value.fset is None
            return {"kind": "property" if is_read_only else "writable property"}
        return {"kind": "value"} if self._is_foreign(home_of(value)) else self._value(value, inside)

    def _is_foreign(self, home: list[str] | None) -> bool:
        return home is not None and home[0].partition(".")[0] not in self._packages


def home_of(value: object, alias: str = "") -> list[str] | None:
    """The module that it claims to be from and its name there, if that module does have it."""
    try:
        module, name = value.__module__, getattr(value, "__name__", alias)
        members = vars(sys.modules[module])
        return next([module, each] for each in (name, alias) if members.get(each) is value)
    except Exception:  # noqa: BLE001 - a proxy may raise anything
        return None


def is_special(name: str) -> bool:
    is_cythons = name.startswith("__pyx") or name.endswith("_cython__")
    return name.startswith("__") and name.endswith("__") and not is_cythons


def is_function(value: object) -> bool:
    is_routine = inspect.isroutine(value) or type(value).__name__ == "nb_func"
    return is_routine and callable(value)


def function(kind: str, value: Any) -> dict[str, Any]:
    """Only a binding library's docstring is trusted: one written by hand may say anything."""
    record = type(getattr(value, "__self__", None)).__name__
    if type(value).__name__.startswith("nb_") or record.startswith(("PyCapsule", "pybind11")):
        return {"kind": kind, "doc": value.__doc__ or ""}
    try:
        parameters = list(inspect.signature(value).parameters.values())
    except Exception:  # noqa: BLE001 - it evaluates the defaults
        return {"kind": kind}
    text = getattr(value, "__text_signature__", None)
    says_self = bool(parameters) and parameters[0].name == "self"  # as some constructors do
    if says_self or (kind == "method" and (not text or text.startswith("($"))):
        parameters = parameters[1:]
    plain = [
        each.replace(annotation=each.empty, default=shown_default(each.default))
        for each in parameters
    ]
    return {"kind": kind, "signature": str(inspect.Signature(plain)).replace("=Ellipsis", "=...")}


def shown_default(value: object) -> object:
    """A path or an object's address would differ between any two environments."""
    if isinstance(value, str) and ("/" in value or "\\" in value):
        return ...
    is_plain = type(value) in (type(None), bool, int, float, str, bytes)
    is_kept = value is inspect.Parameter.empty or (
        is_plain and len(repr(value)) <= _LONGEST_DEFAULT
    )
    return value if is_kept else ...


def main() -> None:
    request, answer = map(Path, sys.argv[1:])
    wanted = json.loads(request.read_text(encoding="utf-8"))
    warnings.simplefilter("ignore")
    modules, failures = {}, {}
    for name in wanted["extensions"]:
        try:
            modules[name] = importlib.import_module(name)
        except (Exception, SystemExit) as error:  # noqa: BLE001 - reported as not compared
            failures[name] = f"{type(error).__name__}: {error}"
    describer = Describer(wanted["packages"])
    described = {name: describer.module(module) for name, module in modules.items()}
    answer.write_text(json.dumps({"modules": described, "failures": failures}), encoding="utf-8")


if __name__ == "__main__":
    main()
