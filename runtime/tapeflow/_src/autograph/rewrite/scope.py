"""What a function's blocks share: its names, and how each block says what it changes."""

import ast
import copy
from collections.abc import Iterable, Iterator, Sequence

from tapeflow._src.autograph.rewrite import names
from tapeflow._src.autograph.rewrite.compiling import (
    HELPERS,
    deferred,
    helper_call,
    load,
    mangled,
    parameters,
)
from tapeflow._src.autograph.rewrite.jumps import Way


class FunctionScope:
    def __init__(self, function: ast.FunctionDef, class_name: str | None) -> None:
        self._class_name = class_name
        self._globals = names.declared(ast.Global, function.body)
        self._nonlocals = names.declared(ast.Nonlocal, function.body)
        self.outer_names = frozenset(self._globals | self._nonlocals)
        inner = [node for node in names.walk_scope(function.body) if isinstance(node, names.SCOPES)]
        self._closures = [(node.lineno, names.captured(node)) for node in inner]
        self._rebound_by_calling = {
            node.name: names.declared(ast.Nonlocal, node.body) & names.bound(*node.body)
            for node in inner
            if isinstance(node, ast.FunctionDef)
        }
        self._own = names.bound(*function.body) - self.outer_names
        self._count = 0

    def new_name(self, stem: str) -> str:
        self._count += 1
        return f"{HELPERS}{stem}_{self._count}"

    def changed_by(self, nodes: Sequence[ast.AST]) -> set[str]:
        called = self._rebound_by_calling.keys() & names.read(*nodes)
        return names.bound(*nodes).union(*(self._rebound_by_calling[each] for each in called))

    def declarations(self) -> list[ast.stmt]:
        """Makes each name belong to the function, though only its blocks may bind it."""
        own = [
            ast.AnnAssign(ast.Name(name, ast.Store()), ast.Constant(...), None, simple=1)
            for name in sorted(self._own)
        ]
        # Converted code is recognised by having the helpers, so it takes them even if unused.
        return [*self._sharing(self.outer_names | {HELPERS}), *own]

    def block_function(
        self, stem: str, body: list[ast.stmt], changed: set[str], *arguments: str
    ) -> ast.FunctionDef:
        statements = [*self._sharing(changed), *body] or [ast.Pass()]
        return ast.FunctionDef(self.new_name(stem), parameters(*arguments), statements, [])

    def _sharing(self, shared: Iterable[str]) -> Iterator[ast.stmt]:
        if global_names := sorted(self._globals.intersection(shared)):
            yield ast.Global(global_names)
        if other_names := sorted(set(shared) - self._globals):
            yield ast.Nonlocal(other_names)

    def listed(self, chosen: Iterable[str]) -> ast.Tuple:
        """A tuple of names as the compiler spells them."""
        spelled = sorted(mangled(name, self._class_name) for name in chosen)
        return ast.Tuple([ast.Constant(name) for name in spelled], ast.Load())

    def changes(
        self, nodes: Sequence[ast.AST], changed: set[str], kept: set[str], line: int
    ) -> ast.expr:
        """Makes the `Changes` of a statement. Deferred, as one on Python values needs none."""
        # A function that was defined earlier may read these at any time.
        captured = {name for start, seen in self._closures if start < line for name in seen}
        parts = {
            "names": self.listed(changed),
            "places": self._places(nodes, changed),
            "kept": self.listed(changed & kept),
            "captured": self.listed(changed & captured),
        }
        return deferred(helper_call("Changes", **{key: x for key, x in parts.items() if x.elts}))

    def needed(self, ways: Iterable[Way], changed: set[str]) -> ast.expr:
        """Gives the names that are needed after a branch, judging by the flags at its end."""
        described = [
            ast.Tuple(
                [
                    self.listed(changed & way.needed),
                    load(way.when) if way.when else ast.Constant(True),
                    load(way.unless) if way.unless else ast.Constant(False),
                ],
                ast.Load(),
            )
            for way in ways
            if changed & way.needed
        ]
        return deferred(helper_call("needed_on", *described))

    def _places(self, nodes: Sequence[ast.AST], changed: set[str]) -> ast.Tuple:
        """Describes the attributes and items that are assigned to."""
        found = {}
        for node in names.walk_scope(nodes):
            if not isinstance(node, (ast.Attribute, ast.Subscript)):
                continue
            if not isinstance(node.ctx, ast.Load) and _is_path(node.value):
                label, place = self._place(copy.deepcopy(node), changed)
                found[label] = place
        return ast.Tuple([found[label] for label in sorted(found)], ast.Load())

    def _place(
        self, node: ast.Attribute | ast.Subscript, changed: set[str]
    ) -> tuple[str, ast.expr]:
        label, owner = ast.unparse(node), deferred(node.value)
        if isinstance(node, ast.Attribute):
            name = ast.Constant(mangled(node.attr, self._class_name))
            return label, helper_call("attribute", ast.Constant(label), owner, name)
        if _is_path(node.slice) and not names.read(node.slice) & changed:
            return label, helper_call("item", ast.Constant(label), owner, deferred(node.slice))
        label = ast.unparse(node.value)
        return f"{label}[...]", helper_call("contents", ast.Constant(label), owner)


def _is_path(node: ast.expr) -> bool:
    """Whether it only looks things up, so that it can be evaluated once more."""
    match node:
        case ast.Attribute(value=inner) | ast.UnaryOp(op=ast.USub(), operand=inner):
            return _is_path(inner)
        case ast.Subscript():
            return _is_path(node.value) and _is_path(node.slice)
    return isinstance(node, (ast.Name, ast.Constant))
