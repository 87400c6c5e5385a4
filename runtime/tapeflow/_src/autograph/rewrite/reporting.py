"""Making rewritten code report what it reads and changes, to the helpers in `effects.uses`.

A value that is only handed on, to a name, a call, a collection or the caller, is not read.
"""

import ast
import copy

from tapeflow._src.autograph.rewrite.compiling import (
    HELPERS,
    Definition,
    deferred,
    helper_call,
    load,
    mangled,
)

# The arguments of these only describe a statement.
_DESCRIBING = ("Changes", "needed_on", "LoopOptions")


def own_names(function: ast.FunctionDef) -> set[str]:
    """Those that no other function can bind. Ask before the rewrite, which shares them all."""
    bound, shared = set(), set()
    for node in ast.walk(function):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                bound.add(name)
            case ast.Global() | ast.Nonlocal():
                shared.update(node.names)
    return bound - shared


def add_reports(definition: Definition, own: set[str]) -> None:
    _Reporting(definition.class_name, own).visit(definition.node)


def _helper(name: str, node: ast.expr, *arguments: ast.expr | bool) -> ast.expr:
    rest = [ast.Constant(x) if isinstance(x, bool) else x for x in arguments]
    return ast.copy_location(helper_call(name, *rest), node)


def _is_converted(function: ast.FunctionDef) -> bool:
    declared = (x.names for x in function.body[:3] if isinstance(x, ast.Nonlocal))
    return function.name.startswith(HELPERS) or any(HELPERS in names for names in declared)


class _Reporting(ast.NodeTransformer):
    def __init__(self, class_name: str | None, own: set[str]) -> None:
        self._class_name, self._own = class_name, own

    def _spelled(self, name: str) -> ast.expr:
        return ast.Constant(mangled(name, self._class_name))

    def _is_shared(self, name: str) -> bool:
        return name not in self._own and not name.startswith(HELPERS)

    def _handed_on(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Name() if self._is_shared(node.id):
                return _helper("variable", node, self._spelled(node.id), node)
            case ast.Attribute():
                owner = self._handed_on(node.value)
                node.value = _helper("reading", node, owner, self._spelled(node.attr))
            case ast.Subscript():
                node.value = _helper("Items", node, self._handed_on(node.value))
                node.slice = self.visit(node.slice)
            case ast.Call():
                return self._call(node, "call")
            case ast.Tuple() | ast.List():
                node.elts = [*map(self._handed_on, node.elts)]
            case ast.Dict():
                node.keys = [key and self.visit(key) for key in node.keys]
                pairs = zip(node.keys, node.values, strict=True)
                node.values = [self._handed_on(x) if key else self._spread(x) for key, x in pairs]
            case ast.Starred():
                node.value = self._iterated(node.value)
            case ast.Name():
                pass
            case _:
                return self.visit(node)  # type: ignore[no-any-return]
        return node

    def _spread(self, node: ast.expr) -> ast.expr:
        return _helper("spread", node, self._handed_on(node))

    def _iterated(self, node: ast.expr) -> ast.expr:
        return _helper("iterated", node, self._handed_on(node))

    def _call(self, node: ast.Call, helper: str) -> ast.expr:
        match node.func:
            case ast.Attribute(value=ast.Name(id=module), attr=name) if module == HELPERS:
                if name not in _DESCRIBING:
                    node.args = [*map(self._handed_on, node.args)]
                return node
            case ast.Call(func=ast.Attribute(value=ast.Name(id=module)) as finder, args=[target]):
                if module == HELPERS:
                    arguments = [finder, *map(self._handed_on, [target, *node.args])]
                    prepared = ast.copy_location(helper_call(helper, *arguments), node)
                    prepared.keywords = [*map(self.visit, node.keywords)]
                    # The user's frame makes the call, so tracebacks and warnings point there.
                    return ast.copy_location(ast.Call(prepared, [], []), node)
        self.generic_visit(node)
        return node

    def _target(self, node: ast.expr, replaces: bool) -> ast.expr:
        match node:
            case ast.Attribute():
                owner = self._handed_on(node.value)
                node.value = _helper("writing", node, owner, self._spelled(node.attr), replaces)
            case ast.Subscript():
                node.value = _helper("Items", node, self._handed_on(node.value), not replaces)
                node.slice = self.visit(node.slice)
            case ast.Tuple() | ast.List() | ast.Starred():
                self.generic_visit(node)
        return node

    def _value(self, node: ast.Name | ast.Attribute | ast.Subscript | ast.Tuple) -> ast.expr:
        if not isinstance(node.ctx, ast.Load):
            return self._target(node, replaces=True)
        if isinstance(node, ast.Tuple):  # As an index it may hold slices, so it is left bare.
            self.generic_visit(node)
            return node
        return _helper("used", node, self._handed_on(node))

    visit_Name = visit_Attribute = visit_Subscript = visit_Tuple = _value

    def visit_Call(self, node: ast.Call) -> ast.expr:
        return _helper("used", node, self._handed_on(node))

    def visit_keyword(self, node: ast.keyword) -> ast.keyword:
        node.value = self._handed_on(node.value) if node.arg else self._spread(node.value)
        return node

    def visit_comprehension(self, node: ast.comprehension) -> ast.comprehension:
        node.iter, node.ifs = self._iterated(node.iter), [*map(self.visit, node.ifs)]
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        match node:
            case ast.Compare(ops=[ast.Is() | ast.IsNot() as operator], comparators=[right]):
                test = _helper("identical", node, *map(self._handed_on, (node.left, right)))
                return test if isinstance(operator, ast.Is) else ast.UnaryOp(ast.Not(), test)
            case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[right]):
                node.left = self.visit(node.left)
                node.comparators = [_helper("Items", right, self._handed_on(right))]
            case _:
                self.generic_visit(node)
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        node.body = self._handed_on(node.body)
        return node

    def visit_Return(self, node: ast.Return) -> ast.stmt:
        node.value = node.value and self._handed_on(node.value)
        return node

    def visit_Raise(self, node: ast.Raise) -> ast.stmt:
        node.exc = node.exc and _helper("raising", node.exc, self._handed_on(node.exc))
        return node

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        value = node.value
        node.value = self._call(value, "do") if isinstance(value, ast.Call) else self.visit(value)
        return node

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        unpacks = any(isinstance(each, (ast.Tuple, ast.List)) for each in node.targets)
        node.value = self._iterated(node.value) if unpacks else self._handed_on(node.value)
        reports = self._rebindings(node, node.targets, replaces=True)
        node.targets = [*map(self.visit, node.targets)]
        return [node, *reports]

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        node.value, target = self.visit(node.value), node.target
        if not isinstance(target, ast.Name):
            self._target(target, replaces=False)
            return [node]
        report = ast.Expr(_helper("augmented", target, ast.copy_location(load(target.id), target)))
        after = self._rebindings(node, [target], replaces=False)
        return [ast.copy_location(report, node), node, *after]

    def _rebindings(
        self, node: ast.stmt, targets: list[ast.expr], replaces: bool
    ) -> list[ast.stmt]:
        return [
            ast.copy_location(
                ast.Expr(_helper("rebinding", x, self._spelled(x.id), replaces)), node
            )
            for target in targets
            for x in ast.walk(target)
            if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store) and self._is_shared(x.id)
        ]

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        node.value = node.value and self._handed_on(node.value)
        node.target = self.visit(node.target)
        return node

    def visit_Try(self, node: ast.Try) -> ast.Try:
        recovering = [
            copy.deepcopy(handler.type)
            for handler in node.handlers
            if handler.type and not any(isinstance(x, ast.Raise) for x in ast.walk(handler))
        ]
        self.generic_visit(node)
        if recovering:
            entered = ast.withitem(helper_call("Attempt", *map(deferred, recovering)))
            node.body = [ast.copy_location(ast.With([entered], node.body), node)]
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.ExceptHandler:
        self.generic_visit(node)
        entered = ast.withitem(helper_call("decision"))
        node.body = [ast.copy_location(ast.With([entered], node.body), node)]
        return node

    def visit_Match(self, node: ast.Match) -> ast.stmt:
        patterns = (each for case in node.cases for each in ast.walk(case.pattern))
        has_bool = any(isinstance(x, ast.MatchSingleton) and x.value is not None for x in patterns)
        node.subject = _helper("matched", node.subject, self._handed_on(node.subject), has_bool)
        for case in node.cases:
            case.guard, case.body = case.guard and self.visit(case.guard), self._suite(case.body)
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.stmt:
        if _is_converted(node):
            node.body = self._suite(node.body)
        return node

    def _suite(self, body: list[ast.stmt]) -> list[ast.stmt]:
        holder = ast.Module(body, [])
        self.generic_visit(holder)
        return holder.body

    def _left_alone(self, node: ast.stmt) -> ast.stmt:
        return node

    visit_ClassDef = visit_AsyncFunctionDef = _left_alone
