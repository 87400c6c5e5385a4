"""Reading `export`, `namespace` and `unsupported` marks from the source."""

import ast
import keyword
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from inspect import Parameter, signature
from types import ModuleType
from typing import Any

from wheelgate._src.api import rules
from wheelgate._src.api.scopes import Bound, Scopes, dotted
from wheelgate._src.api.sources import Module
from wheelgate._src.api.templates import marks as template
from wheelgate._src.base.report import Finding

_FORMS = '`@export("name")`, `value = export("name")(...)` or `export("name")(value)`'
_MARK_FUNCTIONS = ("export", "namespace", "unsupported")
_RESERVED = {"__all__", "__getattr__", "__path__", "__file__", "__dir__", *vars(ModuleType(""))}


@dataclass(frozen=True)
class Export:
    """One marked object, which the generated code imports as `target` after loading `marked_in`."""

    names: tuple[str, ...]
    deprecated: tuple[str, ...]
    target: str
    same_as: str  # differs from `target` if the mark only gives an object another name
    marked_in: str
    is_function: bool
    place: str


@dataclass(frozen=True)
class Description:
    """What `namespace(...)` says."""

    name: str
    place: str
    doc: str = ""
    lazy: bool = False
    lazy_functions: bool = False
    lazy_classes: tuple[str, ...] = ()
    unlisted_modules: tuple[str, ...] = ()
    borrowed: tuple[str, ...] = ()
    imports: tuple[str, ...] = ()
    explain: str = ""


@dataclass(frozen=True)
class Unsupported:
    name: str
    reason: str
    place: str


@dataclass
class Marks:
    """Every mark of one top-level package. `homes` are the modules that they are imported from."""

    package: str
    exports: list[Export] = field(default_factory=list)
    descriptions: list[Description] = field(default_factory=list)
    unsupported: list[Unsupported] = field(default_factory=list)
    homes: set[str] = field(default_factory=set)
    faults: list[Finding] = field(default_factory=list)

    def refuse(self, place: str, message: str, fix: str | None = None) -> None:
        self.faults.append(rules.MARK.finding(message, place, fix=fix))


class _MarkError(Exception):
    """What is wrong with one mark."""


def read_marks(package: str, scopes: Scopes) -> Marks:
    marks = Marks(package)
    readers = [
        _Reader(module, scopes, marks)
        for name, module in sorted(scopes.sources.modules.items())
        if name.startswith(f"{package}.") or name == package
        if "tests" not in name.split(".") and module.source and _may_hold_marks(module.source)
    ]
    # Only beside `export` are `namespace` and `unsupported` known to be marks.
    for reader in readers:
        reader.read("export")
    for reader in readers:
        reader.read("namespace")
        reader.read("unsupported")
    return marks


def _may_hold_marks(source: bytes) -> bool:
    return any(name.encode() in source for name in _MARK_FUNCTIONS)


class _Reader:
    def __init__(self, module: Module, scopes: Scopes, marks: Marks) -> None:
        self._module = module
        self._marks = marks
        self._names = scopes.of(module.name).names
        self._path = scopes.sources.path_of(module)
        self._possible_marks = cache(lambda tree: list(_possible_marks(tree)))

    def read(self, function: str) -> None:
        tree = self._module.syntax
        if isinstance(tree, str):
            if function == "export" and b"export(" in (self._module.source or b""):
                message = f"its marks cannot be read: {tree}"
                self._marks.refuse(self._path, message, rules.UNREADABLE.fix)
            return
        if not any(self._is_own(each.origin) for each in self._names.values()):
            return
        uses = [node for node in self._possible_marks(tree) if self._home(node, function)]
        statements = dict(_marked_statements(tree.body)) if uses else {}
        for use in sorted(uses, key=lambda node: node.lineno):
            place = f"{self._path}:{use.lineno}"
            if function == "export":
                self._marks.homes.add(self._home(use, function))
            elif self._home(use, function) not in self._marks.homes:
                continue
            try:
                if not isinstance(use, ast.Call) or use not in statements:
                    forms = f", as {_FORMS}" if function == "export" else ""
                    raise _MarkError(f"`{function}` belongs at the top level of a module{forms}")
                self._record(function, _arguments(use, function), statements[use], place)
            except _MarkError as error:
                self._marks.refuse(place, str(error))

    def _is_own(self, name: str) -> bool:
        return name.partition(".")[0] == self._marks.package

    def _home(self, use: ast.expr, function: str) -> str:
        """The package's module from which this call or decorator takes `function`, if it does."""
        callee = use.func if isinstance(use, ast.Call) else use
        home, _, name = dotted(callee, self._names).rpartition(".")
        return home if name == function and self._is_own(home) else ""

    def _record(
        self, function: str, arguments: dict[str, Any], statement: ast.stmt, place: str
    ) -> None:
        if function == "namespace":
            if arguments["name"]:
                _check_names([arguments["name"]])
            self._marks.descriptions.append(Description(place=place, **arguments))
            return
        names, deprecated = arguments.get("names", ()), arguments.get("deprecated", ())
        _check_names([*names, *deprecated])
        if function == "unsupported":
            self._marks.unsupported += [Unsupported(n, arguments["reason"], place) for n in names]
            return
        name, same_as = _marked_names(statement)
        if name not in self._names:
            raise _MarkError(f"`{name}` does not exist once this module has been imported")
        targets = self._target(name), self._target(same_as)
        is_function = isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef)
        export = Export(names, deprecated, *targets, self._module.name, is_function, place)
        self._marks.exports.append(export)

    def _target(self, name: str) -> str:
        """An imported name is taken from its origin, as type checkers refuse a second hand."""
        binding = self._names.get(name)
        if binding and binding.how is Bound.FROM_IMPORT and self._is_only_import(name):
            return binding.origin
        return f"{self._module.name}.{name}"

    def _is_only_import(self, name: str) -> bool:
        """Whether it is imported unconditionally, with no fallback in a `try` or an `if`."""
        body = self._module.syntax.body if isinstance(self._module.syntax, ast.Module) else []
        imports = (each for each in body if isinstance(each, ast.ImportFrom))
        return any((a.asname or a.name) == name for each in imports for a in each.names)


def _possible_marks(tree: ast.Module) -> Iterator[ast.expr]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            yield node
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield from (each for each in node.decorator_list if not isinstance(each, ast.Call))


def _marked_statements(body: list[Any]) -> Iterator[tuple[ast.expr, ast.stmt]]:
    """Each call that stands where a mark may, with its statement."""
    for node in body:
        match node:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                yield from ((decorator, node) for decorator in node.decorator_list)
            case (
                ast.Assign([ast.Name()], ast.Call(ast.Call() as mark, [_]))
                | ast.AnnAssign(ast.Name(), _, ast.Call(ast.Call() as mark, [_]))
                | ast.Expr(ast.Call(ast.Call() as mark, [_]))
                | ast.Expr(ast.Call() as mark)
            ):
                yield mark, node
            case ast.If() | ast.Try() | ast.ExceptHandler() | ast.With():
                for part in ("body", "handlers", "orelse", "finalbody"):
                    yield from _marked_statements(getattr(node, part, []))


def _marked_names(statement: ast.stmt) -> tuple[str, str]:
    """The name that a mark exports, and the name of the object's definition."""
    match statement:
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return name, name
        case ast.Expr(ast.Call(ast.Call(), [ast.Name(name)])):
            return name, name
        case ast.Assign([ast.Name(name)], ast.Call(_, [value])) | ast.AnnAssign(
            ast.Name(name), _, ast.Call(_, [value])
        ):
            return name, value.id if isinstance(value, ast.Name) else name
    raise _MarkError(f"this mark is on nothing that has a name; write {_FORMS}")


def _arguments(call: ast.Call, function: str) -> dict[str, Any]:
    """A mark's literal arguments, by the parameter names of the function that users call."""
    try:
        positional = [ast.literal_eval(each) for each in call.args]
        keywords = {str(each.arg): ast.literal_eval(each.value) for each in call.keywords}
    except (ValueError, TypeError) as error:
        raise _MarkError("a mark is read, not run, so its arguments must be literals") from error
    expected = signature(getattr(template, function))
    try:
        given = expected.bind(*positional, **keywords).arguments
    except TypeError as error:
        raise _MarkError(f"`{function}` is called wrongly: {error}") from error
    return {name: _checked(expected.parameters[name], value) for name, value in given.items()}


def _checked(parameter: Parameter, value: object) -> object:
    if parameter.kind is Parameter.VAR_POSITIONAL or parameter.default == ():
        texts = [value] if isinstance(value, str) else value
        if isinstance(texts, list | tuple) and all(isinstance(each, str) for each in texts):
            return tuple(texts)
        raise _MarkError(f"`{parameter.name}` must be strings, not {value!r}")
    if not isinstance(value, parameter.annotation):
        kind = parameter.annotation.__name__
        raise _MarkError(f"`{parameter.name}` must be a {kind}, not {value!r}")
    return value


def _check_names(names: list[str]) -> None:
    if not names:
        raise _MarkError("this mark has no name")
    for name in names:
        *parents, last = name.split(".")
        if not all(
            part.isidentifier() and not keyword.iskeyword(part) for part in [*parents, last]
        ):
            raise _MarkError(f"{name!r} is not a dotted name of Python identifiers")
        if any(part.startswith("_") for part in parents) or not _may_be_exported(last):
            raise _MarkError(f"{name!r} is private or reserved, so it cannot be exported")


def _may_be_exported(name: str) -> bool:
    is_dunder = name.startswith("__") and name.endswith("__")
    return not name.startswith("_") or (is_dunder and name not in _RESERVED)
