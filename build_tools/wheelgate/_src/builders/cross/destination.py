"""A target, under the names that each tool has for it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from wheelgate._src.base.errors import InputError
from wheelgate._src.base.wording import dotted
from wheelgate._src.project.platforms import FIRST_ARM64_MACOS, Platform
from wheelgate._src.project.selection import running_target
from wheelgate._src.project.targets import Target

CPUS = {"x86_64": "x86_64", "amd64": "x86_64", "aarch64": "aarch64", "arm64": "aarch64"}
SYSTEMS = {"manylinux": "Linux", "musllinux": "Linux", "macosx": "Darwin", "win": "Windows"}
_OLDEST_GLIBC = "2.17"


@dataclass(frozen=True)
class Destination:
    """For one CPU. On macOS, `platform` has the oldest version that the wheel runs on."""

    target: Target
    platform: Platform

    @classmethod
    def of(cls, target: Target, variables: Mapping[str, str]) -> "Destination":
        family, architecture = target.platform.family, target.platform.architecture
        if family != "macosx":
            return cls(target, target.platform)
        text = variables.get("MACOSX_DEPLOYMENT_TARGET") or dotted(FIRST_ARM64_MACOS)
        if not (match := re.fullmatch(r"(1\d|[2-9]\d)(?:\.(\d+))?(?:\.\d+)?", text)):
            raise InputError(f"MACOSX_DEPLOYMENT_TARGET is {text!r}. Give a version such as 11.0.")
        # From macOS 11 on, a wheel's tag has no room for a minor version.
        version = (10, int(match[2] or 0)) if match[1] == "10" else (int(match[1]), 0)
        oldest = FIRST_ARM64_MACOS if architecture == "arm64" else (10, 9)
        return cls(target, Platform(family, architecture, max(version, oldest)))

    @property
    def is_native(self) -> bool:
        return self.platform == running_target().platform

    @property
    def system(self) -> str:
        """As platform.system() and CMake have it."""
        return SYSTEMS[self.platform.family]

    @property
    def machine(self) -> str:
        """As platform.machine() and CMake have it."""
        architecture = self.platform.architecture
        return architecture.upper() if self.system == "Windows" else architecture

    @property
    def cpu(self) -> str:
        """As compilers and Meson have it."""
        return CPUS[self.platform.architecture]

    @property
    def zig_triple(self) -> str:
        endings = {
            "manylinux": f"linux-gnu.{_OLDEST_GLIBC}",
            "musllinux": "linux-musl",
            "macosx": f"macos.{dotted(self.platform.version)}",
            "win": "windows-gnu",
        }
        return f"{self.cpu}-{endings[self.platform.family]}"

    @property
    def usual_triple(self) -> str:
        """Of the platform's own compiler, as Rust and uv have it."""
        endings = {
            "manylinux": "unknown-linux-gnu",
            "musllinux": "unknown-linux-musl",
            "macosx": "apple-darwin",
            "win": "pc-windows-msvc",
        }
        return f"{self.cpu}-{endings[self.platform.family]}"

    @property
    def python_platform(self) -> str:
        """As sysconfig.get_platform() has it."""
        starts = {"Linux": "linux", "Darwin": f"macosx-{dotted(self.platform.version)}"}
        return f"{starts.get(self.system, 'win')}-{self.platform.architecture}"

    @property
    def abi(self) -> str:
        """Such as 312 or 314t."""
        return f"3{self.target.python[1]}{'t' * self.target.free_threaded}"

    @property
    def multiarch(self) -> str:
        if self.system == "Linux":
            return self.usual_triple.replace("unknown-", "")
        return "darwin" if self.system == "Darwin" else ""

    @property
    def soabi(self) -> str:
        if self.system == "Windows":
            return f"cp{self.abi}-win_{self.platform.architecture}"
        return f"cpython-{self.abi}-{self.multiarch}"

    @property
    def suffixes(self) -> list[str]:
        """Of extension modules: this Python's own, then the stable ABI's."""
        if self.system == "Windows":
            return [f".{self.soabi}.pyd", ".pyd"]
        return [f".{self.soabi}.so", ".abi3.so", ".so"]
