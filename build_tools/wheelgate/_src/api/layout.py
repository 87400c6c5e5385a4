"""Where a source tree keeps its packages, found without running its build backend."""

import re
from collections.abc import Sequence
from pathlib import Path

from wheelgate._src.api.settings import ApiSettings
from wheelgate._src.api.sources import Sources, read_tree
from wheelgate._src.base.errors import SettingsError
from wheelgate._src.project.settings import read_pyproject

_NOT_SHIPPED = re.compile(
    r"(tests?|testing|docs?|examples?|bench(marks?)?|build|dist|ci|scripts|tools|setup|venv|env"
    r"|conftest|noxfile|versioneer|vendor|third_?party|test_\w+)",
    re.IGNORECASE,
)


def read_project(project: Path, settings: ApiSettings) -> Sources:
    for package in settings.packages:
        if not package.exists():
            raise SettingsError(f"packages in [tool.wheelgate.api]: {package} does not exist.")
    return read_tree(project, settings.packages or _find_packages(project))


def is_project(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("pyproject.toml", "setup.py", "setup.cfg"))


def _find_packages(project: Path) -> Sequence[Path]:
    if (project / "__init__.py").is_file() and not is_project(project):
        return [project.resolve()]
    folders = [project, *(each for each in _candidates(project) if each.is_dir())]
    wanted = _import_name(project)
    namesakes = [
        each
        for folder in folders
        if folder == project or not (folder / "__init__.py").exists()
        for each in _candidates(folder)
        if each.stem.lower() == wanted and _holds_python(each)
    ]
    # In `demo/demo/__init__.py` the inner folder is the package.
    namesakes.sort(key=lambda each: _is_package(each / each.name) and not _is_package(each))
    if namesakes and namesakes[0].parent != project / "src":
        return namesakes[:1]
    for folder in (project / "src", project, project / "lib", project / "python"):
        found = [each for each in _candidates(folder) if _is_package(each) or each in namesakes]
        if found:
            return found
    return [each for each in _candidates(project / "src") if _holds_python(each)]


def _import_name(project: Path) -> str:
    table = read_pyproject(project).get("project")
    name = table.get("name") if isinstance(table, dict) else None
    return re.sub(r"[-.]", "_", str(name or project.resolve().name)).lower()


def _candidates(folder: Path) -> list[Path]:
    return [
        each
        for each in sorted(folder.glob("*"))
        if each.stem.isidentifier()
        and each.suffix in ("", ".py")
        and not _NOT_SHIPPED.fullmatch(each.stem)
    ]


def _is_package(path: Path) -> bool:
    return (path / "__init__.py").is_file()


def _holds_python(path: Path) -> bool:
    return path.suffix == ".py" or any(path.rglob("*.py"))
