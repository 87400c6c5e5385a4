"""Run beside py-rattler, to install conda-forge's packages into a folder."""

import asyncio
import json
import sys
from pathlib import Path

import rattler


async def install(specs: list[str], folder: Path, prefix: Path, cache: Path) -> None:
    """The files go into `folder`, made to work once it has become `prefix`."""
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "repodata"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records,
        folder,
        cache_dir=cache / "packages",
        alternative_target_prefix=prefix,
        execute_link_scripts=False,
        show_progress=False,
    )


def main() -> None:
    file = Path(sys.argv[1])
    question = json.loads(file.read_bytes())
    places = (Path(question[name]) for name in ("folder", "prefix", "cache"))
    error = None
    try:
        asyncio.run(install(question["specs"], *places))
    except Exception as cause:  # noqa: BLE001 (its errors share no class)
        error = str(cause)
    file.write_text(json.dumps({"error": error}), encoding="utf-8")


if __name__ == "__main__":
    main()
