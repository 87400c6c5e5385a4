"""The `api generate` stage."""

import shutil
from contextlib import suppress
from pathlib import Path

from wheelgate._api.layout import read_project
from wheelgate._api.plan import make_plan
from wheelgate._api.scopes import Scopes
from wheelgate._api.settings import api_settings
from wheelgate._api.sources import shown_path
from wheelgate._errors import InputError
from wheelgate._output import write_atomically
from wheelgate._report import FileResult, Report
from wheelgate._settings import Settings, load_settings

_STAGE = "api generate"
_OUTCOMES = {"missing": "created", "outdated": "updated", "obsolete": "removed"}


def generate_api(project: Path, settings: Settings | None = None) -> Report:
    """Write the public modules that a project's marks call for. A faulty mark writes nothing."""
    settings = settings or load_settings(project)
    project = project.absolute()
    plan = make_plan(Scopes(read_project(project, api_settings(settings))))
    if plan.faults:
        return Report(stage=_STAGE, findings=tuple(plan.faults))
    changes = list(plan.changes())
    if not plan.modules and not changes:
        raise InputError(
            f"{project} has no export marks. In a private module, write `from PACKAGE._export "
            'import export` and put `@export("name")` on a function; this command then creates '
            "_export.py. If the package was not found, set `packages` in [tool.wheelgate.api]."
        )
    results = []
    for change in changes:
        path = (change.module.folder or project) / change.module.path
        if change.module.source is None:
            _remove(path)
        else:
            write_atomically(path, change.module.source)
        results.append(FileResult(shown_path(path, project), _OUTCOMES[change.state]))
    notes = () if results else ("Every generated file was up to date.",)
    return Report(stage=_STAGE, files=tuple(results), notes=notes)


def _remove(path: Path) -> None:
    """An empty folder goes too, as Python would still import it as a namespace package."""
    path.unlink()
    if [each.name for each in path.parent.iterdir()] == ["__pycache__"]:
        shutil.rmtree(path.parent / "__pycache__")
    with suppress(OSError):
        path.parent.rmdir()
