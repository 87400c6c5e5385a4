"""Packages from conda-forge, for this machine or any other."""

import hashlib
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelgate._src.base.cache import cache_folder, filling, locked
from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.progress import heartbeat, progress
from wheelgate._src.base.tools import ask_tool
from wheelgate._src.base.wording import dotted
from wheelgate._src.project.platforms import Platform

_SCRIPT = Path(__file__).with_name("ask_rattler.py")
_ERROR_LINES_SHOWN = 4
_SUBDIRS = {
    ("manylinux", "x86_64"): "linux-64",
    ("manylinux", "aarch64"): "linux-aarch64",
    ("manylinux", "ppc64le"): "linux-ppc64le",
    ("macosx", "x86_64"): "osx-64",
    ("macosx", "arm64"): "osx-arm64",
    ("win", "amd64"): "win-64",
    ("win", "arm64"): "win-arm64",
}
# What the solver is told of a system: the package that stands for its version, the version unless
# the platform has one, and its other marks.
_SYSTEMS = {
    "manylinux": ("__glibc", (2, 28), {"__unix": "0", "__linux": "5.10"}),
    "macosx": ("__osx", (11, 0), {"__unix": "0"}),
    "win": ("__win", (10,), {}),
}


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    build: str
    subdir: str  # conda's name for a platform
    sha256: str
    license: str
    files: tuple[str, ...]  # from the prefix
    unpacked: Path  # the whole package, with its info/


def conda_subdir(platform: Platform) -> str | None:
    """None where conda-forge has no packages, as for musl."""
    return _SUBDIRS.get((platform.family, platform.architecture))


def provide_packages(
    what: str,
    specs: Sequence[str],
    platform: Platform,
    *,
    only: Sequence[str] = ("*",),
    seen_as: str | None = None,
    finish: Callable[[Path, Path], None] | None = None,
) -> Path:
    """The prefix that has these packages. It is fetched once, and must not be written to.

    They suit the platform's version, if it has one. Of the packages and their dependencies,
    those whose names match a pattern of `only` are installed. Where a file names its own prefix,
    it gets `seen_as`.
    """
    if not (subdir := conda_subdir(platform)):
        raise ToolError(f"conda-forge has no {what} for {platform.family} {platform.architecture}.")
    wanted = [specs, only, platform.version, *filter(None, [seen_as])]
    key = hashlib.sha256(json.dumps(wanted).encode()).hexdigest()[:12]
    name = re.sub(r"[^\w.]+", "-", what).lower()
    prefix = cache_folder() / "prefixes" / f"{subdir}-{name[:40]}-{key}"
    what = f"{what} for {subdir}"
    fill_prefix(prefix, what, specs, platform, only=only, seen_as=seen_as, finish=finish)
    return prefix


def fill_prefix(
    prefix: Path,
    what: str,
    specs: Sequence[str],
    platform: Platform | None = None,
    *,
    only: Sequence[str] = ("*",),
    seen_as: str | None = None,
    finish: Callable[[Path, Path], None] | None = None,
) -> None:
    """Unless it is there. `finish` gets the new folder, and the prefix that it will become."""
    with locked(prefix):
        if prefix.is_dir():
            return
        progress(f"fetching {what} from conda-forge into {prefix}")
        with filling(prefix) as folder, heartbeat(lambda: f"still fetching {what}"):
            question = {
                "specs": specs,
                "only": only,
                "subdir": platform and conda_subdir(platform),
                "system": _describe(platform) if platform else {},
                "folder": str(folder),
                "prefix": seen_as or str(prefix),
                "cache": str(cache_folder() / "conda"),
            }
            if error := ask_tool("py-rattler", _SCRIPT, question)["error"]:
                cause = "\n".join(error.strip().splitlines()[:_ERROR_LINES_SHOWN])
                raise ToolError(f"Cannot fetch {what} from conda-forge:\n{cause}")
            if finish:
                finish(folder, prefix)


def installed_packages(prefix: Path) -> list[Package]:
    """Nothing for a folder that is no conda prefix."""
    records = [json.loads(each.read_bytes()) for each in sorted(prefix.glob("conda-meta/*.json"))]
    return [
        Package(
            name=each["name"],
            version=each["version"],
            build=each["build"],
            subdir=each.get("subdir") or "",
            sha256=each.get("sha256") or "",
            license=each.get("license") or "",
            files=tuple(each.get("files", ())),
            unpacked=Path(each.get("extracted_package_dir") or prefix),
        )
        for each in records
    ]


def _describe(platform: Platform) -> dict[str, str]:
    name, usual, marks = _SYSTEMS[platform.family]
    return {name: dotted(platform.version or usual), **marks}
