"""Release notes, from the changelog and the changes to the API."""

from dataclasses import dataclass
from pathlib import Path

from packaging.version import Version

from wheelgate._src.api.diff import ApiDiff, diff_api
from wheelgate._src.api.releases import LATEST, Baseline, last_release, local_files, released_files
from wheelgate._src.base.errors import InputError, WheelgateError
from wheelgate._src.base.report import Report
from wheelgate._src.notes.changelog import find_section
from wheelgate._src.project.discovery import find_projects
from wheelgate._src.project.git import repository_root
from wheelgate._src.project.settings import Settings


@dataclass(frozen=True, kw_only=True)
class NotesReport(Report):
    """`changelog` is the version's section. `notes` tell why that or `api` is None."""

    project: str
    version: str
    is_prerelease: bool
    changelog: str | None
    api: ApiDiff | None


def release_notes(
    dist: Path | str = "dist", settings: Settings | None = None, *, index_url: str | None = None
) -> NotesReport:
    """Gather the notes for the release in the folder `dist`. None of its code is run.

    The API is compared with the last release below it at `index_url`, by default on PyPI. What
    cannot be found or read is left out.
    """
    project, *others = find_projects(Path(dist), settings)
    versions = {each.name.version for each in local_files(project.files)}
    if others or len(versions) != 1:
        raise InputError(f"{dist} is not one release of one project. Name a folder that is.")
    [version] = versions

    source = project.settings.project
    changelog = find_section([source, repository_root(source) or source], project.name, version)
    notes = [f"No changelog has a heading for {version}."] * (changelog is None)
    api = None
    try:
        if earlier := _version_before(project.name, version, index_url):
            old = f"{project.name}=={earlier}"
            api = diff_api(old, Path(dist), index_url=index_url, imports=False)
    except WheelgateError as error:
        notes.append(f"The API was not compared. {error}")
    return NotesReport(
        stage="notes",
        notes=tuple(notes),
        project=project.name,
        version=str(version),
        is_prerelease=version.is_prerelease,
        changelog=changelog,
        api=api,
    )


def _version_before(project: str, version: Version, index_url: str | None) -> Version | None:
    """The index may hold this one too, when a release is resumed."""
    with released_files(project, Baseline(LATEST, index_url, is_implied=True)) as files:
        last = last_release(files, version, only_earlier=True)
    return last[0].name.version if last else None
