"""What a release would do, and what would stop it, before anything is built."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.version import Version

from wheelgate._src.base.errors import InputError, ToolError
from wheelgate._src.base.files import file_digest
from wheelgate._src.base.progress import progress
from wheelgate._src.base.report import Report, Severity
from wheelgate._src.build import rules as build_rules
from wheelgate._src.build.identity import identify
from wheelgate._src.build.sources import judge_submodules
from wheelgate._src.builders.choice import Choice, choose
from wheelgate._src.builders.failure import BuildFailure
from wheelgate._src.builders.table import BUILDERS
from wheelgate._src.check.rules.history import closure, planned_losses
from wheelgate._src.indexes.client import Held, Listing, read_index
from wheelgate._src.indexes.repository import Repository, find_repository, index_to_read
from wheelgate._src.project.folder import declared_python, looks_native, project_settings
from wheelgate._src.project.git import read_checkout
from wheelgate._src.project.selection import select_targets
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.steps import for_this_machine
from wheelgate._src.project.tags import tag_scheme
from wheelgate._src.project.targets import Target
from wheelgate._src.project.tests import Tests, find_tests
from wheelgate._src.publish import rules
from wheelgate._src.publish.mode import is_untagged_build, real_repository
from wheelgate._src.publish.preflight import judge_source
from wheelgate._src.runners.table import runner_for

_REHEARSAL_SECONDS = 5  # for the index's reply; a rehearsal goes on without one
_REAL_PATIENCE = 15


@dataclass(frozen=True)
class PlannedTarget:
    """`runner` is None where nothing on this machine runs the target unasked."""

    target: str
    builder: str
    runner: str | None
    tests: str


@dataclass(frozen=True, kw_only=True)
class PlanReport(Report):
    """`is_taken` is None if the index could not be read.

    A release `resumes` where the index holds some of the very files in dist/.
    """

    project: str | None = None
    version: str | None = None
    tag: str | None = None
    is_tagged: bool = False
    index_url: str | None = None
    is_taken: bool | None = None
    resumes: bool = False
    last_version: str | None = None
    credentials: str | None = None
    targets: tuple[PlannedTarget, ...] = ()


def plan(
    project: Path | str = ".",
    settings: Settings | None = None,
    *,
    builder: str = "auto",
    targets: Sequence[str] = (),
    repository: str | None = None,
    index_url: str | None = None,
) -> PlanReport:
    """Tell what `release` would do with the same arguments. It builds and uploads nothing.

    With no `repository` it only reads the index at `index_url`, by default PyPI, and what would
    refuse a real release is a note.
    """
    settings = project_settings(project, settings)
    real = real_repository(repository, index_url, targets)
    try:
        name, version = identify(settings)
    except BuildFailure as failure:
        finding = build_rules.FAILED.finding(str(failure), "the metadata")
        return PlanReport(stage="plan", findings=(finding,))

    chosen = select_targets(
        settings.targets if real else targets, settings.targets, declared_python(settings.project)
    )
    choices = choose(builder, settings, chosen, real=bool(real))
    for choice in choices:
        BUILDERS[choice.builder].gather(settings, choice.targets)
    tests = find_tests(settings, settings.project, chosen)
    notes = [note for each in choices for note in each.notes]
    notes += _left_out_steps(settings.project, list(tests.values()))
    if is_untagged_build(settings, version):
        notes.append(f"Version {version} is from an untagged commit, which only a rehearsal takes.")

    index = real or index_to_read(index_url)
    held = _read(index, name, bool(real), settings.project / "dist", notes)
    taken = {file: each for file, each in (held or {}).items() if each.version == version}
    resumes = _resumes(taken, settings.project / "dist")
    last_version, last_files = _last_release(held or {}, version)
    credentials = real.login_source if real else _pypis_login()
    scheme, checkout = tag_scheme(settings, name), read_checkout(settings.project)

    stops = [
        *judge_source(version, scheme, checkout, None),
        *planned_losses(last_files, settings.targets, declared_python(settings.project)),
    ]
    if held is not None and held.is_closed:
        stops.append(closure(name))
    if taken and not resumes:
        stops.append(rules.VERSION_TAKEN.finding(f"{index.index_url} has {name} {version}"))
    if not credentials:
        stops.append(rules.NO_LOGIN.finding(f"there are none for {index.upload_url or 'PyPI'}"))
    if is_untagged_build(settings, version) and not settings.index.local_versions and real:
        stops.append(rules.TAG.finding(f"the version is {version}, as the commit has no tag"))
    if not settings.targets and looks_native(settings.project):
        notes.append("A real release of platform wheels needs `targets`: run `wheelgate init`.")
    stops = [each for each in stops if not settings.ignores(each)]
    if not real:
        stops = [replace(each, severity=Severity.NOTE) for each in stops]

    own_tags = [
        it for it in (checkout.tags if checkout else ()) if scheme.version_of(it) == version
    ]
    return PlanReport(
        stage="plan",
        findings=(*judge_submodules(settings), *stops),
        notes=tuple(dict.fromkeys(notes)),
        project=name,
        version=str(version),
        tag=own_tags[0] if own_tags else scheme.tag_of(version),
        is_tagged=bool(own_tags),
        index_url=index.index_url,
        is_taken=None if held is None else bool(taken),
        resumes=resumes and bool(real),
        last_version=str(last_version) if last_version else None,
        credentials=credentials,
        targets=tuple(_planned(choices, tests)),
    )


def _planned(choices: Sequence[Choice], tests: Mapping[Target, Tests]) -> Iterator[PlannedTarget]:
    for choice in choices:
        for target in choice.targets:
            runner = found.name if (found := runner_for(target)) else None
            yield PlannedTarget(str(target), choice.builder, runner, str(tests[target]))


def _left_out_steps(project: Path, tests: Sequence[Tests]) -> Iterator[str]:
    for options in filter(None, (each.cibuildwheel for each in tests)):
        for command in (options.before_test, options.test_command):
            for step in for_this_machine(command, project).left_out:
                yield f"smoke leaves out a step that is written for a container's system: {step}"


def _read(index: Repository, name: str, real: bool, dist: Path, notes: list[str]) -> Listing | None:
    progress(f"reading {index.index_url}")
    if real:
        return read_index(index, name, [each.name for each in dist.glob("*")], _REAL_PATIENCE)
    try:
        return read_index(index, name, [], 0, _REHEARSAL_SECONDS)
    except ToolError:
        notes.append(f"{index.index_url} cannot be read, so nothing was compared with it.")
        return None


def _pypis_login() -> str | None:
    try:
        return find_repository("pypi").login_source
    except InputError:  # a rehearsal needs no sound ~/.pypirc
        return None


def _resumes(taken: Mapping[str, Held], dist: Path) -> bool:
    def is_here(name: str, digest: str | None) -> bool:
        return (dist / name).is_file() and file_digest(dist / name) == digest

    has_sdist = any(dist.glob("*.tar.gz"))
    return bool(taken) and has_sdist and all(is_here(it, taken[it].sha256) for it in taken)


def _last_release(held: Mapping[str, Held], version: Version) -> tuple[Version | None, list[str]]:
    """The last final one before this version, and its files."""
    standing = {name: each.version for name, each in held.items() if not each.is_yanked}
    earlier = [each for each in standing.values() if each and each < version]
    last = max(earlier, key=lambda each: (not each.is_prerelease, each), default=None)
    return last, [name for name, each in standing.items() if last and each == last]
