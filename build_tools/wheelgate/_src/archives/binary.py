"""What the rules need to know of an ELF, Mach-O, PE or WebAssembly file, in one shape."""

import re
from dataclasses import dataclass

ANY_SYMBOL = "*"  # among the exports of a library whose symbols cannot be listed

_INIT_FUNCTION = re.compile(r"Py(?:Init|ModExport)U?_(.+)")


@dataclass(frozen=True, kw_only=True)
class Image:
    """The code for one architecture. Only a universal Mach-O file has several."""

    architecture: str  # as in platform tags
    is_library: bool
    needed: tuple[str, ...] = ()
    search_paths: tuple[str, ...] = ()  # RPATH, RUNPATH or LC_RPATH
    inherits_paths: bool = True  # a RUNPATH, unlike the others, is for this file alone
    imports: frozenset[str] = frozenset()  # not the weak ones; only Python's, except in ELF
    python_exports: frozenset[str] = frozenset()
    # Imports that name no library of the system; in PE, as "dll!symbol". Once a wheel is read,
    # only those that none of its binaries defines.
    unbound: frozenset[str] = frozenset()
    debug_size: int = 0
    # ELF
    symbol_versions: tuple[tuple[str, str], ...] = ()  # such as ("libc.so.6", "GLIBC_2.17")
    executable_stack: bool = False
    cpu_level: int = 1  # the x86-64 level that its note demands
    page_size: int = 0  # the largest under which it can be mapped
    flushes_to_zero: bool = False  # as soon as it is loaded
    # Mach-O
    system: str = ""  # "macosx", "ios" and so on
    minimum_system: tuple[int, int] | None = None
    is_signed: bool = False
    has_stale_signature: bool = False


ParsedImage = tuple[Image, list[str]]  # with all that it exports, which is too much to keep


@dataclass(frozen=True)
class Binary:
    """A library or a program. One that cannot be parsed has `damage` and no images."""

    format: str  # "ELF", "Mach-O", "PE" or "WebAssembly"
    images: tuple[Image, ...] = ()
    damage: str | None = None

    @property
    def architectures(self) -> frozenset[str]:
        return frozenset(image.architecture for image in self.images)

    @property
    def init_names(self) -> frozenset[str]:
        """The modules for which it has an init function."""
        symbols = (symbol for image in self.images for symbol in image.python_exports)
        return frozenset(match[1] for each in symbols if (match := _INIT_FUNCTION.fullmatch(each)))

    def __str__(self) -> str:
        return f"{self.format} for {' and '.join(sorted(self.architectures))}"


def is_python_symbol(name: str) -> bool:
    return name.startswith(("Py", "_Py"))
