"""Questions about a wheel's Python source, answered by parsing it and only when a rule asks."""

import ast
import re
import symtable
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

from wheelgate._model import Wheel
from wheelgate._model.archive import parents

_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
_MAKES_NAMES = re.compile(
    rb"import\s+\*|__getattr__|\b(?:globals|locals|vars|exec|setattr)\(|sys\.modules"
)


@contextmanager
def parsing() -> Iterator[None]:
    """Skip the block for source that this Python cannot parse, and show none of its warnings."""
    with warnings.catch_warnings(action="ignore"), suppress(*_UNPARSABLE):
        yield


def may_define(wheel: Wheel, module: str, name: str) -> bool:
    """False only if the module's source plainly never binds this name."""
    path = wheel.modules[module]
    if not path.endswith(".py") or f"{module}.{name}" in wheel.modules:
        return True
    for _, text in wheel.read([wheel.tree[path]]):
        with parsing():
            table = symtable.symtable(text, path, "exec")  # type: ignore[arg-type]
            return name in table.get_identifiers() or bool(_MAKES_NAMES.search(text))
    return True


@lru_cache(maxsize=1)
def imported_at_start(wheel: Wheel) -> frozenset[str]:
    """What importing the public roots and the scripts imports for sure: outside any if or try.

    For `from a import b` it holds a.b, though b may be no module.
    """
    reached = {root for root in wheel.roots if not root.startswith("_")}
    reached |= {entry.module for entry in wheel.entry_points if entry.is_script}
    pending = set(reached)
    while pending:
        paths = {wheel.modules.get(module, ""): module for module in pending}
        sources = {wheel.tree[path]: path for path in paths if path.endswith(".py")}
        found = set()
        for member, text in wheel.read(sources):
            path = sources[member]
            package = (
                paths[path] if path.endswith("/__init__.py") else paths[path].rpartition(".")[0]
            )
            for name in _plain_imports(text, package):
                found |= {name, *parents(name)}
        pending = found - reached
        reached |= found
    return frozenset(reached)


def mentions(wheel: Wheel, pattern: bytes) -> bool:
    """Whether a module or a .pth file matches the regular expression."""
    sources = (member for path, member in wheel.tree.items() if path.endswith((".py", ".pth")))
    return any(re.search(pattern, text) for _, text in wheel.read(sources))


def _plain_imports(text: bytes, package: str) -> Iterator[str]:
    with parsing():
        for node in ast.parse(text).body:
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                start = package.rsplit(".", node.level - 1)[0] if node.level else ""
                base = ".".join(filter(None, [start, node.module]))
                yield from (f"{base}.{alias.name}" for alias in node.names)
