"""Every stage in turn, from the source to the index, stopping at the first refusal."""

import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import filterfalse
from pathlib import Path

from wheelgate._api.check import check_api
from wheelgate._build.stage import build
from wheelgate._check import check
from wheelgate._collect import collect
from wheelgate._errors import WheelgateError
from wheelgate._git import read_checkout
from wheelgate._output import LOGS_FOLDER, RECEIPTS_FOLDER, beside, set_aside, write_atomically
from wheelgate._progress import progress
from wheelgate._publish.preflight import judge_uncommitted
from wheelgate._publish.stage import (
    DEFAULT_PATIENCE,
    PublishReport,
    publish,
    real_repository,
    rehearsal_settings,
)
from wheelgate._report import Report
from wheelgate._settings import Settings
from wheelgate._smoke import smoke


@dataclass(frozen=True, kw_only=True)
class ReleaseReport(Report):
    """`stages` are those that ran, so a refusal is the last one's. `findings` are all of theirs."""

    stages: tuple[Report, ...] = ()
    logs: Path
    install: str | None = None


def release(
    settings: Settings,
    *,
    builder: str = "auto",
    targets: Sequence[str] = (),
    reuse: bool = True,
    pythons: Sequence[Sequence[str]] = (),
    also_pythons: Sequence[Sequence[str]] = (),
    repository: str | None = None,
    index_url: str | None = None,
    allow_not_run: bool = False,
    patience: float = DEFAULT_PATIENCE,
) -> ReleaseReport:
    """Release `settings.project` through its dist/ folder.

    With no `repository` this is a rehearsal on loopback, for `targets` or else the running
    CPython alone. A real release builds every one of `settings.targets`.
    """
    real = real_repository(settings, repository, index_url, targets)
    required = settings if real else rehearsal_settings(settings, targets)
    dist = settings.project / "dist"
    logs = beside(dist, LOGS_FOLDER)
    notes = _clear(dist)

    with tempfile.TemporaryDirectory(prefix="wheelgate-") as scratch:
        built = Path(scratch, "built")
        steps: list[tuple[str, Callable[[], Report]]] = [
            ("api", partial(check_api, settings.project, settings)),
            (
                "build",
                partial(
                    build,
                    settings,
                    built,
                    builder=builder,
                    targets=settings.targets if real else targets,
                    reuse=reuse,
                    receipts=beside(dist, RECEIPTS_FOLDER),
                    logs=logs,
                ),
            ),
            ("collect", partial(collect, [built], dist)),
            ("check", partial(check, dist, required)),
            (
                "smoke",
                # The wheels were built from the sdist, which proves it.
                partial(
                    smoke,
                    dist,
                    settings,
                    pythons=pythons,
                    also_pythons=also_pythons,
                    sdist=False,
                    logs=logs,
                ),
            ),
            (
                "publish",
                partial(
                    publish,
                    dist,
                    settings,
                    repository=repository,
                    index_url=index_url,
                    targets=targets,
                    allow_not_run=allow_not_run,
                    patience=patience,
                ),
            ),
        ]
        if real:  # publish would refuse it too, but only after the build
            steps.insert(0, ("source", partial(_judge_checkout, settings)))
        stages = tuple(_until_refused(steps))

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


def _clear(dist: Path) -> list[str]:
    """So that a failed run leaves no earlier wheel to be taken for its own."""
    earlier = sorted(dist.iterdir()) if dist.is_dir() else []
    return [f"What was in dist/ is now in {set_aside(dist, earlier)}."] if earlier else []


def _judge_checkout(settings: Settings) -> Report:
    checkout = read_checkout(settings.project)
    findings = judge_uncommitted(checkout.uncommitted if checkout else ())
    return Report(stage="source", findings=tuple(filterfalse(settings.ignores, findings)))


def _until_refused(steps: Sequence[tuple[str, Callable[[], Report]]]) -> Iterator[Report]:
    for number, (name, step) in enumerate(steps, 1):
        progress(f"{name} (stage {number} of {len(steps)})")
        try:
            report = step()
        except WheelgateError as error:
            raise type(error)(f"in the {name} stage: {error}") from error
        yield report
        if not report.ok:
            return
