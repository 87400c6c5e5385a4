"""A wheel's imports of its own modules that lead nowhere."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, partial

from wheelgate._src.archives import Wheel
from wheelgate._src.archives.archive import parents
from wheelgate._src.check import source

_MAKES_MODULES = re.compile(rb"sys\.modules|meta_path|__path__|declare_namespace")
_BINDING = (
    rb"(?:def|class|as) +NAME\b|\bNAME *[:=]|from +\.*\w[\w.]* +import +(?:\([^)]*|.*)\bNAME\b"
)


@dataclass(frozen=True)
class _Package:
    """What a package's __init__.py may bind. A folder without one has no text."""

    text: bytes
    words: frozenset[bytes]
    makes_names: bool
    makes_modules: bool


def unresolved_imports(wheel: Wheel, known: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each importer, and the outermost module on the way that the wheel lacks.

    `known` are the modules of the project's source: such a name is no mere attribute.
    """
    package = cache(partial(_read_package, wheel))
    present = wheel.modules.keys() | wheel.packages | _other_stems(wheel)
    roots = set(wheel.roots)
    for importer, home, name in source.imports(wheel, wheel.shipped_modules):
        way = [f"{home}.{name}"] * (name not in ("", "*")) + [home, *parents(home)]
        lacking = [each for each in way if each not in present]
        if not lacking or roots.isdisjoint(way):
            continue
        absent = lacking[-1]
        owner = absent.rpartition(".")[0]
        if not wheel.modules.get(owner, "/__init__.py").endswith("/__init__.py"):
            continue  # a plain module or an extension makes its submodules itself
        if owner not in wheel.packages:
            continue
        if owner == home and _may_bind(package(home), name, importer == home, absent in known):
            continue
        if absent in known or not any(package(each).makes_modules for each in parents(absent)):
            yield importer, absent


def _read_package(wheel: Wheel, name: str) -> _Package:
    text = source.text_of(wheel, name) or b""
    makes_names = bool(source.MAKES_NAMES.search(text))
    return _Package(text, source.words_of(text), makes_names, bool(_MAKES_MODULES.search(text)))


def _may_bind(package: _Package, name: str, is_own_import: bool, is_module: bool) -> bool:
    """Whether the package may have this attribute, other than through its own `from . import`."""
    if not is_module and (package.makes_names or name.startswith("__") or not name.isascii()):
        return True
    if is_own_import:
        return bool(re.search(_BINDING.replace(b"NAME", re.escape(name.encode())), package.text))
    return name.encode() in package.words


def _other_stems(wheel: Wheel) -> set[str]:
    """What may be a module in another form: bytecode, a misnamed library, an extension's stub."""
    stems = set()
    for path, member in wheel.tree.items():
        if member.binary or path.endswith(".pyc") or (path.endswith(".pyi") and wheel.extensions):
            folder, _, file = path.rpartition("/")
            package, stem = folder.replace("/", "."), file.partition(".")[0]
            stems |= {f"{package}.{stem}", f"{package}.{stem.removeprefix('lib')}"}
    return stems
