"""The files of a project's own folder."""

import os
from pathlib import Path

_NOT_SOURCE = {"__pycache__", "node_modules"}
_OUTPUT = {"build", "dist", "target", "wheelhouse"}


def source_files(checkout: Path) -> list[str]:
    """Paths from its top, less hidden folders, environments, builds and other projects."""
    paths: list[str] = []
    for folder, subfolders, names in os.walk(checkout):
        inner = Path(folder).relative_to(checkout)
        is_foreign = (
            "pyvenv.cfg" in names or "pyproject.toml" in names or "conda-meta" in subfolders
        )
        if inner.parts and is_foreign and "__init__.py" not in names:
            subfolders.clear()
            continue
        skipped = _NOT_SOURCE if inner.parts else _NOT_SOURCE | _OUTPUT
        subfolders[:] = [each for each in subfolders if "." not in each and each not in skipped]
        paths += [(inner / name).as_posix() for name in names]
    return sorted(paths)
