"""Every stage in turn, from the source to the index, stopping at the first refusal."""

import json
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

from wheelgate._src.api.check import check_api
from wheelgate._src.base.errors import WheelgateError
from wheelgate._src.base.output import set_aside, write_atomically
from wheelgate._src.base.progress import progress
from wheelgate._src.base.report import Report
from wheelgate._src.base.state import logs_folder, receipts_folder
from wheelgate._src.build.stage import build
from wheelgate._src.check.stage import check
from wheelgate._src.collect.stage import collect
from wheelgate._src.project.folder import project_settings
from wheelgate._src.project.git import read_checkout
from wheelgate._src.project.settings import Settings
from wheelgate._src.publish.preflight import judge_uncommitted
from wheelgate._src.publish.stage import (
    DEFAULT_PATIENCE,
    PublishReport,
    publish,
    real_repository,
    rehearsal_settings,
)
from wheelgate._src.smoke.stage import smoke


@dataclass(frozen=True, kw_only=True)
class ReleaseReport(Report):
    """`stages` are those that ran, so a refusal is the last one's. `findings` are all of theirs."""

    stages: tuple[Report, ...] = ()
    logs: Path
    install: str | None = None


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
    CPython alone. A real release builds every one of `settings.targets`.
    """
    settings = project_settings(project, settings)
    real = real_repository(settings, repository, index_url, targets)
    required = settings if real else rehearsal_settings(settings, targets)
    index = index_url or (real.index_url if real else None)
    dist = settings.project / "dist"
    logs, receipts = logs_folder(dist), receipts_folder(dist)
    # So that a failed run leaves no earlier wheel to be taken for its own.
    earlier = set_aside(dist, list(dist.iterdir())) if any(dist.glob("*")) else None
    if earlier and previous and Path(previous).resolve() == dist:
        previous = earlier

    with tempfile.TemporaryDirectory(prefix="wheelgate-") as scratch:
        steps: dict[str, Callable[[], Report]] = {
            # publish would refuse it too, but only after the build.
            **({"source": lambda: _judge_checkout(settings)} if real else {}),
            "api": lambda: check_api(settings.project, settings),
            "build": lambda: build(
                settings.project,
                scratch,
                settings,
                builder=builder,
                targets=settings.targets if real else targets,
                reuse=reuse,
                receipts=receipts,
                logs=logs,
            ),
            "collect": lambda: collect([Path(scratch)], dist),
            "check": lambda: check(dist, required, previous=previous, index_url=index),
            # The sdist is proven by the wheels that were built from it.
            "smoke": lambda: smoke(
                dist, settings, pythons=pythons, also_pythons=also_pythons, sdist=False, logs=logs
            ),
            "publish": lambda: publish(
                dist,
                settings,
                repository=repository,
                index_url=index_url,
                targets=targets,
                allow_not_run=allow_not_run,
                patience=patience,
            ),
        }
        stages = tuple(_until_refused(steps))

    notes = [f"What was in dist/ is now in {earlier}."] if earlier else []
    last = stages[-1]
    report = ReleaseReport(
        stage="release",
        findings=tuple(dict.fromkeys(finding for each in stages for finding in each.findings)),
        files=last.files if isinstance(last, PublishReport) else (),
        notes=(*notes, *(note for each in stages for note in each.notes)),
        stages=stages,
        logs=logs,
        install=last.install if isinstance(last, PublishReport) else None,
    )
    write_atomically(logs / "release.json", json.dumps(report.to_json(), indent=2).encode())
    return report


def _judge_checkout(settings: Settings) -> Report:
    checkout = read_checkout(settings.project)
    findings = judge_uncommitted(checkout.uncommitted if checkout else ())
    return Report(stage="source", findings=tuple(filterfalse(settings.ignores, findings)))


def _until_refused(steps: Mapping[str, Callable[[], Report]]) -> Iterator[Report]:
    for number, (name, step) in enumerate(steps.items(), 1):
        progress(f"{name} (stage {number} of {len(steps)})")
        try:
            report = step()
        except WheelgateError as error:
            raise type(error)(f"in the {name} stage: {error}") from error
        yield report
        if not report.ok:
            return
