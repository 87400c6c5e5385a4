"""The names that a piece of code reads and binds."""

import ast
from collections.abc import Iterable, Iterator

SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)

Scope = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.ClassDef


def body_of(scope: Scope) -> list[ast.AST]:
    return [scope.body] if isinstance(scope, ast.Lambda) else [*scope.body]


def _header_of(scope: Scope) -> list[ast.AST]:
    """What is evaluated where the scope is defined."""
    body = body_of(scope)
    return [child for child in ast.iter_child_nodes(scope) if child not in body]


def walk_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Every node but those in the bodies of inner functions and classes."""
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        if isinstance(node, SCOPES):
            pending += _header_of(node)
        elif isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        else:
            pending += ast.iter_child_nodes(node)


def bound(*nodes: ast.AST) -> set[str]:
    """The names that are assigned, defined, imported or deleted."""
    names: set[str | None] = set()
    for node in walk_scope(nodes):
        match node:
            case ast.Name(ctx=ast.Store() | ast.Del()):
                names.add(node.id)
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                names.add(node.name)
            case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar():
                names.add(node.name)
            case ast.MatchMapping():
                names.add(node.rest)
            case ast.alias():
                names.add(node.asname or node.name.partition(".")[0])
    return set(filter(None, names))


def declared(kind: type[ast.Global | ast.Nonlocal], nodes: Iterable[ast.AST]) -> set[str]:
    return {name for node in walk_scope(nodes) if isinstance(node, kind) for name in node.names}


def read(*nodes: ast.AST) -> set[str]:
    """The names whose values are needed, also by inner functions."""
    names: set[str] = set()
    pending = list(nodes)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
            names.add(node.id)
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            names |= {node.target.id} | read(node.value)
        elif isinstance(node, SCOPES):
            names |= captured(node) | read(*_header_of(node))
        elif isinstance(node, _COMPREHENSIONS):
            own = bound(*(each.target for each in node.generators))
            names |= read(*ast.iter_child_nodes(node)) - own | read(node.generators[0].iter)
        else:
            pending += ast.iter_child_nodes(node)
    return names


def captured(scope: Scope) -> set[str]:
    """The names that an inner function or class takes from around it."""
    body = body_of(scope)
    if isinstance(scope, ast.ClassDef):
        return read(*body)
    own = bound(*body) | {
        each.arg for each in walk_scope([scope.args]) if isinstance(each, ast.arg)
    }
    return read(*body) - own | declared(ast.Nonlocal, body)


def last_name(node: ast.expr) -> str | None:
    """`c` for `a.b.c` and for `a.b.c(...)`."""
    match node:
        case ast.Call(func=function):
            return last_name(function)
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return None
