"""Every public name of some sources, with its kind and its signature."""

import builtins
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

import griffe

from wheelgate._src.api.definitions import Definition, Definitions, ancestors, members_of
from wheelgate._src.api.leaks import leak_kind
from wheelgate._src.api.scopes import Bound, Scopes
from wheelgate._src.api.signatures import format_signature
from wheelgate._src.api.sources import Module, Sources, is_generated, is_private

# Defining or dropping one of these changes no signature that a caller sees.
_HOOKS = {"__slots__", "__post_init__", "__del__", "__setstate__", "__getattr__"}
_ALWAYS_LISTED = {"__init__", "__new__", "__lt__", "__le__", "__gt__", "__ge__"}
_UNLISTED_SPECIAL = {*dir(object), *_HOOKS} - _ALWAYS_LISTED
_UNLISTED_BASES = {"object", "Generic", "Protocol", "ABC"}


class Kind(StrEnum):
    """The words of a snapshot. An `object` is something whose definition cannot be read."""

    MODULE = "module"
    MODULE_ALIAS = "alias of module"
    EXTENSION = "extension module"
    CLASS = "class"
    FUNCTION = "function"
    METHOD = "method"
    CLASS_METHOD = "class method"
    STATIC_METHOD = "static method"
    PROPERTY = "property"
    WRITABLE_PROPERTY = "writable property"
    VALUE = "value"
    OBJECT = "object"


@dataclass(frozen=True)
class Entry:
    """One public name. Only what a snapshot holds takes part in comparisons."""

    kind: Kind
    signatures: tuple[str, ...] = ()  # "(x, y=1) -> int"; several for overloads
    bases: tuple[str, ...] = ()
    is_async: bool = False
    deprecated: bool = False
    origin: str = field(default="", compare=False)
    doc: str = field(default="", compare=False)


Entries = Mapping[str, Entry]
_Described = Iterator[tuple[str, Entry]]


class Surface:
    """The API of a wheel or a source tree.

    Sources are read first, as they hold the defaults that really apply. Stubs fill in what the
    sources leave unknown, such as the names that `from ._native import *` brings.
    """

    def __init__(self, scopes: Scopes) -> None:
        self.scopes = scopes
        self._reader = _Reader(scopes)
        entries = self._reader.read()
        if (stubs := stubs_instead(scopes.sources)) is not None:
            for path, entry in _Reader(Scopes(stubs)).read().items():
                if self._is_left_open(path, entries):
                    entries[path] = entry
        self.entries: Entries = _with_public_bases(entries)

    def unlisted(self, path: str) -> Entries:
        """What a name that is not public still leads to, as after a move to another module."""
        module, _, name = path.rpartition(".")
        if name not in self.scopes.of(module).names:
            return {}
        found = dict(self._reader.describe(path, module, name))
        return _with_public_bases(found, self.entries)

    def _is_left_open(self, path: str, entries: Entries) -> bool:
        if path in entries:
            return entries[path].kind is Kind.OBJECT
        owner = path.rpartition(".")[0]
        if owner not in self.scopes.sources.modules:
            return owner in entries and entries[owner].origin not in self._reader.classes
        scope = self.scopes.of(owner)
        return scope.may_have_more and scope.exports is None


def stubs_instead(sources: Sources) -> Sources | None:
    doubled = {n: m for n, m in sources.modules.items() if None not in (m.source, m.stub)}
    stubs = {n: replace(m, source=None, is_extension=True) for n, m in doubled.items()}
    return replace(sources, modules={**sources.modules, **stubs}) if stubs else None


def _with_public_bases(entries: Entries, public: Entries | None = None) -> dict[str, Entry]:
    """Name each base as users know it, and drop the private ones."""
    listed = entries if public is None else public
    # A class's shortest name is the least likely to change when its module moves.
    shortest_last = sorted(listed, key=lambda path: (path.count("."), path), reverse=True)
    paths = {listed[path].origin: path for path in shortest_last if not listed[path].deprecated}

    def renamed(bases: Sequence[str]) -> tuple[str, ...]:
        return tuple(name for base in bases if not is_private(name := paths.get(base, base)))

    return {
        path: replace(entries[path], bases=renamed(entries[path].bases)) for path in sorted(entries)
    }


class _Reader:
    def __init__(self, scopes: Scopes) -> None:
        self._scopes = scopes
        self._modules = scopes.sources.modules
        self._definitions = Definitions(scopes)
        self._signatures: dict[griffe.Function, str] = {}
        self.classes: set[str] = set()

    def read(self) -> dict[str, Entry]:
        entries: dict[str, Entry] = {}
        for name, module in sorted(self._modules.items(), reverse=True):  # a package has last word
            if module.is_public:
                entries |= self._module(name, module, ())
        return entries

    def describe(
        self, path: str, module: str, name: str, inside: tuple[str, ...] = ()
    ) -> _Described:
        origin = self._definitions.origin(module, name)
        if not self._definitions.is_module(origin):
            yield from self._object(path, origin, self._definitions.at(origin), inside)
        elif is_private(origin) and origin not in inside and origin.startswith(f"{module}."):
            yield from self._module(path, self._modules[origin], inside)
        elif origin != path:
            yield path, Entry(Kind.MODULE_ALIAS, origin=origin)

    def _module(self, path: str, module: Module, inside: tuple[str, ...]) -> _Described:
        kind = Kind.MODULE if module.source is not None else Kind.EXTENSION
        yield (
            path,
            Entry(kind, origin=module.name, doc=self._definitions.doc_of_module(module.name)),
        )
        scope = self._scopes.of(module.name)
        for name in self._public_names(module):
            yield from self.describe(f"{path}.{name}", module.name, name, (*inside, module.name))
        if is_generated(module.source):  # which declares deprecated names to type checkers alone
            for name in (n for n, binding in scope.for_type_checkers.items() if binding.alias_of):
                old_path = f"{path}.{name}"
                for each, entry in self.describe(old_path, module.name, name):
                    yield each, replace(entry, deprecated=each == old_path)

    def _public_names(self, module: Module) -> list[str]:
        scope = self._scopes.of(module.name)
        generated = is_generated(module.source)
        names = [
            name
            for name, binding in scope.names.items()
            if name == "__version__"
            or (generated and name.startswith("__") and name != "__all__")
            or (binding.reexported and not name.startswith("_"))
        ]
        if scope.exports is not None:
            return names + [n for n in scope.exports if n in scope.names or scope.may_have_more]
        # Stubs and plain modules import for their own use; packages import to offer.
        offers_imports = module.is_package and (
            module.source is not None or not module.is_extension
        )
        lazy = scope.for_type_checkers if "__getattr__" in scope.names else {}
        return names + [
            name
            for name, binding in (lazy | scope.names).items()
            if not name.startswith("_")
            and not leak_kind(name, binding, module, self._scopes, None)
            and (
                binding.how in (Bound.DEFINITION, Bound.STAR_IMPORT)
                or (offers_imports and self._scopes.sources.owns(binding.origin))
            )
        ]

    def _object(
        self, path: str, origin: str, found: Sequence[Definition], inside: tuple[str, ...]
    ) -> _Described:
        first = found[0] if found else None
        doc = next((each.docstring.value for each in found if each.docstring), "")
        entry = Entry(Kind.OBJECT, origin=origin, doc=doc)
        if isinstance(first, griffe.Class) and origin not in inside:
            yield from self._class(path, replace(entry, kind=Kind.CLASS), first, (*inside, origin))
        elif isinstance(first, griffe.Function) and _is_custom_property(first):
            yield path, replace(entry, kind=Kind.VALUE)
        elif isinstance(first, griffe.Function):
            kind = _function_kind(first)
            functions = (each for each in found if isinstance(each, griffe.Function))
            signatures = tuple(map(self._signature, functions))
            is_async = "async" in first.labels
            yield path, replace(entry, kind=kind, signatures=signatures, is_async=is_async)
        elif isinstance(first, griffe.Attribute):
            yield path, replace(entry, kind=_attribute_kind(first))
        else:
            yield path, entry

    def _signature(self, function: griffe.Function) -> str:
        if function not in self._signatures:  # subclasses and aliases ask again
            unbound = _function_kind(function) in (Kind.FUNCTION, Kind.STATIC_METHOD)
            bound = not unbound or function.name == "__new__"
            self._signatures[function] = format_signature(function, self._definitions, bound=bound)
        return self._signatures[function]

    def _class(
        self, path: str, entry: Entry, cls: griffe.Class, inside: tuple[str, ...]
    ) -> _Described:
        self.classes.add(entry.origin)
        family = ancestors(cls)
        bases = (self._base(each, base) for each in family for base in each.bases)
        yield path, replace(entry, bases=tuple(dict.fromkeys(filter(None, bases))))
        members: dict[str, Sequence[Definition]] = {}
        for each in reversed(family):
            members |= members_of(each)
        for name, found in members.items():
            if _is_public_member(name, found[0]):
                yield from self._object(f"{path}.{name}", found[0].path, found, inside)

    def _base(self, cls: griffe.Class, base: str | griffe.Expr) -> str:
        name = str(base).partition("[")[0]
        if not all(map(str.isidentifier, name.split("."))):
            return ""
        module = cls.module.path
        is_builtin = hasattr(builtins, name) and name not in self._scopes.of(module).names
        origin = name if is_builtin else self._definitions.origin(module, name)
        return "" if origin.rpartition(".")[2] in _UNLISTED_BASES else origin


def _is_public_member(name: str, definition: Definition) -> bool:
    if name.startswith("__") and name.endswith("__"):
        is_data = isinstance(definition, griffe.Attribute) and not _names_something(definition)
        return name not in _UNLISTED_SPECIAL and not is_data
    return not name.startswith("_")


def _names_something(attribute: griffe.Attribute) -> bool:
    """True of `__radd__ = __add__`, but not of `__slots__ = ()`."""
    return isinstance(attribute.value, griffe.ExprName | griffe.ExprAttribute | griffe.ExprCall)


def _is_custom_property(function: griffe.Function) -> bool:
    return any(each.callable_path.lower().endswith("property") for each in function.decorators)


def _function_kind(function: griffe.Function) -> Kind:
    if not isinstance(function.parent, griffe.Class):
        return Kind.FUNCTION
    decorators = {each.callable_path for each in function.decorators}
    if "staticmethod" in decorators:
        return Kind.STATIC_METHOD
    return Kind.CLASS_METHOD if "classmethod" in decorators else Kind.METHOD


def _attribute_kind(attribute: griffe.Attribute) -> Kind:
    if "property" not in attribute.labels or "cached" in attribute.labels:
        return Kind.VALUE
    return Kind.WRITABLE_PROPERTY if "writable" in attribute.labels else Kind.PROPERTY
