"""A platform tag taken apart: the kind of system, its oldest version and the architecture."""

import re
from dataclasses import dataclass
from functools import cache

FIRST_ARM64_MACOS = (11, 0)
LEGACY_GLIBC = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}
_TAG = re.compile(r"(?P<family>[a-z]+\d*)(?P<version>(?:_\d+(?=_))*)_?(?P<architecture>.*)")
_MAC_BUNDLES = {
    "universal2": ("x86_64", "arm64"),
    "intel": ("x86_64", "i386"),
    "fat": ("i386", "ppc"),
    "fat3": ("x86_64", "i386", "ppc"),
    "fat64": ("x86_64", "ppc64"),
    "universal": ("x86_64", "i386", "ppc", "ppc64"),
}


@dataclass(frozen=True)
class Platform:
    """`family` is any, linux, manylinux, musllinux, macosx, win, ios, android and so on."""

    family: str
    architecture: str
    version: tuple[int, ...] = ()  # of glibc, musl or the operating system

    @property
    def architectures(self) -> frozenset[str]:
        """The architecture, or each of those in a macOS bundle such as universal2."""
        bundles = _MAC_BUNDLES if self.family == "macosx" else {}
        return frozenset(bundles.get(self.architecture, [self.architecture]))

    @property
    def is_linux(self) -> bool:
        return self.family.endswith("linux")

    def serves(self, other: "Platform") -> bool:
        """Whether this runs on the other's machines, leaving their systems' age aside."""
        same_family = self.family == other.family or (self.family == "linux" and other.is_linux)
        return self.family == "any" or (same_family and self.architectures >= other.architectures)


@cache
def parse_platform(tag: str) -> Platform:
    """Take a wheel's platform tag, or the platform half of a cibuildwheel identifier."""
    match = _TAG.fullmatch(tag)
    if not match:
        return Platform(tag, "")
    family, architecture = match["family"], match["architecture"]
    if family == "win32":
        return Platform("win", "x86")
    if family in LEGACY_GLIBC:
        return Platform("manylinux", architecture, LEGACY_GLIBC[family])
    version = tuple(int(part) for part in match["version"].split("_")[1:])
    return Platform("pyemscripten" if family == "pyodide" else family, architecture, version)
