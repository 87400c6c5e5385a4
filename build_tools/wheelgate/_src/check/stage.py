"""Judge a release, file by file and as a whole, without running any of its code."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from wheelgate._src.api.hooks import check_release
from wheelgate._src.archives import Archive, read_archives
from wheelgate._src.archives.names import module_name
from wheelgate._src.base.catalogue import rules_of
from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.progress import progress
from wheelgate._src.base.report import FileResult, Finding, Report, Severity
from wheelgate._src.check.previous import find_previous
from wheelgate._src.check.release import Release, gather
from wheelgate._src.check.rule import Check
from wheelgate._src.check.rules.history import dropped_modules
from wheelgate._src.project.discovery import Project, find_projects
from wheelgate._src.project.settings import Settings


def check(
    dist: Path | str = "dist",
    settings: Settings | None = None,
    *,
    previous: Path | str | None = None,
    index_url: str | None = None,
) -> Report:
    """Judge the wheels and the sdist in the folder `dist`, or those of each project of a workspace.

    Without `settings`, the project's folder is found from the files. `previous` is the release to
    compare with: a folder, or a version (or "latest") on the simple index at `index_url`, by
    default PyPI. Nothing else uses the network.
    """
    reports = [
        check_project(project, previous=previous, index_url=index_url)
        for project in find_projects(Path(dist), settings)
    ]
    return Report(
        stage="check",
        findings=tuple(dict.fromkeys(each for report in reports for each in report.findings)),
        files=tuple(each for report in reports for each in report.files),
        notes=tuple(each for report in reports for each in report.notes),
    )


def check_project(
    project: Project, *, previous: Path | str | None = None, index_url: str | None = None
) -> Report:
    progress(f"checking {len(project.files)} file{'s' * (len(project.files) > 1)}")
    try:
        archives = read_archives(project.files)
        found = [fault for each in archives for fault in each.faults]
        if release := gather(archives, project):
            names = [each.name for each in release.files]
            with find_previous(names, previous, index_url) as before:
                found += _findings(replace(release, previous=before))
    except MemoryError:
        raise ToolError(
            "The memory ran out, so the release is not checked. Allow the process more."
        ) from None
    findings = tuple(each for each in dict.fromkeys(found) if not project.settings.ignores(each))
    files = tuple(_result(each, findings) for each in archives)
    return Report(stage="check", findings=findings, files=files, notes=(project.note,))


def _findings(release: Release) -> Iterator[Finding]:
    for rule in rules_of("check"):
        if isinstance(rule, Check):
            yield from rule.findings(release)
    wheels = [wheel.path for wheel in release.wheels if not wheel.faults]
    sample = release.previous and release.previous.sample
    dropped = {module_name(each.member or "") for each in dropped_modules.find(release)}
    for finding in check_release(wheels, [sample.path] if sample else [], release.settings):
        is_repeat = finding.member in dropped and sample and sample.file in finding.message
        if not is_repeat:
            yield finding


def _result(archive: Archive, findings: tuple[Finding, ...]) -> FileResult:
    own = [finding for finding in findings if finding.file == archive.file]
    refused = any(finding.severity is Severity.ERROR for finding in own)
    rules = ", ".join(dict.fromkeys(finding.rule for finding in own))
    return FileResult(archive.file, "refused" if refused else "passed", rules, archive.size)
