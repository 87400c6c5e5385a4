"""The init stage."""

import re
import textwrap
import tomllib
from collections.abc import Sequence
from importlib.metadata import version
from itertools import groupby
from pathlib import Path

from wheelgate._src.base.errors import InputError
from wheelgate._src.base.output import write_atomically
from wheelgate._src.base.process import run
from wheelgate._src.base.report import FileResult, Report
from wheelgate._src.base.tools import tool_python
from wheelgate._src.init.jobs import list_jobs, runs_in_alpine
from wheelgate._src.init.workflow import render_workflow
from wheelgate._src.project.folder import declared_name, looks_native, project_settings
from wheelgate._src.project.git import repository_root
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.tags import tag_scheme
from wheelgate._src.project.targets import parse_target

_ARCHITECTURES = {"linux": "x86_64,aarch64", "macos": "arm64,x86_64", "windows": "AMD64"}
_PLATFORMS_OF_PURE = ("manylinux_x86_64", "macosx_arm64", "win_amd64")
_TABLE_HEADER = re.compile(r"^[ \t]*\[tool\.wheelgate\].*(?:\n|\Z)", re.MULTILINE)


def init(
    project: Path | str = ".",
    settings: Settings | None = None,
    *,
    workflow: str = "release.yml",
    requirement: str | None = None,
    force: bool = False,
) -> Report:
    """Write a GitHub Actions release workflow, and `targets` unless the project has them.

    `requirement` is what the workflow gives pip to install wheelgate. Only `force` replaces a
    workflow that differs.
    """
    settings = project_settings(project, settings)
    project, pure = settings.project, not looks_native(settings.project)
    if not re.fullmatch(r"[\w.-]+\.ya?ml", workflow):
        raise InputError(f"{workflow!r} is not a workflow's file name, such as release.yml.")
    root = repository_root(project) or project
    targets = settings.targets or _usual_targets(project, pure)
    list_jobs(targets)  # refuses what the workflow could not build
    requirement = requirement or f"wheelgate=={version('wheelgate')}"
    text = render_workflow(
        name=Path(workflow).stem,
        author="`wheelgate init`",
        project=project.relative_to(root).as_posix(),
        tag_prefix=tag_scheme(settings, declared_name(project)).prefixes[0],
        pure=pure,
        requirement=requirement,
    )
    path = root / ".github" / "workflows" / workflow
    writes = {}
    if not path.exists() or path.read_text(encoding="utf-8", errors="replace") != text:
        if path.exists() and not force:
            raise InputError(f"{path} exists. Pass --force to replace it, or another --workflow.")
        writes[path] = text
    pyproject = project / "pyproject.toml"
    if not settings.targets:
        writes[pyproject] = _with_targets(pyproject, targets)

    for each, content in writes.items():
        write_atomically(each, content.encode())
    purpose = "the one wheel is run on each" if pure else "a release must cover every one"
    return Report(
        stage="init",
        files=tuple(
            FileResult(each.relative_to(root).as_posix(), "written" if each in writes else "kept")
            for each in (path, pyproject)
        ),
        notes=(
            f"Review the {len(targets)} targets: {purpose}.",
            f"The workflow installs {requirement}. --requirement names another source.",
            "Have git ignore dist and wheelhouse.",
            "On GitHub, create the environments pypi and testpypi, with required reviewers.",
            f"On PyPI and TestPyPI, add {workflow} and that environment as a trusted publisher.",
        ),
    )


def _usual_targets(project: Path, pure: bool) -> tuple[str, ...]:
    """What the project's cibuildwheel settings select, among what the workflow can also run."""
    found = []
    for system, architectures in _ARCHITECTURES.items():
        command = [*tool_python("cibuildwheel"), "-m", "cibuildwheel", "--print-build-identifiers"]
        command += ["--platform", system, "--archs", architectures]
        found += run(command, cwd=project, split_stderr=True).output.split()
    usable = [
        each.identifier
        for each in map(parse_target, found)
        if each.implementation == "cp" and not each.free_threaded
        if each.platform.family != "musllinux" or runs_in_alpine(each)
        if not pure or _platform(each.identifier) in _PLATFORMS_OF_PURE
    ]
    return tuple(sorted(usable, key=_platform))


def _with_targets(pyproject: Path, targets: Sequence[str]) -> str:
    """The file's text with the setting added, and all else as its author wrote it."""
    text = pyproject.read_bytes().decode() if pyproject.exists() else ""
    newline = "\r\n" if "\r\n" in text else "\n"
    rows = [" ".join(f'"{each}",' for each in row) for _, row in groupby(targets, _platform)]
    wrapped = [line for row in rows for line in textwrap.wrap(row, 95, break_on_hyphens=False)]
    setting = newline.join(["targets = [", *(f"    {line}" for line in wrapped), "]", ""])
    if text and not text.endswith("\n"):
        text += newline
    if header := _TABLE_HEADER.search(text):
        text = text[: header.end()] + setting + text[header.end() :]
    else:
        text += f"{newline * bool(text)}[tool.wheelgate]{newline}{setting}"
    try:
        tomllib.loads(text.removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:  # an inline table, or an empty list already there
        raise InputError(
            f"Add this to [tool.wheelgate] yourself, and run again:\n{setting}"
        ) from error
    return text


def _platform(identifier: str) -> str:
    return identifier.partition("-")[2]
