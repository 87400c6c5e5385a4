"""Compiling a definition so that it sees the names that the original code saw."""

import __future__

import ast
import re
from collections.abc import Iterable
from types import CodeType
from typing import NamedTuple

# How rewritten code refers to its helpers. Every other generated name starts with it.
HELPERS = "ag__"

_OUTER, _FUNCTION = f"{HELPERS}outer", f"{HELPERS}function"
_GENERATED_SCOPE = re.compile(rf"\.<locals>\.{HELPERS}\w+")


class Definition(NamedTuple):
    node: ast.FunctionDef
    # The innermost class around it, whose name Python puts before private names.
    class_name: str | None


def compiled(definition: Definition, original: CodeType, imported: Iterable[str] = ()) -> CodeType:
    """Its free variables are among those of `original`, and HELPERS. Nothing is run.

    Python compiles a call of an attribute in another way if its file has `imported` the owner.
    """
    node = definition.node
    bare = ast.copy_location(ast.FunctionDef(_FUNCTION, node.args, node.body, []), node)
    outer = ast.FunctionDef(_OUTER, parameters(HELPERS, *original.co_freevars), [bare], [])
    top = (
        ast.ClassDef(definition.class_name, [], [], [outer], []) if definition.class_name else outer
    )
    imports = [ast.Import([ast.alias(name)]) for name in imported]
    module = ast.fix_missing_locations(ast.Module([*imports, top], []))
    flags = original.co_flags & __future__.annotations.compiler_flag
    code = compile(module, original.co_filename, "exec", flags, dont_inherit=True)
    for name in filter(None, (definition.class_name, _OUTER, _FUNCTION)):
        code = next(c for c in code.co_consts if isinstance(c, CodeType) and c.co_name == name)
    return _renamed(code, code.co_qualname, original.co_qualname)


def _renamed(code: CodeType, prefix: str, original: str) -> CodeType:
    """Tracebacks then show a generated function under the name of the one that it is a part of."""
    qualname = _GENERATED_SCOPE.sub("", original + code.co_qualname.removeprefix(prefix))
    constants = [
        _renamed(each, prefix, original) if isinstance(each, CodeType) else each
        for each in code.co_consts
    ]
    # The body of a class has its name as a constant too.
    constants = [qualname if type(x) is str and x == code.co_qualname else x for x in constants]
    name = qualname.rpartition(".")[2] if code.co_name.startswith(HELPERS) else code.co_name
    return code.replace(co_name=name, co_qualname=qualname, co_consts=tuple(constants))


def mangled(name: str, class_name: str | None) -> str:
    owner = (class_name or "").lstrip("_")
    is_private = name.startswith("__") and not name.endswith("__")
    return f"_{owner}{name}" if owner and is_private else name


def parameters(*names: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def deferred(value: ast.expr) -> ast.Lambda:
    return ast.copy_location(ast.Lambda(parameters(), value), value)


def helper_call(name: str, *arguments: ast.expr, **keywords: ast.expr) -> ast.Call:
    return ast.Call(
        ast.Attribute(load(HELPERS), name, ast.Load()),
        list(arguments),
        [ast.keyword(key, value) for key, value in keywords.items()],
    )
