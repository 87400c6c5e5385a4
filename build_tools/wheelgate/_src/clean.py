"""Remove what a release leaves behind and does not need again."""

import shutil
from pathlib import Path

from wheelgate._src.base.report import FileResult, Report
from wheelgate._src.base.state import exclusively, logs_folder, scratch_folder, state_folder
from wheelgate._src.project.folder import project_settings


def clean(project: Path | str = ".") -> Report:
    """Remove a project's logs and scratch files.

    What resuming a release needs stays: dist/, the receipts, the build records, the manifest, and
    the files that a later run moved out of dist/.
    """
    folder = project_settings(project, None).project
    dist = folder / "dist"
    with exclusively(dist):
        partial = [
            each for name in ("dist", "wheelhouse") for each in folder.glob(f"{name}/.*.partial")
        ]
        paths = [logs_folder(dist), scratch_folder(dist), *partial]
        removed = [_remove(each, folder) for each in paths if each.exists()]
    earlier = state_folder(dist) / "earlier"
    kept = f"{earlier} holds earlier builds. Delete it yourself once no release is half done."
    return Report(
        stage="clean",
        files=tuple(each for each in removed if each.size),
        notes=(kept,) if earlier.exists() else (),
    )


def _remove(path: Path, project: Path) -> FileResult:
    size = sum(each.lstat().st_size for each in [path, *path.rglob("*")] if not each.is_dir())
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink()
    return FileResult(path.relative_to(project).as_posix(), "removed", size=size)
