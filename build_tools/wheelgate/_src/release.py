"""Every stage in turn, from the source to the index, stopping at the first refusal."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import parse_wheel_filename
from packaging.version import Version

from wheelgate._src.api.hooks import check_source
from wheelgate._src.api.releases import as_baseline
from wheelgate._src.base.errors import WheelgateError
from wheelgate._src.base.files import file_digest
from wheelgate._src.base.output import set_aside, write_atomically
from wheelgate._src.base.progress import progress
from wheelgate._src.base.report import Report, Severity
from wheelgate._src.base.state import exclusively, logs_folder, receipts_folder
from wheelgate._src.build.stage import build_project
from wheelgate._src.check.stage import check
from wheelgate._src.collect.stage import collect
from wheelgate._src.evidence.records import read_record
from wheelgate._src.indexes.repository import find_repository
from wheelgate._src.plan import PlanReport, plan
from wheelgate._src.project.folder import project_settings
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.targets import parse_target
from wheelgate._src.publish.mode import real_baseline, rehearsal_settings, require_targets
from wheelgate._src.publish.stage import DEFAULT_PATIENCE, PublishReport, publish
from wheelgate._src.smoke import rules as smoke_rules
from wheelgate._src.smoke.stage import SmokeReport, smoke

_STAGES = ("plan", "api", "build", "collect", "check", "smoke", "publish")


@dataclass(frozen=True)
class TargetResult:
    """How far one target got. A text is empty, or None, where the run stopped before its stage."""

    target: str
    file: str | None = None
    built_by: str | None = None
    checked: str = ""
    smoke: str = ""  # passed, failed or not run
    ran_on: str = ""  # or why it did not run


@dataclass(frozen=True, kw_only=True)
class ReleaseReport(Report):
    """`stages` are those that ran, so a refusal is the last one's. `findings` are all of theirs."""

    stages: tuple[Report, ...] = ()
    logs: Path
    install: str | None = None
    targets: tuple[TargetResult, ...] = ()


def release(
    project: Path | str = ".",
    settings: Settings | None = None,
    *,
    builder: str = "auto",
    targets: Sequence[str] = (),
    reuse: bool = True,
    previous: Path | str | None = None,
    pythons: Sequence[Sequence[str]] = (),
    also_pythons: Sequence[Sequence[str]] = (),
    repository: str | None = None,
    index_url: str | None = None,
    allow_not_run: bool = False,
    patience: float = DEFAULT_PATIENCE,
) -> ReleaseReport:
    """Release a project through its dist/ folder.

    With no `repository` this is a rehearsal on loopback, for `targets` or else the running
    CPython alone. A real release builds every one of `settings.targets`, reuses nothing, and is
    compared with `previous`, by default the last release on its index.
    """
    own = project_settings(project, settings)
    dist, real = own.project / "dist", repository is not None
    logs, notes = logs_folder(dist), list[str]()

    def stages(scratch: Path) -> Iterator[Report]:
        planned = plan(
            own.project,
            own,
            builder=builder,
            targets=targets,
            repository=repository,
            index_url=index_url,
        )
        yield planned
        yield check_source(own)

        # Moved, so that a failed run leaves no earlier wheel to be taken for its own.
        before = previous
        if any(dist.glob("*")) and not planned.resumes:
            earlier = set_aside(dist, list(dist.iterdir()))
            notes.append(f"What was in dist/ is now in {earlier}.")
            before = earlier if previous and Path(previous).resolve() == dist else previous
        # To resume, only the sdist is built: `collect` refuses it if the source has changed.
        built = build_project(
            own,
            scratch / "built",
            real=real,
            builder=builder,
            targets=own.targets if real else targets,
            wheels=not planned.resumes,
            reuse=reuse,
            receipts=receipts_folder(dist),
            logs=logs,
        )
        if real:
            require_targets(own, [each.name for each in built.files])
        yield built
        yield collect([scratch / "built"], dist)

        required = own if real else rehearsal_settings(own, targets, Version(str(planned.version)))
        baseline = as_baseline(before, index_url or planned.index_url)
        if repository is not None:
            baseline = real_baseline(before, find_repository(repository, index_url), patience)
        yield check(dist, required, previous=baseline)
        silenced = (*own.ignore, smoke_rules.NOT_RUN.name) if allow_not_run else own.ignore
        tried = replace(own, targets=built.targets or own.targets, ignore=silenced)
        # The sdist is proven by the wheels that were built from it.
        yield smoke(
            dist, tried, pythons=pythons, also_pythons=also_pythons, sdist=False, previous=baseline
        )
        yield publish(
            dist,
            own,
            repository=repository,
            index_url=index_url if real else None,
            targets=targets,
            allow_not_run=allow_not_run,
            patience=patience,
            previous=before if real else None,
        )

    with exclusively(dist), tempfile.TemporaryDirectory(prefix="wheelgate-") as scratch:
        reports = tuple(_until_refused(stages(Path(scratch))))
        last = reports[-1]
        report = ReleaseReport(
            stage="release",
            findings=tuple(dict.fromkeys(each for it in reports for each in it.findings)),
            files=last.files if isinstance(last, PublishReport) else (),
            notes=tuple(dict.fromkeys([*notes, *(each for it in reports for each in it.notes)])),
            stages=reports,
            logs=logs,
            install=last.install if isinstance(last, PublishReport) else None,
            targets=tuple(_target_results(reports, dist)),
        )
        write_atomically(logs / "release.json", json.dumps(report.to_json(), indent=2).encode())
    return report


def _until_refused(stages: Iterator[Report]) -> Iterator[Report]:
    for number, name in enumerate(_STAGES, 1):
        progress(f"{name} (stage {number} of {len(_STAGES)})")
        try:
            report = next(stages)
        except WheelgateError as error:
            error.args = (f"in the {name} stage: {error}",)
            raise
        yield report
        if not report.ok:
            return


def _target_results(reports: Sequence[Report], dist: Path) -> Iterator[TargetResult]:
    stages = {each.stage: each for each in reports}
    planned, smoked = stages["plan"], stages.get("smoke")
    assert isinstance(planned, PlanReport)
    made = stages.get("collect") or stages.get("build")
    wheels = [each.name for each in (made.files if made else ()) if each.name.endswith(".whl")]
    runs = (
        {(it.target, it.file): it for it in smoked.targets}
        if isinstance(smoked, SmokeReport)
        else {}
    )
    for each in planned.targets if made else ():
        target = parse_target(each.target)
        own = [name for name in wheels if target.covered_by(parse_wheel_filename(name)[3])]
        if not own:
            yield TargetResult(each.target)
        for name in own:
            path, run = dist / name, runs.get((each.target, name))
            record = (
                read_record(receipts_folder(dist), file_digest(path)) if path.exists() else None
            )
            yield TargetResult(
                each.target,
                name,
                record.builder if record else each.builder,
                _checked(name, stages.get("check")),
                *((run.status, run.detail) if run else ()),
            )


def _checked(name: str, report: Report | None) -> str:
    if not report:
        return ""
    severities = [each.severity for each in report.findings if each.file == name]
    if Severity.ERROR in severities:
        return "refused"
    warnings = severities.count(Severity.WARNING)
    return f"{warnings} warning{'s' * (warnings > 1)}" if warnings else "passed"
