"""cibuildwheel's identifiers, such as cp312-manylinux_x86_64, and the wheels that cover them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from packaging.tags import Tag, compatible_tags, cpython_tags

from wheelgate._platforms import Platform, parse_platform

_IDENTIFIER = re.compile(
    r"(?P<implementation>cp|pp|gp)3(?P<minor>\d+)(?P<free_threaded>t?)(?:_\d+)?-(?P<platform>"
    r"(?:manylinux|musllinux)_(?:x86_64|i686|aarch64|armv7l|ppc64le|s390x|riscv64)"
    r"|macosx_(?:x86_64|arm64|universal2)|win32|win_amd64|win_arm64"
    r"|android_(?:arm64_v8a|x86_64)|ios_(?:arm64|x86_64)_iphone(?:os|simulator)|pyodide_wasm32)"
)
_OTHER_IMPLEMENTATIONS = {"pp": "pp", "gp": "graalpy"}


@dataclass(frozen=True)
class Target:
    """One Python on one platform."""

    identifier: str
    implementation: str  # "cp", "pp" or "gp"
    python: tuple[int, int]
    free_threaded: bool
    platform: Platform

    def __str__(self) -> str:
        return self.identifier

    def covered_by(self, tags: Iterable[Tag]) -> bool:
        """Whether a wheel with these tags installs there, on a system that is new enough."""
        return any(
            self._takes_python(tag) and parse_platform(tag.platform).serves(self.platform)
            for tag in tags
        )

    def _takes_python(self, tag: Tag) -> bool:
        name = _OTHER_IMPLEMENTATIONS.get(self.implementation, "cp")
        interpreter = f"{name}3{self.python[1]}"
        if tag in compatible_tags(self.python, interpreter, [tag.platform]):
            return True
        if self.implementation != "cp":
            return tag.interpreter == interpreter
        flags = "t" if self.free_threaded else "m" if self.python < (3, 8) else ""
        return tag in cpython_tags(self.python, [interpreter + flags], [tag.platform])


def parse_target(identifier: str) -> Target:
    """Raises ValueError unless it is one whole identifier."""
    match = _IDENTIFIER.fullmatch(identifier.strip().lower())
    if not match:
        raise ValueError(
            f"{identifier!r} is not a cibuildwheel identifier such as cp312-manylinux_x86_64; "
            "`cibuildwheel --print-build-identifiers --platform linux` lists them"
        )
    return Target(
        match[0],
        match["implementation"],
        (3, int(match["minor"])),
        bool(match["free_threaded"]),
        parse_platform(match["platform"]),
    )
