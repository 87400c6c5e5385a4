"""Judge a release, file by file and as a whole, without running any of its code."""

from collections.abc import Iterator
from pathlib import Path

from wheelgate._src.api.hooks import check_release
from wheelgate._src.archives import Archive, Sdist, Wheel, read_archives
from wheelgate._src.base.files import release_files, stray_files
from wheelgate._src.base.progress import progress
from wheelgate._src.base.report import FileResult, Finding, Report, Severity
from wheelgate._src.check import (
    agreement,
    archive,
    binaries,
    contents,
    extensions,
    history,
    libraries,
    metadata,
    modules,
    release,
)
from wheelgate._src.check.previous import Previous, find_previous
from wheelgate._src.project.settings import Settings, load_settings

_WHEEL_RULES = (
    archive.wheel_file,
    archive.usable_tags,
    archive.data_folder,
    archive.entry_points,
    archive.scripts,
    contents.top_level,
    contents.debug_symbols,
    binaries.damage,
    binaries.architecture,
    binaries.libc,
    binaries.executable_stack,
    binaries.apple_systems,
    libraries.needed_libraries,
    libraries.search_paths,
    extensions.suffixes,
    extensions.init_functions,
    extensions.python_links,
    extensions.stable_abi,
)
_FILE_RULES = (
    archive.file_name,
    archive.paths,
    archive.collisions,
    archive.licence_files,
    contents.leftovers,
    contents.secrets,
    metadata.validity,
    metadata.identity,
    metadata.description,
)
_FILE_RULES_WITH_SETTINGS = (metadata.index_profile, metadata.size)
_RELEASE_RULES = (
    release.duplicates,
    release.completeness,
    release.targets,
    release.requires_python,
    release.total_size,
    agreement.metadata_fields,
    agreement.sources,
    modules.empty_wheels,
    modules.declared_extensions,
    modules.missing_from_siblings,
    modules.missing_from_all_wheels,
    modules.missing_from_sdist,
)


def check(
    dist: Path,
    settings: Settings | None = None,
    *,
    previous: Path | str | None = None,
    index_url: str | None = None,
) -> Report:
    """Judge the wheels and the sdist in the folder `dist`.

    `previous` is the release to compare with: a folder, or a version (or "latest") on the simple
    index at `index_url`, by default PyPI. Nothing else uses the network.
    """
    settings = settings or load_settings()
    paths = release_files(Path(dist))
    progress(f"checking {len(paths)} file{'s' * (len(paths) > 1)}")
    archives = read_archives(paths)
    found = [*archive.strays(stray_files(Path(dist)))]
    for each in archives:
        found += _file_findings(each, settings)
    if whole := release.gather(archives, settings):
        found += release.outsiders(whole, archives)
        for rule in _RELEASE_RULES:
            found += rule(whole)
        with find_previous(whole, previous, index_url) as before:
            found += history.compare(whole, before)
            found += _api_findings(whole, before)
    findings = tuple(each for each in dict.fromkeys(found) if not settings.ignores(each))
    return Report(stage="check", findings=findings, files=_results(archives, findings))


def _file_findings(file: Archive, settings: Settings) -> Iterator[Finding]:
    yield from file.faults
    if isinstance(file, Wheel | Sdist):
        for rule in _FILE_RULES:
            yield from rule(file)
        for rule_with_settings in _FILE_RULES_WITH_SETTINGS:
            yield from rule_with_settings(file, settings)
    if isinstance(file, Wheel):
        for wheel_rule in _WHEEL_RULES:
            yield from wheel_rule(file)
    elif isinstance(file, Sdist):
        yield from archive.sdist_layout(file)


def _api_findings(whole: release.Release, before: Previous | None) -> Iterator[Finding]:
    wheels = [wheel.path for wheel in whole.wheels if not wheel.faults]
    earlier = [before.sample.path] if before and before.sample else []
    yield from check_release(wheels, earlier, whole.settings)


def _results(archives: list[Archive], findings: tuple[Finding, ...]) -> tuple[FileResult, ...]:
    results = []
    for each in archives:
        own = [finding for finding in findings if finding.file == each.file]
        refused = any(finding.severity is Severity.ERROR for finding in own)
        rules = ", ".join(dict.fromkeys(finding.rule for finding in own))
        results.append(FileResult(each.file, "refused" if refused else "passed", rules, each.size))
    return tuple(results)
