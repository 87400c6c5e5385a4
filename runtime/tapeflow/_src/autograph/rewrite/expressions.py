"""Rewriting calls, and the expressions that ask for the truth of a value."""

import ast

from tapeflow._src.autograph.rewrite.compiling import (
    HELPERS,
    deferred,
    helper_call,
    load,
    parameters,
)
from tapeflow._src.autograph.rewrite.names import last_name, walk_scope

_LEFT, _RIGHT = f"{HELPERS}left", f"{HELPERS}right"


def _can_defer(*nodes: ast.expr) -> bool:
    """Whether they mean the same inside a lambda."""
    tied_to_scope = (ast.NamedExpr, ast.Await, ast.Yield, ast.YieldFrom)
    return not any(isinstance(each, tied_to_scope) for each in walk_scope(nodes))


class Expressions(ast.NodeTransformer):
    def __init__(self, first_parameter: str | None) -> None:
        self._first_parameter = first_parameter

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match node:
            # Without arguments it looks at the running function, which may be a generated one.
            case ast.Call(func=ast.Name(id="super"), args=[]) if self._first_parameter:
                node.args = [load("__class__"), load(self._first_parameter)]
                return node
        self.generic_visit(node)
        node.func = ast.copy_location(helper_call("callee", node.func), node.func)
        return node

    def iterable(self, node: ast.expr) -> ast.expr:
        """What a `for` goes over. Calls there may give rows that are never materialised."""
        rewritten: ast.expr = self.visit(node)
        pending = [rewritten]
        while pending:
            match pending.pop():
                case (
                    ast.Call(
                        func=ast.Call(func=ast.Attribute(attr="callee") as helper) as call
                    ) as outer
                ):
                    helper.attr = "loop_callee"
                    if ast.unparse(call.args[0]) in ("enumerate", "zip", "reversed"):
                        pending += outer.args
        return rewritten

    def take_loop_options(self, loop: ast.For | ast.While) -> dict[str, ast.expr]:
        """Removes a leading `set_loop_options`, and gives the argument that stands for it."""
        match loop.body[0]:
            case ast.Expr(value=ast.Call() as call) if last_name(call) == "set_loop_options":
                del loop.body[0]
                for keyword in call.keywords:
                    if keyword.arg == "shape_invariants":
                        _name_variables(keyword.value)
                call.func = helper_call("LoopOptions").func
                return {"options": deferred(call)}
        return {}

    def visit_Assert(self, node: ast.Assert) -> ast.Assert:
        text = ast.Constant(ast.unparse(node.test))
        self.generic_visit(node)
        message = node.msg if node.msg and _can_defer(node.msg) else text
        call = helper_call("asserted", node.test, deferred(message))
        node.test = ast.copy_location(call, node.test)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        if not isinstance(node.op, ast.Not):
            return node
        return ast.copy_location(helper_call("not_", node.operand), node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        first, *rest = node.values
        if not _can_defer(*rest):
            return node
        name = "and_" if isinstance(node.op, ast.And) else "or_"
        return ast.copy_location(helper_call(name, first, *map(deferred, rest)), node)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        if not _can_defer(node.body, node.orelse):
            return node
        call = helper_call("choose", node.test, deferred(node.body), deferred(node.orelse))
        return ast.copy_location(call, node)

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        if len(node.ops) == 1 or not _can_defer(*node.comparators[1:]):
            return node
        return ast.copy_location(_chained(node.left, node.ops, node.comparators), node)


def _name_variables(invariants: ast.expr) -> None:
    """In `[(x, shape), ...]`, `x` stands for the variable rather than for its present value."""
    for pair in getattr(invariants, "elts", ()):
        if isinstance(pair, (ast.Tuple, ast.List)) and pair.elts:
            pair.elts[0] = ast.Constant(ast.unparse(pair.elts[0]))


def _chained(left: ast.expr, operators: list[ast.cmpop], rights: list[ast.expr]) -> ast.expr:
    """`a < b < c` as `(lambda left, right: left < right and right < c)(a, b)`."""
    if len(operators) == 1:
        return ast.Compare(left, operators, rights)
    first = ast.Compare(load(_LEFT), operators[:1], [load(_RIGHT)])
    rest = ast.Lambda(parameters(), _chained(load(_RIGHT), operators[1:], rights[1:]))
    both = ast.Lambda(parameters(_LEFT, _RIGHT), helper_call("and_", first, rest))
    return ast.Call(both, [left, rights[0]], [])
