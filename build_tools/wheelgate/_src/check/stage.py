"""Judge a release, file by file and as a whole, without running any of its code."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from wheelgate._src.api.hooks import check_release, has_api_to_keep
from wheelgate._src.api.releases import Baseline, as_baseline
from wheelgate._src.api.rules import NOT_COMPARED
from wheelgate._src.archives import Archive, read_archives
from wheelgate._src.archives.names import module_name
from wheelgate._src.base.catalogue import rules_of
from wheelgate._src.base.errors import InputError, ToolError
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
    previous: Baseline | Path | str | None = None,
    index_url: str | None = None,
) -> Report:
    """Judge the wheels and the sdist in the folder `dist`, or those of each project of a workspace.

    Without `settings`, the project's folder is found from the files. `previous` is the release to
    compare with: a folder, or a version (or "latest") on the simple index at `index_url`, by
    default PyPI. Nothing else uses the network.
    """
    baseline = as_baseline(previous, index_url)
    reports = [check_project(each, baseline) for each in find_projects(Path(dist), settings)]
    return Report(
        stage="check",
        findings=tuple(dict.fromkeys(each for report in reports for each in report.findings)),
        files=tuple(each for report in reports for each in report.files),
        notes=tuple(each for report in reports for each in report.notes),
    )


def check_project(project: Project, baseline: Baseline | None = None) -> Report:
    progress(f"checking {len(project.files)} file{'s' * (len(project.files) > 1)}")
    try:
        archives = read_archives(project.files)
        found = [fault for each in archives for fault in each.faults]
        if release := gather(archives, project):
            names = [each.name for each in release.files]
            with find_previous(names, baseline) as before:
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
    sample = release.previous and release.previous.sample
    dropped = {module_name(each.member or "") for each in dropped_modules.find(release)}
    for finding in _api_findings(release):
        is_repeat = finding.member in dropped and sample and sample.file in finding.message
        if not is_repeat:
            yield finding


def _api_findings(release: Release) -> list[Finding]:
    previous, settings = release.previous, release.settings
    sound = [wheel for wheel in release.wheels if not wheel.faults]
    # The first is compared with the sample, so it has to be for the same platform.
    sound.sort(key=lambda wheel: previous is not None and wheel.name != previous.successor)
    wheels = [wheel.path for wheel in sound]
    earlier = [previous.sample.path] if previous and previous.sample else []
    if not previous or not previous.is_implied:
        return list(check_release(wheels, earlier, settings))
    gap = previous.gap
    if earlier:
        # Only a project that keeps an API promises the same one on every platform.
        judged = wheels if has_api_to_keep(settings) else wheels[:1]
        try:
            return list(check_release(judged, earlier, settings))
        except InputError as error:
            gap = str(error)
    warning = NOT_COMPARED.finding(f"the API was not compared with {previous.version}: {gap}")
    return [warning, *check_release(wheels, [], settings)]


def _result(archive: Archive, findings: tuple[Finding, ...]) -> FileResult:
    own = [finding for finding in findings if finding.file == archive.file]
    refused = any(finding.severity is Severity.ERROR for finding in own)
    rules = ", ".join(dict.fromkeys(finding.rule for finding in own))
    return FileResult(archive.file, "refused" if refused else "passed", rules, archive.size)
