"""Finding the definition of a function in its file or notebook cell."""

import ast
import contextlib
import copy
import dis
import functools
import inspect
from collections import defaultdict
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import NamedTuple

from tapeflow._src.autograph.rewrite.compiling import Definition, compiled
from tapeflow._src.autograph.rewrite.names import bound, walk_scope


class _Found(NamedTuple):
    definition: Definition
    # What the file imports, and what the statement does: a notebook compiles each on its own.
    imports: tuple[set[str], set[str]]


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
    instructions, places = _instructions(code), set(code.co_positions())
    # pytest compiles other code than the file has, and gives its additions such names.
    is_instrumented = any(argument.startswith("'@py") for _, argument in instructions)
    matches = []
    for definition, imports in index.get((code.co_name, code.co_firstlineno), ()):
        with contextlib.suppress(SyntaxError):
            for candidate in (compiled(definition, code, each) for each in imports):
                if is_instrumented or _instructions(candidate) == instructions:
                    # Only their columns tell some lambdas on one line apart.
                    matches.append((len(places.intersection(candidate.co_positions())), definition))
                    break
    if not matches:
        raise UnconvertibleError("its source has changed since it was loaded; load it again")
    return copy.deepcopy(max(matches, key=lambda match: match[0])[1])


@functools.lru_cache(maxsize=32)
def _definitions(text: str) -> dict[tuple[str, int], list[_Found]]:
    """By name and first line, as their code objects have them."""
    found, statements = defaultdict(list), ast.parse(text).body
    in_file = _imported_by(statements)
    for statement in statements:
        imports = in_file, _imported_by([statement])
        for place, definition in _definitions_in(statement):
            found[place].append(_Found(definition, imports))
    return found


def _definitions_in(statement: ast.stmt) -> Iterator[tuple[tuple[str, int], Definition]]:
    pending: list[tuple[ast.AST, str | None]] = [(statement, None)]
    while pending:
        node, class_name = pending.pop()
        if isinstance(node, ast.FunctionDef):
            first_line = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            yield (node.name, first_line), Definition(node, class_name)
        elif isinstance(node, ast.Lambda):
            yield ("<lambda>", node.lineno), Definition(_as_def(node), class_name)
        elif isinstance(node, ast.ClassDef):
            class_name = node.name
        pending.extend((child, class_name) for child in ast.iter_child_nodes(node))


def _imported_by(statements: list[ast.stmt]) -> set[str]:
    return bound(*(each for each in walk_scope(statements) if isinstance(each, ast.alias))) - {"*"}


def _as_def(node: ast.Lambda) -> ast.FunctionDef:
    body = ast.copy_location(ast.Return(node.body), node.body)
    return ast.copy_location(ast.FunctionDef("lambda_", node.args, [body], []), node)


def _instructions(code: CodeType) -> list[tuple[str, str]]:
    """All that the code does, without its lines and columns."""
    found = [("parameters", repr(inspect.getargs(code)))]
    for instruction in dis.get_instructions(code):
        value = instruction.argval
        if isinstance(value, CodeType):
            found += _instructions(value)
        else:
            shown = sorted(map(repr, value)) if isinstance(value, frozenset) else value
            found.append((instruction.opname, "" if "<locals>" in repr(shown) else repr(shown)))
    return found
