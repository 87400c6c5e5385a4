"""Which names a module has once it has been imported, worked out from its statements.

griffe lists what a module defines, but not what survives `del`, `TYPE_CHECKING` and the branches
of `if` and `try`, and that is what decides whether a name shows.
"""

import ast
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from wheelgate._src.api.sources import Module, Sources, is_generated

_ADDS_NAMES = re.compile(rb"\b(globals|locals|vars|exec)\(|\bmodules\[|global_enum|\._convert_\(")
_HIDES_NAMES = re.compile(
    rb"del (globals|locals|vars)\(|(globals|locals|vars)\(\)\.pop\(|delattr\(\w*\.?modules\["
    rb"|modules\[__name__\](\.__class__)? *=[^=]"
)
_PLUMBING = (".TypeVar", ".ParamSpec", ".TypeVarTuple", "logging.getLogger")
_GLOBAL_STATEMENT = re.compile(rb"^[ \t]+global ([\w, ]+)", re.MULTILINE)


class Bound(Enum):
    """How a name got its value."""

    MODULE_IMPORT = auto()
    FROM_IMPORT = auto()
    STAR_IMPORT = auto()
    DEFINITION = auto()
    LOOP = auto()
    PLUMBING = auto()  # a type variable or a logger


@dataclass(frozen=True)
class Binding:
    how: Bound
    origin: str = ""  # the dotted name that was imported
    alias_of: str = ""  # `b.c`, after `a = b.c`
    reexported: bool = False  # by `import x as x`, the form that type checkers accept
    is_native: bool = False  # imported from a module of the package that has no Python source
    certain: bool = True  # on every path through the module
    texts: tuple[str, ...] | None = None  # the value, if it is a known sequence of strings


Names = dict[str, Binding]


@dataclass
class Scope:
    names: Names = field(default_factory=dict)
    for_type_checkers: Names = field(default_factory=dict)
    may_have_more: bool = False
    may_show_fewer: bool = False
    has_native_star: bool = False  # `import *` from an extension of the package, with no stub

    @property
    def exports(self) -> tuple[str, ...] | None:
        """`__all__`, if the module has one that can be known without running it."""
        return self.names["__all__"].texts if "__all__" in self.names else None


class Scopes:
    """Each module's scope, worked out on first use."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self._known: dict[str, Scope] = {}

    def of(self, name: str) -> Scope:
        if name not in self._known:
            # The answer for a foreign or unreadable module, and within a cycle of imports.
            self._known[name] = Scope(may_have_more=True, may_show_fewer=True)
            module = self.sources.modules.get(name)
            if module and (module.source is not None or module.stub is not None):
                self._follow(module)
        return self._known[name]

    def has_read(self, name: str) -> bool:
        return name in self._known

    def _follow(self, module: Module) -> None:
        if isinstance(module.syntax, ast.Module):
            try:
                self._known[module.name] = _Walk(module, self).through(module.syntax)
            except RecursionError:
                module.syntax = "it nests too deeply"


def dotted(node: ast.expr, names: Names) -> str:
    """The full name behind an expression such as `a.b`, if `a` was imported; otherwise ""."""
    match node:
        case ast.Name(name) if name in names:
            return names[name].origin
        case ast.Attribute(value, attribute) if parent := dotted(value, names):
            return f"{parent}.{attribute}"
    return ""


class _Walk:
    """Steps through one module. A block returns None if it always raises."""

    def __init__(self, module: Module, scopes: Scopes) -> None:
        self._module = module
        self._scopes = scopes
        self._scope = Scope()

    def through(self, tree: ast.Module) -> Scope:
        scope, source = self._scope, self._module.source or b""
        survivors = self._block(tree.body, {})
        scope.names = survivors or {}
        if is_generated(source):  # its hooks load these on first use
            scope.names |= {n: each for n, each in scope.for_type_checkers.items() if each.origin}
        for statement in _GLOBAL_STATEMENT.findall(source):
            for name in statement.decode().replace(",", " ").split():
                scope.names.setdefault(name, Binding(Bound.DEFINITION, certain=False))
        is_partial = self._module.source is None and not self._module.is_imported
        opaque = survivors is None or is_partial or _HIDES_NAMES.search(source)
        scope.may_have_more |= bool(
            opaque or "__getattr__" in scope.names or _ADDS_NAMES.search(source)
        )
        scope.may_show_fewer = bool(opaque or "__dir__" in scope.names)
        if "__all__" in scope.names and re.search(rb"^[ \t]+__all__\.(app|ext)", source, re.M):
            self._forget_exports_if_functions_add(tree)
        return scope

    def _forget_exports_if_functions_add(self, tree: ast.Module) -> None:
        for function in (each for each in tree.body if isinstance(each, ast.FunctionDef)):
            if any(isinstance(n, ast.Name) and n.id == "__all__" for n in ast.walk(function)):
                self._scope.names["__all__"] = Binding(Bound.DEFINITION)

    def _block(self, statements: Iterable[ast.stmt], before: Names) -> Names | None:
        names = dict(before)
        for statement in statements:
            outcomes = self._branches(statement, names)
            if outcomes is None:
                self._simple(statement, names)
            elif (merged := _merge(outcomes)) is None:
                return None
            else:
                names = merged
        return names

    def _branches(self, statement: ast.stmt, names: Names) -> list[Names | None] | None:
        """What each path through a compound statement leaves; None for a simple statement."""
        match statement:
            case ast.Raise():
                return [None]
            case ast.If(test, body, otherwise):
                return self._conditional(test, body, otherwise, names)
            case ast.Try() | ast.TryStar():
                paths = [[*statement.body, *statement.orelse]]
                paths += [handler.body for handler in statement.handlers]
                return [self._block([*path, *statement.finalbody], names) for path in paths]
            case ast.With(items, body):
                inside = dict(names)
                for target in filter(None, (item.optional_vars for item in items)):
                    _bind(target, Binding(Bound.LOOP), inside)
                skippable = any("suppress" in ast.unparse(item) for item in items)
                return [self._block(body, inside), names if skippable else None]
            case ast.For(target, sequence, body, otherwise):
                inside = dict(names)
                _bind(target, Binding(Bound.LOOP), inside)
                runs = isinstance(sequence, ast.List | ast.Tuple) and bool(sequence.elts)
                return [self._block([*body, *otherwise], inside), None if runs else names]
            case ast.While(_, body, otherwise):
                return [self._block([*body, *otherwise], names), names]
            case ast.Match(_, cases):
                return [*(self._block(case.body, names) for case in cases), names]
        return None

    def _conditional(
        self, test: ast.expr, body: list[ast.stmt], otherwise: list[ast.stmt], names: Names
    ) -> list[Names | None]:
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            return self._conditional(test.operand, otherwise, body, names)
        condition = ast.unparse(test)
        if condition.endswith("TYPE_CHECKING") and " or " not in condition:
            self._scope.for_type_checkers |= {
                n: b for n, b in (self._block(body, names) or {}).items() if b is not names.get(n)
            }
        elif condition not in ("__name__ == '__main__'", "'__main__' == __name__", "False", "0"):
            return [self._block(body, names), self._block(otherwise, names)]
        return [self._block(otherwise, names)]

    def _simple(self, statement: ast.stmt, names: Names) -> None:
        defined = Binding(Bound.DEFINITION)
        match statement:
            case ast.Import(aliases):
                for alias in aliases:
                    origin = alias.name if alias.asname else alias.name.partition(".")[0]
                    names[alias.asname or origin] = Binding(
                        Bound.MODULE_IMPORT, origin, reexported=alias.asname == alias.name
                    )
            case ast.ImportFrom():
                self._import_from(statement, names)
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                names[name] = defined
            case ast.Assign(targets, value):
                for target in targets:
                    _bind(target, self._assigned(value, names), names)
            case ast.AnnAssign(target, _, ast.expr() as value):
                _bind(target, self._assigned(value, names), names)
            case ast.AnnAssign(target) if self._module.source is None:  # a stub's declaration
                _bind(target, defined, names)
            case ast.AugAssign(ast.Name(name), operator, value):
                self._update(name, "extend" if isinstance(operator, ast.Add) else "", value, names)
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), method), [argument])):
                self._update(name, method, argument, names)
            case ast.Delete(targets):
                for name in _target_names(ast.Tuple(targets)):
                    names.pop(name, None)
            case _ if type(statement).__name__ == "TypeAlias":  # from Python 3.12
                _bind(vars(statement)["name"], defined, names)

    def _assigned(self, value: ast.expr, names: Names) -> Binding:
        if isinstance(value, ast.Call) and dotted(value.func, names).endswith(_PLUMBING):
            return Binding(Bound.PLUMBING)
        root = value
        while isinstance(root, ast.Attribute):
            root = root.value
        alias_of = ast.unparse(value) if isinstance(root, ast.Name) and root.id in names else ""
        texts = self._texts(value, names)
        return Binding(Bound.DEFINITION, alias_of=alias_of, texts=texts)

    def _import_from(self, statement: ast.ImportFrom, names: Names) -> None:
        home = self._module.absolute(statement)
        for alias in statement.names:
            if alias.name == "*":
                self._import_star(home, names)
                continue
            names[alias.asname or alias.name] = Binding(
                Bound.FROM_IMPORT,
                f"{home}.{alias.name}",
                reexported=alias.asname == alias.name,
                is_native=self._is_native(home),
                texts=self._scopes.of(home).exports if alias.name == "__all__" else None,
            )

    def _is_native(self, name: str) -> bool:
        module = self._scopes.sources.modules.get(name)
        return self._scopes.sources.owns(name) and (module is None or module.source is None)

    def _import_star(self, home: str, names: Names) -> None:
        other = self._scopes.of(home)
        self._scope.has_native_star |= other.has_native_star or (
            self._is_native(home) and not other.names and other.may_have_more
        )
        if other.exports is not None:
            certainty = {n: n in other.names and other.names[n].certain for n in other.exports}
        else:
            computed = "__all__" in other.names
            self._scope.may_have_more |= other.may_have_more or computed
            certainty = {
                name: binding.certain and not computed and not other.may_show_fewer
                for name, binding in other.names.items()
                if not name.startswith("_")
            }
        for name, certain in certainty.items():
            if certain or name not in names:
                names[name] = Binding(Bound.STAR_IMPORT, f"{home}.{name}", certain=certain)

    def _update(self, name: str, method: str, argument: ast.expr, names: Names) -> None:
        """Follow a change in place, such as `__all__.append("x")`."""
        if name not in names or (texts := names[name].texts) is None:
            return
        more = self._texts(argument if method == "extend" else ast.List([argument]), names)
        changed = None
        if more is not None and method in ("extend", "append"):
            changed = (*texts, *more)
        elif more is not None and method == "remove":
            changed = tuple(each for each in texts if each not in more)
        names[name] = replace(names[name], texts=changed)

    def _texts(self, node: ast.expr, names: Names) -> tuple[str, ...] | None:
        match node:
            case ast.List(elements) | ast.Tuple(elements) | ast.Set(elements):
                return _joined(self._element(each, names) for each in elements)
            case ast.BinOp(left, ast.Add() | ast.BitOr(), right):
                return _joined(self._texts(each, names) for each in (left, right))
            case ast.Name(name) if name in names:
                return names[name].texts
            case ast.Attribute(owner, "__all__"):
                # Importing from a submodule also binds its name in the package.
                implicit = f"{self._module.name}.{ast.unparse(owner)}"
                return self._scopes.of(dotted(owner, names) or implicit).exports
            case ast.Call(ast.Name("list" | "tuple" | "set" | "sorted"), [inner], []):
                return self._texts(inner, names)
            case ast.Call(ast.Attribute(inner, "copy"), []):
                return self._texts(inner, names)
            case ast.Call(ast.Attribute(ast.Constant(str(text)), "split"), []):
                return tuple(text.split())
        return None

    def _element(self, node: ast.expr, names: Names) -> tuple[str, ...] | None:
        match node:
            case ast.Constant(str(text)):
                return (text,)
            case ast.Starred(inner):
                return self._texts(inner, names)
        return None


def _joined(parts: Iterable[tuple[str, ...] | None]) -> tuple[str, ...] | None:
    texts: list[str] = []
    for part in parts:
        if part is None:
            return None
        texts += part
    return tuple(texts)


def _bind(target: ast.expr, binding: Binding, names: Names) -> None:
    whole = binding if isinstance(target, ast.Name) else Binding(binding.how)
    names.update(dict.fromkeys(_target_names(target), whole))


def _target_names(target: ast.expr) -> list[str]:
    match target:
        case ast.Name(name):
            return [name]
        case ast.Starred(inner):
            return _target_names(inner)
        case ast.Tuple(elements) | ast.List(elements):
            return [name for each in elements for name in _target_names(each)]
    return []


def _merge(outcomes: Sequence[Names | None]) -> Names | None:
    """A name is certain only if every path that goes on binds it."""
    paths = [each for each in outcomes if each is not None]
    if not paths:
        return None
    merged, *others = paths
    for other in others:
        merged = {name: _either(merged.get(name), other.get(name)) for name in merged | other}
    return merged


def _either(first: Binding | None, second: Binding | None) -> Binding:
    if first is None or second is None:
        return replace(next(filter(None, (first, second))), certain=False)
    if first is second:
        return first
    either = _joined([first.texts, second.texts])
    texts = None if either is None else tuple(dict.fromkeys(either))
    # After `try: from ._speedups import f`, it is the fallback that can be read.
    return replace(
        second if first.is_native else first, certain=first.certain and second.certain, texts=texts
    )
