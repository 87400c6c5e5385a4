"""cibuildwheel's identifiers, such as cp312-manylinux_x86_64, and the wheels that cover them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from bracex import ExpansionLimitException, expand
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag, compatible_tags, cpython_tags

from wheelgate._src.project.platforms import Platform, parse_platform

_IDENTIFIER = re.compile(
    r"(?P<implementation>cp|pp|gp)3(?P<minor>\d+)(?P<free_threaded>t?)(?:_\d+)?-(?P<platform>"
    r"(?:manylinux|musllinux)_(?:x86_64|i686|aarch64|armv7l|ppc64le|s390x|riscv64)"
    r"|macosx_(?:x86_64|arm64|universal2)|win32|win_amd64|win_arm64"
    r"|android_(?:arm64_v8a|x86_64)|ios_(?:arm64|x86_64)_iphone(?:os|simulator)|pyodide_wasm32)"
)
# What patterns select from: the builds that cibuildwheel makes unless told otherwise.
_PYTHONS = ("cp39", "cp310", "cp311", "cp312", "cp313", "cp314", "cp314t", "cp315", "cp315t")
_PLATFORMS = (
    *expand("{many,musl}linux_{x86_64,i686,aarch64,armv7l,ppc64le,s390x,riscv64}"),
    *("macosx_x86_64", "macosx_arm64", "macosx_universal2", "win32", "win_amd64", "win_arm64"),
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

    @property
    def platform_name(self) -> str:
        return self.identifier.partition("-")[2]

    @property
    def halves(self) -> list["Target"]:
        """One for each CPU, in the order of their names: itself, unless it is universal2."""
        cpus = sorted(self.platform.architectures)
        return [self.on(Platform("macosx", each)) for each in cpus] if cpus[1:] else [self]

    def on(self, platform: Platform) -> "Target":
        """The same Python elsewhere."""
        python = self.identifier.partition("-")[0]
        return parse_target(f"{python}-{platform.family}_{platform.architecture}")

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


def expand_targets(entries: Iterable[str], requires_python: str) -> tuple[str, ...]:
    """Identifiers, from identifiers and patterns. An entry with "!" takes out what it matches."""
    allowed = SpecifierSet(requires_python)
    known = [
        f"{python}-{platform}"
        for platform in _PLATFORMS
        for python in _PYTHONS
        if f"3.{python[3:].rstrip('t')}.99" in allowed
    ]
    chosen: list[str] = []
    for entry in entries:
        words = expand_braces(entry.strip().removeprefix("!"))
        if entry.strip().startswith("!"):
            chosen = [each for each in chosen if not any(fnmatchcase(each, it) for it in words)]
        elif not is_pattern(entry):
            chosen += [parse_target(word).identifier for word in words or [entry]]
        elif matches := [each for each in known if any(fnmatchcase(each, it) for it in words)]:
            chosen += matches
        else:
            raise ValueError(
                f"{entry!r} matches no CPython build that requires-python allows, such as "
                "cp312-manylinux_x86_64; name other Pythons and mobile systems in full"
            )
    return tuple(dict.fromkeys(chosen))


def expand_braces(text: str) -> list[str]:
    try:
        return [each for word in text.lower().split() for each in expand(word)]
    except ExpansionLimitException as error:
        raise ValueError(f"{text!r} names too many targets: {error}") from error


def is_pattern(word: str) -> bool:
    return bool(re.search(r"[*?\[]", word))


def target_of(abi: str, platform_tag: str) -> Target | None:
    """The target of an ABI such as cp313t on a wheel's platform, if cibuildwheel has one."""
    platform = parse_platform(platform_tag)
    family = {"pyemscripten": "pyodide", "linux": "manylinux"}.get(platform.family, platform.family)
    where = "win32" if platform_tag == "win32" else f"{family}_{platform.architecture}"
    identifier = f"{abi}-{where}"
    return parse_target(identifier) if _IDENTIFIER.fullmatch(identifier) else None
