"""The `api generate` stage."""

import shutil
from contextlib import suppress
from pathlib import Path

from wheelgate._src.api import rules
from wheelgate._src.api.layout import read_project
from wheelgate._src.api.plan import Plan, make_plan
from wheelgate._src.api.reference import render_reference
from wheelgate._src.api.scopes import Scopes
from wheelgate._src.api.settings import api_settings
from wheelgate._src.api.sources import is_generated, shown_path
from wheelgate._src.api.surface import Surface
from wheelgate._src.base.errors import InputError
from wheelgate._src.base.output import write_atomically
from wheelgate._src.base.report import FileResult, Report
from wheelgate._src.project.settings import Settings, load_settings

_STAGE = "api generate"
_OUTCOMES = {"missing": "created", "outdated": "updated", "obsolete": "removed"}


def generate_api(project: Path | str = ".", settings: Settings | None = None) -> Report:
    """Write the public modules that a project's marks call for, and its API reference.

    If any mark is faulty, nothing is written.
    """
    project = Path(project).absolute()
    api = api_settings(settings or load_settings(project))
    plan = make_plan(Scopes(read_project(project, api)))
    if api.reference and api.reference.exists() and not is_generated(api.reference.read_bytes()):
        message = "it is hand-written, so the API reference cannot go there"
        fix = "Name another file as `reference` in [tool.wheelgate.api]."
        plan.faults.append(rules.MARK.finding(message, shown_path(api.reference, project), fix=fix))
    if plan.faults:
        return Report(stage=_STAGE, findings=tuple(plan.faults))

    changes = list(plan.changes())
    if not (plan.modules or changes or api.reference):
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
    if api.reference and (state := reference_state(api.reference, page := reference_page(plan))):
        write_atomically(api.reference, page)
        results.append(FileResult(shown_path(api.reference, project), _OUTCOMES[state]))
    notes = () if results else ("Every generated file was up to date.",)
    return Report(stage=_STAGE, files=tuple(results), notes=notes)


def reference_page(plan: Plan) -> bytes:
    entries = Surface(Scopes(plan.applied())).entries
    return render_reference(entries, plan).encode(errors="backslashreplace")


def reference_state(path: Path, page: bytes) -> str:
    """Whether the file is "missing" or "outdated"; "" if it is neither."""
    if not path.exists():
        return "missing"
    return "" if path.read_bytes().replace(b"\r\n", b"\n") == page else "outdated"


def _remove(path: Path) -> None:
    """An empty folder goes too, as Python would still import it as a namespace package."""
    path.unlink()
    if [each.name for each in path.parent.iterdir()] == ["__pycache__"]:
        shutil.rmtree(path.parent / "__pycache__")
    with suppress(OSError):
        path.parent.rmdir()
