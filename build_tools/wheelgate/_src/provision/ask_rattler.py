"""Run beside py-rattler, to install conda-forge's packages into a folder."""

import asyncio
import json
import os
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import rattler


async def install(question: dict[str, Any]) -> None:
    """The files go into `folder`, made to work once it has become `prefix`."""
    cache = Path(question["cache"])
    subdir = rattler.Subdir(question["subdir"]) if question["subdir"] else rattler.Subdir.current()
    described = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in question["system"].items()
    ]
    records = await rattler.solve(
        ["conda-forge"],
        [rattler.MatchSpec(each, strict=False) for each in question["specs"]],
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        platforms=[subdir, "noarch"],
        virtual_packages=described or rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        [each for each in records if _is_wanted(each.name.normalized, question["only"])],
        question["folder"],
        cache_dir=cache / "packages",
        # For macOS it would call Apple's codesign. The two systems lay files out alike.
        platform=rattler.Subdir("linux-64") if subdir.is_osx and question["subdir"] else subdir,
        alternative_target_prefix=question["prefix"],
        execute_link_scripts=False,
        show_progress=False,
    )


def _is_wanted(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name, each) for each in patterns)


def main() -> None:
    file = Path(sys.argv[1])
    error = None
    try:
        asyncio.run(install(json.loads(file.read_bytes())))
    except Exception as cause:  # noqa: BLE001 (its errors share no class)
        error = str(cause)
    file.write_text(json.dumps({"error": error}), encoding="utf-8")
    os._exit(0)  # rattler's threads may crash an interpreter that is shutting down


if __name__ == "__main__":
    main()
