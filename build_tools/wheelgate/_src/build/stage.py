"""The build stage."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from wheelgate._src.base.errors import InputError, ToolError
from wheelgate._src.base.files import file_digest
from wheelgate._src.base.output import copy_into
from wheelgate._src.base.progress import progress
from wheelgate._src.base.report import FileResult, Report
from wheelgate._src.base.state import exclusively, logs_folder, receipts_folder
from wheelgate._src.build.outcome import Outcome, build_all
from wheelgate._src.build.verify import differences
from wheelgate._src.builders.choice import AUTO, check_name, stands_in
from wheelgate._src.builders.job import Built, Job, constraints_of
from wheelgate._src.evidence.records import BuildRecord, write_record
from wheelgate._src.project.folder import declared_python, project_settings
from wheelgate._src.project.git import read_checkout
from wheelgate._src.project.selection import select_targets
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.targets import Target, parse_target


@dataclass(frozen=True, kw_only=True)
class BuildReport(Report):
    """`targets` are those asked for; `left_out`, the configured ones that no wheel covers."""

    builder: str | None = None
    targets: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()


def build(
    project: Path | str = ".",
    into: Path | str = "wheelhouse",
    settings: Settings | None = None,
    *,
    builder: str = "auto",
    targets: Sequence[str] = (),
    sdist: Path | str | None = None,
    wheels: bool = True,
    reuse: bool = True,
    verify: bool = False,
    receipts: Path | None = None,
    logs: Path | None = None,
) -> BuildReport:
    """Build a project's sdist, then wheels from it, and copy them into a folder.

    `targets` are identifiers, or patterns over `settings.targets`; the default is the running
    CPython's. Given an `sdist`, it builds only wheels. `verify` builds twice and compares.
    """
    return build_project(
        project_settings(project, settings),
        Path(into),
        real=False,
        builder=builder,
        targets=targets,
        sdist=sdist,
        wheels=wheels,
        reuse=reuse,
        verify=verify,
        receipts=receipts,
        logs=logs,
    )


def build_project(
    settings: Settings,
    into: Path,
    *,
    real: bool,
    builder: str = AUTO,
    targets: Sequence[str] = (),
    sdist: Path | str | None = None,
    wheels: bool = True,
    reuse: bool = True,
    verify: bool = False,
    receipts: Path | None = None,
    logs: Path | None = None,
) -> BuildReport:
    """For a `real` release nothing is reused, and no builder stands in for another."""

    def select(requires_python: str) -> list[Target]:
        return select_targets(targets, settings.targets, requires_python) if wheels else []

    check_name(builder)
    if into.exists() and not into.is_dir():
        raise InputError(f"{into} is a file. Name a folder for the results.")
    given = _find_sdist(Path(sdist)) if sdist else None
    asked = select(declared_python(settings.project))
    with tempfile.TemporaryDirectory(prefix="wheelgate-") as scratch:
        job = Job(
            project=settings.project.resolve(),
            into=into.resolve(),
            scratch=Path(scratch).resolve(),
            logs=logs_folder(into, logs),
            constraints=constraints_of(settings),
            reuse=reuse and not (verify or real),
            real=real,
            libraries=settings.libraries,
        )
        outcome = build_all(settings, given, builder, select, job)
        if verify and outcome.ok:
            progress("building again, in another folder")
            apart = replace(job, scratch=job.new_folder())  # with none of the first one's objects
            again = build_all(settings, given, builder, select, apart)
            outcome.findings += (
                differences(outcome.files, again.files) if again.ok else again.findings
            )
        files = []
        if outcome.ok:
            with exclusively(into):
                _record(outcome, settings.project, given, builder, receipts_folder(into, receipts))
                files = [_deliver(each, into) for each in outcome.files]

    left_out = [each for each in settings.targets if not outcome.covers(parse_target(each))]
    if files and verify:
        job.notes.append("A second build, in another folder, gave the same bytes.")
    if files and wheels and left_out:
        job.notes.append(_say_left_out(left_out, settings.targets))
    return BuildReport(
        stage="build",
        findings=tuple(dict.fromkeys(outcome.findings)),
        files=tuple(files),
        notes=tuple(job.notes),
        builder=", ".join(dict.fromkeys(each.builder for each in outcome.wheels)) or None,
        targets=tuple(map(str, outcome.targets or asked)),
        left_out=tuple(left_out),
    )


def _find_sdist(path: Path) -> Path:
    found = sorted(path.rglob("*.tar.gz")) if path.is_dir() else [path] * path.is_file()
    if len(found) != 1:
        raise InputError(f"Expected one sdist at {path}, and found {len(found)}. Name the file.")
    return found[0].resolve()


def _record(
    outcome: Outcome, project: Path, given: Path | None, wanted: str, receipts: Path
) -> None:
    def record(built: Built) -> BuildRecord:
        return BuildRecord(
            file=built.path.name,
            sha256=file_digest(built.path),
            builder=built.builder,
            tools=built.tools,
            packages=built.packages,
        )

    source = file_digest(given) if given else None
    if outcome.sdist:
        own = record(outcome.sdist)
        # git may distrust a folder, as in a container. Only a real publish needs its word.
        with suppress(ToolError):
            if checkout := read_checkout(project, outcome.shipped):
                own = replace(own, commit=checkout.commit, uncommitted=checkout.uncommitted)
        write_record(receipts, own)
        source = own.sha256
    for wheel in outcome.wheels:
        unasked = wheel.stands_in or stands_in(wheel.builder, wanted)
        write_record(receipts, replace(record(wheel), sdist_sha256=source, stands_in=unasked))


def _deliver(built: Built, into: Path) -> FileResult:
    path = copy_into(into, built.path)
    status = "reused" if built.reused else "built"
    return FileResult(path.name, status, f"by {built.builder}", path.stat().st_size)


def _say_left_out(left_out: Sequence[str], configured: Sequence[str]) -> str:
    """By platform, naming Pythons only where some of a platform's are covered."""
    parts = []
    for platform in dict.fromkeys(each.partition("-")[2] for each in left_out):
        own = [each for each in configured if each.endswith(f"-{platform}")]
        missing = [each for each in own if each in left_out]
        parts += [f"*-{platform}"] if missing == own and len(own) > 1 else missing
    count = f"{len(left_out)} of {len(configured)} targets"
    return f"Left out {count}, which --targets adds: {' '.join(parts)}"
