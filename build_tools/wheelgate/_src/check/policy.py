"""What each platform provides. For Linux that is auditwheel's own data."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

from wheelgate._src.project.platforms import Platform, parse_platform

MUSL_LIBC = re.compile(r"libc\.so|libc\.musl-\w+\.so\.1|ld-musl-\w+\.so\.1")
GLIBC = re.compile(r"libc\.so\.6|ld-linux[\w-]*\.so\.\d|ld64\.so\.[12]")
# musl does not version its symbols. These came with 1.2.
MUSL_1_2_SYMBOLS = re.compile(
    r"__\w+time64\w*|_Fork|gettid|qsort_r|reallocarray|statx|p(?:read|write)v2"
)

# Their symbols have versions, or are told by the patterns below and by is_libc_symbol.
KNOWN_ELF_LIBRARIES = re.compile(
    r"lib(?:c|m|mvec|dl|rt|util|pthread|resolv|anl|nsl|gcc_s|atomic|stdc\+\+)\.so[.\d]*"
    f"|{MUSL_LIBC.pattern}|{GLIBC.pattern}"
)
# Python's, the C library's beyond what musl has, and Objective-C's.
AMBIENT_SYMBOLS = re.compile(
    r"_*(?:Py|PY_|pypy|cffi_|Graal|HPy)|__(?!cxa_|gxx_)[a-z]|_(?:Unwind|ITM|IO|NS|dl|tlv)_?|dyld_"
    r"|_?objc_|OBJC_"
    r"|\w+(?:_np|64|f128)$"
)
# Not libSystem's: every Mach-O file links it, so what it defines is never left to be looked up.
MACOS_AMBIENT_SYMBOLS = re.compile(
    r"_*(?:Py|PY_|pypy|cffi_|Graal|HPy)|_(?:Unwind|NS|tlv)_?|_?dyld_|_?objc_|OBJC_|__CF"
)
CXX_SYMBOLS = re.compile(
    r"__cxa_|__gxx_|_Z(?:n[wa]|d[la]|(?:T[A-Z]|GV)?N?K?(?:S[a-z]|10__cxx|9__gnu))"
)
# A framework of macOS may define these, which another one or Python has loaded.
APPLE_STYLE_SYMBOLS = re.compile(r"k?[A-Z][A-Za-z]+|(?:nw|sec|dispatch|os|xpc)_\w+")
DRIVERS = re.compile(
    r"(?:lib)?(?:cuda|nvcuda|nvidia-[\w-]+|nvml|opencl|vulkan(?:-1)?)\.(?:so[.\d]*|dll)"
)

MACOS_FOLDERS = ("/usr/lib/", "/System/Library/")

# On most machines, but only because something else has installed it.
WINDOWS_REDISTRIBUTABLE = re.compile(
    r"(?:msvcp140\w*|vcomp140|concrt140|vcruntime140_threads|mfc140u?|msvcr(?:90|100))\.dll"
)


@dataclass(frozen=True)
class LinuxPolicy:
    libraries: frozenset[str]
    symbol_versions: Mapping[str, list[str]]  # such as {"GLIBCXX": ["3.4", ...]}
    absent_symbols: Mapping[str, list[str]]  # by library: some distributions lack them


def is_libc_symbol(name: str) -> bool:
    return name in _listed("libc_symbols.txt")


@cache
def python_symbols(python: tuple[int, int] | None) -> frozenset[str]:
    """What this CPython exports on macOS. Nothing for a version that is not listed."""
    rows = [line.split() for line in _lines("python_symbols.txt")]
    own = (row[2:] for row in rows if python and int(row[0]) <= python[1] <= int(row[1]))
    return frozenset(name for names in own for name in names)


def is_windows_library(name: str) -> bool:
    name = name.lower()
    return name.startswith(("api-ms-", "ext-ms-")) or name in _listed("windows_libraries.txt")


@cache
def _listed(file: str) -> frozenset[str]:
    return frozenset(name for line in _lines(file) for name in line.split())


def _lines(file: str) -> list[str]:
    lines = (files("wheelgate._src.check") / file).read_text(encoding="ascii").splitlines()
    return [line for line in lines if not line.startswith("#")]


@cache
def linux_policy(platform: Platform) -> LinuxPolicy:
    """The newest policy that a manylinux or musllinux tag guarantees."""
    known = _policies(platform.family)
    policies = [each for each in known if platform.architecture in each["symbol_versions"]] or known
    reached = [each for each in policies if _version(each) <= platform.version]
    policy = reached[-1] if reached else policies[0]
    versions = policy["symbol_versions"].get(platform.architecture, {})
    return LinuxPolicy(frozenset(policy["lib_whitelist"]), versions, policy["blacklist"])


@cache
def _policies(family: str) -> list[dict[str, Any]]:
    data = json.loads((files("auditwheel") / "policy" / f"{family}-policy.json").read_bytes())
    return sorted((each for each in data if each["name"] != "linux"), key=_version)


def _version(policy: dict[str, Any]) -> tuple[int, ...]:
    return parse_platform(f"{policy['name']}_any").version
