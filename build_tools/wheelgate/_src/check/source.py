"""Questions about a wheel's Python source, which is read only when a rule asks."""

import re
import symtable
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from weakref import WeakKeyDictionary

from wheelgate._src.archives import Member, Wheel
from wheelgate._src.archives.archive import parents
from wheelgate._src.archives.content import Scan
from wheelgate._src.check.outline import Outline, outline

MAX_PARSED = 2**19  # parsing takes about 200 times a module's size

MAKES_NAMES = re.compile(
    rb"import\s+\*|__getattr__|\b(?:globals|locals|vars|exec|setattr)\(|sys\.modules"
)
_QUOTED_NAME = re.compile(rb"""["'/]([\w.-]++)(?=["'/])""")

# Caches that go with the model. Equal scans are equal sources, so siblings share the work.
_OUTLINES: WeakKeyDictionary[Scan, Outline] = WeakKeyDictionary()
_MENTIONS: WeakKeyDictionary[Wheel, dict[bytes, bool]] = WeakKeyDictionary()
_AT_START: WeakKeyDictionary[Wheel, frozenset[str]] = WeakKeyDictionary()


@contextmanager
def parsing() -> Iterator[None]:
    """Skip the block for source that this Python cannot parse, and show none of its warnings."""
    with (
        warnings.catch_warnings(action="ignore"),
        suppress(SyntaxError, ValueError, RecursionError),
    ):
        yield


def outlines(wheel: Wheel, modules: Iterable[str]) -> dict[str, Outline]:
    """Of those among these modules that the wheel has as source."""
    paths = {name: path for name in modules if (path := wheel.modules.get(name))}
    members = {name: wheel.tree[path] for name, path in paths.items()}
    sources = {name: each for name, each in members.items() if each.scan.source_digest}
    for member, text in wheel.read(each for each in sources.values() if each.scan not in _OUTLINES):
        _OUTLINES[member.scan] = outline(text)
    return {name: _OUTLINES[each.scan] for name, each in sources.items() if each.scan in _OUTLINES}


def imports(wheel: Wheel, modules: Iterable[str]) -> Iterator[tuple[str, str, str]]:
    """The importer, the module that it imports for sure, and the name that it takes, if any."""
    for importer, found in outlines(wheel, modules).items():
        parts = wheel.modules[importer].split("/")
        for each in (each for each in found.imports if each.dots < len(parts)):
            package = parts[: -each.dots] if each.dots else []
            yield (
                importer,
                ".".join(filter(None, [*package, each.home])).removesuffix(".__init__"),
                each.name,
            )


def imported_by(wheel: Wheel, modules: Iterable[str]) -> set[str]:
    """For `from a import b` it holds a.b, though b may be no module."""
    names = {f"{home}.{name}".rstrip(".") for _, home, name in imports(wheel, modules)}
    return names | {parent for name in names for parent in parents(name)}


def imported_at_start(wheel: Wheel) -> frozenset[str]:
    """What importing the public roots and the scripts imports for sure: outside any if or try."""
    if wheel not in _AT_START:
        reached = {root for root in wheel.roots if not root.startswith("_")}
        reached |= {entry.module for entry in wheel.entry_points if entry.is_script}
        pending = set(reached)
        while pending := imported_by(wheel, pending) - reached:
            reached |= pending
        _AT_START[wheel] = frozenset(reached)
    return _AT_START[wheel]


def text_of(wheel: Wheel, module: str) -> bytes | None:
    path = wheel.modules.get(module, "")
    members = [wheel.tree[path]] if path.endswith(".py") else []
    return next((text for _, text in wheel.read(members)), None)


def may_define(text: bytes | None, name: str) -> bool:
    """False only if the module plainly never binds this name."""
    if text is None or f"\ndef {name}(".encode() in text or MAKES_NAMES.search(text):
        return True
    if len(text) > MAX_PARSED:
        return not name.isascii() or name.encode() in words_of(text)
    with parsing():
        return name in symtable.symtable(text, "module", "exec").get_identifiers()  # type: ignore[arg-type]
    return True


def words_of(text: bytes) -> frozenset[bytes]:
    return frozenset(each[0] for each in re.finditer(rb"\b[A-Za-z_]\w*", text))


def is_optional(wheel: Wheel, module: str) -> bool:
    """Whether the package imports it at the start of a try, and so expects to do without it."""
    tried = (each.tried for each in outlines(wheel, wheel.shipped_modules).values())
    return any(module.rpartition(".")[2] in names for names in tried)


def mentions(wheel: Wheel, pattern: bytes) -> bool:
    """Whether a module or a .pth file matches the regular expression."""
    answers = _MENTIONS.setdefault(wheel, {})
    if pattern not in answers:
        answers[pattern] = any(re.search(pattern, text) for _, text in wheel.read(_sources(wheel)))
    return answers[pattern]


def quoted_names(wheel: Wheel, modules: Iterable[str]) -> set[str]:
    """What may be the names of files and folders in these modules' strings."""
    members = (
        wheel.tree[path] for each in modules if (path := wheel.modules[each]).endswith(".py")
    )
    texts = (text for _, text in wheel.read(members))
    return {each[1].decode() for text in texts for each in _QUOTED_NAME.finditer(text)}


def _sources(wheel: Wheel) -> list[Member]:
    return [member for path, member in wheel.tree.items() if path.endswith((".py", ".pth"))]
