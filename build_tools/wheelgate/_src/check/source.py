"""Questions about a wheel's Python source, answered by parsing it and only when a rule asks."""

import ast
import re
import symtable
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from weakref import WeakKeyDictionary

from wheelgate._src.archives import Member, Wheel
from wheelgate._src.archives.archive import parents
from wheelgate._src.archives.content import Scan

_UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
_MAKES_NAMES = re.compile(
    rb"import\s+\*|__getattr__|\b(?:globals|locals|vars|exec|setattr)\(|sys\.modules"
)

# Caches that go with the model. Equal scans are equal sources, so siblings share the parsing.
_IMPORTS: WeakKeyDictionary[Scan, list[tuple[int, str]]] = WeakKeyDictionary()
_AT_START: WeakKeyDictionary[Wheel, frozenset[str]] = WeakKeyDictionary()


@contextmanager
def parsing() -> Iterator[None]:
    """Skip the block for source that this Python cannot parse, and show none of its warnings."""
    with warnings.catch_warnings(action="ignore"), suppress(*_UNPARSABLE):
        yield


def may_define(wheel: Wheel, module: str, name: str) -> bool:
    """False only if an entry point's module plainly never binds this name."""
    text = wheel.entry_sources.get(module)
    if text is None or f"{module}.{name}" in wheel.modules:
        return True
    if f"\ndef {name}(".encode() in text or _MAKES_NAMES.search(text):
        return True
    with parsing():
        return name in symtable.symtable(text, module, "exec").get_identifiers()  # type: ignore[arg-type]
    return True


def imported_at_start(wheel: Wheel) -> frozenset[str]:
    """What importing the public roots and the scripts imports for sure: outside any if or try.

    For `from a import b` it holds a.b, though b may be no module.
    """
    if wheel not in _AT_START:
        reached = {root for root in wheel.roots if not root.startswith("_")}
        reached |= {entry.module for entry in wheel.entry_points if entry.is_script}
        pending = set(reached)
        while pending := _imported_by(wheel, pending) - reached:
            reached |= pending
        _AT_START[wheel] = frozenset(reached)
    return _AT_START[wheel]


def is_optional(wheel: Wheel, module: str) -> bool:
    """Whether the package imports it inside a try, and so expects to do without it."""
    leaf = module.rpartition(".")[2]
    for _, text in wheel.read(_sources(wheel)):
        with parsing():
            nodes = ast.walk(ast.parse(text)) if leaf.encode() in text else ()
            tried = (each for node in nodes if isinstance(node, ast.Try) for each in node.body)
            if any(leaf in name.split(".") for _, name in _imports(tried)):
                return True
    return False


def mentions(wheel: Wheel, pattern: bytes) -> bool:
    """Whether a module or a .pth file matches the regular expression."""
    return any(re.search(pattern, text) for _, text in wheel.read(_sources(wheel)))


def _sources(wheel: Wheel) -> list[Member]:
    return [member for path, member in wheel.tree.items() if path.endswith((".py", ".pth"))]


def _imported_by(wheel: Wheel, modules: set[str]) -> set[str]:
    paths = [path for each in modules if (path := wheel.modules.get(each, "")).endswith(".py")]
    unread = (wheel.tree[path] for path in paths if wheel.tree[path].scan not in _IMPORTS)
    for member, text in wheel.read(unread):
        _IMPORTS[member.scan] = []
        with parsing():
            _IMPORTS[member.scan] = list(_imports(ast.parse(text).body))
    found: set[str] = set()
    for path in paths:
        for level, name in _IMPORTS.get(wheel.tree[path].scan, []):
            absolute = ".".join([*path.split("/")[:-level], name]) if level else name
            found |= {absolute, *parents(absolute)}
    return found


def _imports(statements: Iterable[ast.stmt]) -> Iterator[tuple[int, str]]:
    """The number of leading dots, and the name after them."""
    for node in statements:
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            prefix = f"{node.module}." if node.module else ""
            yield from ((node.level, prefix + alias.name) for alias in node.names)
