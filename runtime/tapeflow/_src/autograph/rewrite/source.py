"""Finding the definition of a function in its file or notebook cell."""

import ast
import copy
import dis
import functools
import inspect
from collections import defaultdict
from types import CodeType, FunctionType

from tapeflow._src.autograph.rewrite.compiling import Definition, compiled

_TELLING_OPCODES = {*dis.hasconst, *dis.hasname, *dis.hascompare, dis.opmap["BINARY_OP"]}


class UnconvertibleError(Exception):
    """Says why a function must run as it is."""


def definition_of(function: FunctionType) -> Definition:
    """A copy of the function's syntax tree. A lambda becomes a `def`."""
    code = function.__code__
    try:
        index = _definitions("".join(inspect.findsource(function)[0]))
    except (OSError, SyntaxError) as cause:
        raise UnconvertibleError(
            "its source is not available; define it in a file or a notebook"
        ) from cause
    ingredients, places = _ingredients(code), set(code.co_positions())
    # pytest compiles other code than the file has, and gives its additions such names.
    is_instrumented = any(each.startswith("'@py") for each in ingredients)
    matches = []
    for definition in index.get((code.co_name, code.co_firstlineno), ()):
        try:
            candidate = compiled(definition, code)
        except SyntaxError:
            continue
        if is_instrumented or _ingredients(candidate) == ingredients:
            # Only their columns tell some lambdas on one line apart.
            matches.append((len(places.intersection(candidate.co_positions())), definition))
    if not matches:
        raise UnconvertibleError("its source has changed since it was loaded; load it again")
    return copy.deepcopy(max(matches, key=lambda match: match[0])[1])


@functools.lru_cache(maxsize=32)
def _definitions(text: str) -> dict[tuple[str, int], list[Definition]]:
    """By name and first line, as their code objects have them."""
    found = defaultdict(list)
    pending: list[tuple[ast.AST, str | None]] = [(ast.parse(text), None)]
    while pending:
        node, class_name = pending.pop()
        if isinstance(node, ast.FunctionDef):
            first_line = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            found[node.name, first_line].append(Definition(node, class_name))
        elif isinstance(node, ast.Lambda):
            found["<lambda>", node.lineno].append(Definition(_as_def(node), class_name))
        elif isinstance(node, ast.ClassDef):
            class_name = node.name
        pending.extend((child, class_name) for child in ast.iter_child_nodes(node))
    return found


def _as_def(node: ast.Lambda) -> ast.FunctionDef:
    body = ast.copy_location(ast.Return(node.body), node.body)
    return ast.copy_location(ast.FunctionDef("lambda_", node.args, [body], []), node)


def _ingredients(code: CodeType) -> set[str]:
    """The names, constants and operators. The bytecode itself depends on the rest of the file."""
    found = set()
    for instruction in dis.get_instructions(code):
        value = instruction.argval
        if isinstance(value, CodeType):
            found |= _ingredients(value)
        elif isinstance(value, frozenset):
            found.update(map(repr, value))
        elif instruction.opcode in _TELLING_OPCODES and "<locals>" not in repr(value):
            found.add(repr(value))
    return found
