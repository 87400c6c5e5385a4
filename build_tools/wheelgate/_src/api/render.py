"""The text of generated modules."""

import json
from collections import defaultdict
from collections.abc import Iterable
from importlib.resources import files

from wheelgate._src.api.namespaces import Namespace, Namespaces
from wheelgate._src.api.sources import SIGNATURE

HOOKS_MODULE = "_namespace"

# Formatters and import sorters must leave the file alone, or it would count as stale.
_HEADER = f"# {SIGNATURE}. Do not edit.\n# fmt: off\n# isort: skip_file\n"
_LINE_LENGTH = 88


def render_template(name: str) -> str:
    return _HEADER + (files("wheelgate._src.api.templates") / f"{name}.py").read_text(
        encoding="utf-8"
    )


def render_namespace(namespace: Namespace, namespaces: Namespaces) -> str:
    """Re-exports in the form that type checkers accept, then `__all__`, then the hooks."""
    package, description = namespaces.marks.package, namespace.description
    deferred = namespace.lazy_functions
    marked = {
        n: e for n, e in namespace.exports.items() if n not in deferred
    } | namespace.deprecated
    lazy = sorted(name for name, child in namespace.children.items() if child.description.lazy)
    eager = sorted(namespace.children.keys() - lazy)
    lazy += description.unlisted_modules

    # A name outside __all__ is only public to type checkers if it is assigned or keeps its name.
    imports = {name: each.target for name, each in marked.items() if name in namespace.listed}
    unlisted = {name: marked[name] for name in sorted(marked.keys() - imports.keys())}
    imports |= {_hidden(name): each.target for name, each in unlisted.items()}
    homes = {each.target.rpartition(".")[0] for each in marked.values()}
    for_effects = [*description.imports, *sorted({e.marked_in for e in marked.values()} - homes)]

    assignments = {name: f"{name} = {_hidden(name)}" for name in unlisted}
    for_checkers = [f"from {namespace.name} import {name} as {name}" for name in lazy]
    for_checkers += _import_lines(deferred)
    for_checkers += [f"{name}: _typing.Any" for name in namespace.borrowed]
    for_checkers += [assignments.pop(name) for name in sorted(namespace.deprecated)]

    sections = [
        [_docstring(description.doc or f"The public names of {namespace.name}.")],
        ["import typing as _typing"] if for_checkers else [],
        [
            f"import {module} as _{module.replace('.', '_')}"
            for module in dict.fromkeys(for_effects)
        ],
        [f"from {package} import {HOOKS_MODULE}", *_import_lines(imports)],
        [f"from {namespace.name} import {name} as {name}" for name in eager],
        list(assignments.values()),
        ["if _typing.TYPE_CHECKING:", *_indented(for_checkers)] if for_checkers else [],
        _bracketed("__all__ = [", map(_literal, namespace.listed), "]") or ["__all__ = []"],
        _install_call(namespace, namespaces, lazy),
    ]
    body = "\n\n".join("\n".join(lines) for lines in sections if lines)
    return f"{_HEADER}# ruff: noqa\n{body}\n"


def _install_call(namespace: Namespace, namespaces: Namespaces, lazy: list[str]) -> list[str]:
    aliases = [
        f"{_literal(name)}: {_literal(namespaces.first_name(export))}"
        for name, export in sorted(namespace.exports.items())
        if namespaces.first_name(export) != f"{namespace.name}.{name}"
    ]
    deprecated = [
        f"{_literal(name)}: ({_hidden(name)}, {_literal(namespaces.first_name(export))})"
        for name, export in sorted(namespace.deprecated.items())
    ]
    arguments = [
        *_bracketed("aliases={", aliases, "},"),
        *_bracketed("lazy=[", map(_literal, lazy), "],"),
        *_bracketed(
            "lazy_functions={", _items(namespace.lazy_functions | namespace.borrowed), "},"
        ),
        *_bracketed("deprecated={", deprecated, "},"),
        *_bracketed("unsupported={", _items(namespace.unsupported), "},"),
    ]
    if namespace.description.explain:
        arguments.append(f"explain={_literal(namespace.description.explain)},")
    if not arguments:
        return [f"{HOOKS_MODULE}.install(__name__)"]
    return [f"{HOOKS_MODULE}.install(", *_indented(["__name__,", *arguments]), ")"]


def _import_lines(targets_by_name: dict[str, str]) -> list[str]:
    clauses = defaultdict(list)
    for name, target in sorted(targets_by_name.items()):
        module, _, attribute = target.rpartition(".")
        clauses[module].append(f"{attribute} as {name}")
    lines = []
    for module, names in sorted(clauses.items()):
        line = f"from {module} import {names[0]}"
        fits = len(names) == 1 and len(line) <= _LINE_LENGTH
        lines += [line] if fits else _bracketed(f"from {module} import (", names, ")")
    return lines


def _items(texts: dict[str, str]) -> list[str]:
    return [f"{_literal(key)}: {_literal(value)}" for key, value in sorted(texts.items())]


def _hidden(name: str) -> str:
    return f"_unlisted_{name}"


def _bracketed(opening: str, items: Iterable[str], closing: str) -> list[str]:
    lines = _indented(f"{item}," for item in items)
    return [opening, *lines, closing] if lines else []


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else repr(text)


def _docstring(text: str) -> str:
    if not text.replace("\n", "").isprintable() or "\\" in text or '"' in text:
        return repr(text)
    return f'"""{text}"""'
