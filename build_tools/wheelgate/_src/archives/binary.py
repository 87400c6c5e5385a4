"""What the rules need to know of an ELF, Mach-O or PE file, in one shape."""

import re
from dataclasses import dataclass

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
    debug_size: int = 0
    # ELF
    symbol_versions: tuple[tuple[str, str], ...] = ()  # such as ("libc.so.6", "GLIBC_2.17")
    executable_stack: bool = False
    # Mach-O
    system: str = ""  # "macosx", "ios" and so on
    minimum_system: tuple[int, int] | None = None
    is_signed: bool = False


@dataclass(frozen=True)
class Binary:
    """A library or a program. One that cannot be parsed has `damage` and no images."""

    format: str  # "ELF", "Mach-O" or "PE"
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
