"""Signatures as text, and the ways in which one breaks the callers of another."""

import ast
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import griffe
from griffe import ParameterKind

from wheelgate._src.api.definitions import Definitions

_PREFIXES = {ParameterKind.var_positional: "*", ParameterKind.var_keyword: "**"}
_POSITIONAL = (ParameterKind.positional_only, ParameterKind.positional_or_keyword)
LONGEST_INLINED_DEFAULT = 80
UNSTATED = "(*_unstated)"  # of a native function that does not tell its parameters
_SENTINEL = "object()"  # it stands for "not given", whatever takes its place
_HIDDEN_DEFAULT = "..."  # all that a stub may say


def format_signature(function: griffe.Function, definitions: Definitions, *, bound: bool) -> str:
    """Such as "(x: int, y=1) -> int". A bound function's first parameter is no caller's concern."""
    parameters = list(function.parameters)
    if bound and parameters and parameters[0].kind in _POSITIONAL:
        del parameters[0]
    parts = []
    for index, parameter in enumerate(parameters):
        before = parameters[index - 1].kind if index else None
        starred = before in (ParameterKind.keyword_only, ParameterKind.var_positional)
        if parameter.kind is ParameterKind.keyword_only and not starred:
            parts.append("*")
        parts.append(_format_parameter(parameter, function, definitions))
        after = parameters[index + 1].kind if index + 1 < len(parameters) else None
        if parameter.kind is ParameterKind.positional_only and after is not parameter.kind:
            parts.append("/")
    returns = "" if function.returns is None else f" -> {_expression(function.returns)}"
    return f"({', '.join(parts)}){returns}"


def is_signature(text: str) -> bool:
    try:
        (statement,) = ast.parse(f"def f{text}: ...").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return False
    return isinstance(statement, ast.FunctionDef)


def signature_breaks(old: str, new: str, *, by_position: bool = False) -> list[str]:
    """Why a call that fits `old` could fail or mean something else under `new`.

    `by_position` is for a function whose callers never name an argument.
    """
    if UNSTATED in (old, new) or not (is_signature(old) and is_signature(new)):
        return []
    before, after = (griffe.visit("api", Path(), f"def f{each}: ...") for each in (old, new))
    for parameter in [*before["f"].parameters, *after["f"].parameters] if by_position else []:
        if parameter.kind in _POSITIONAL:
            parameter.kind = ParameterKind.positional_only
    renames = _undo_renames(before["f"], after["f"])
    breakages = griffe.find_breaking_changes(before, after)
    return [*renames, *(sentence for breakage in breakages for sentence in _explain(breakage))]


def _format_parameter(
    parameter: griffe.Parameter, function: griffe.Function, definitions: Definitions
) -> str:
    prefix = _PREFIXES.get(parameter.kind) if parameter.kind else None
    text = f"{prefix or ''}{parameter.name}"
    if parameter.annotation is not None:
        text += f": {_expression(parameter.annotation)}"
    if parameter.default is None or prefix:
        return text
    equals = "=" if parameter.annotation is None else " = "
    return f"{text}{equals}{_default(parameter.default, function, definitions)}"


def _default(value: str | griffe.Expr, function: griffe.Function, definitions: Definitions) -> str:
    """A named default by what it stands for: a new value is a change, a new name is not."""
    if not isinstance(value, griffe.ExprName | griffe.ExprAttribute):
        return _expression(value)
    name, owner = str(value), function.parent
    if isinstance(owner, griffe.Class) and name in owner.members:
        origin = f"{owner.path}.{name}"
    elif name.partition(".")[0] in definitions.scopes.of(function.module.path).names:
        origin = definitions.origin(function.module.path, name)
    else:
        return _expression(value)
    if not definitions.scopes.sources.owns(origin):
        return origin
    found, last = definitions.at(origin), origin.rpartition(".")[2]
    if found and isinstance(found[0], griffe.Attribute) and "version" not in last.lower():
        home, text = found[0].parent, _expression(found[0].value or last)
        if isinstance(home, griffe.Class) and home is not owner:  # as a member of an enum is
            return f"{home.name}.{last}"
        if len(text) <= LONGEST_INLINED_DEFAULT and (last.startswith("_") or _is_literal(text)):
            return text
    return last


def _is_literal(text: str) -> bool:
    names = (ast.Name, ast.Attribute)
    return not any(isinstance(node, names) for node in ast.walk(ast.parse(text, mode="eval")))


def _expression(value: str | griffe.Expr) -> str:
    """One spelling on one line, whatever the source's quotes and spacing."""
    return _respelt(str(value))


@lru_cache(maxsize=4096)  # annotations repeat, and parsing them is most of the work
def _respelt(text: str) -> str:
    try:
        return ast.unparse(ast.parse(text, mode="eval"))
    except SyntaxError:
        return repr(text)


def _undo_renames(old: griffe.Function, new: griffe.Function) -> list[str]:
    """Give renamed parameters their old names, and return the renames that callers notice.

    griffe takes any rename for a removal, though no caller can name a positional-only or a
    starred parameter.
    """
    parameters, noticed = list(new.parameters), []
    old_names, new_names = ({p.name for p in each.parameters} for each in (old, new))
    for index, before in enumerate(old.parameters):
        if before.kind in _POSITIONAL:
            successors = [p for p in parameters[index : index + 1] if p.kind in _POSITIONAL]
        else:
            successors = [p for p in parameters if p.kind is before.kind and p.kind in _PREFIXES]
        if successors and successors[0].name not in old_names and before.name not in new_names:
            if before.kind is ParameterKind.positional_or_keyword:
                noticed.append(f"parameter {before.name} was renamed to {successors[0].name}")
            successors[0].name = before.name
    new.parameters = griffe.Parameters(*parameters)
    return noticed


def _explain(breakage: griffe.Breakage) -> Iterator[str]:
    old, new = breakage.old_value, breakage.new_value
    if not isinstance(old or new, griffe.Parameter):
        return
    name = (old or new).name
    match breakage:
        case griffe.ParameterRemovedBreakage():
            yield f"parameter {name} was removed"
        case griffe.ParameterMovedBreakage():
            yield f"parameter {name} was moved"
        case griffe.ParameterChangedRequiredBreakage():
            yield f"parameter {name} lost its default"
        case griffe.ParameterAddedRequiredBreakage():
            yield f"required parameter {name} was added"
        case griffe.ParameterChangedKindBreakage():
            yield f"parameter {name} became {new.kind.value}"
        case griffe.ParameterChangedDefaultBreakage():
            defaults = _expression(old.default), _expression(new.default)
            if len({*defaults} - {_HIDDEN_DEFAULT}) == 2 and defaults[0] != _SENTINEL:
                yield f"the default of {name} changed from {defaults[0]} to {defaults[1]}"
