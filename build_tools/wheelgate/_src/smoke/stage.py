"""Install each file of a release into fresh environments, and run it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.utils import canonicalize_name

from wheelgate._src.archives import Archive, Distribution, Sdist, Wheel, read_archives
from wheelgate._src.base.errors import InputError
from wheelgate._src.base.files import release_files
from wheelgate._src.base.parallel import parallel_map
from wheelgate._src.base.progress import progress
from wheelgate._src.base.report import FileResult, Finding, Report, Severity
from wheelgate._src.base.state import logs_folder, receipts_folder
from wheelgate._src.evidence.receipts import (
    FAILED,
    NOT_RUN,
    PASSED,
    Receipt,
    write_receipt,
)
from wheelgate._src.project.settings import Settings, load_settings
from wheelgate._src.provision.interpreters import (
    Interpreter,
    describe_interpreter,
    find_interpreters,
)
from wheelgate._src.smoke import rules
from wheelgate._src.smoke.trial import NotRunError, Trial, run_trial


@dataclass(frozen=True)
class _Outcome:
    trial: Trial
    status: str
    findings: list[Finding]


def smoke(
    dist: Path,
    settings: Settings | None = None,
    *,
    pythons: Sequence[Sequence[str]] = (),
    also_pythons: Sequence[Sequence[str]] = (),
    sdist: bool = True,
    extras: bool = False,
    lowest: bool = False,
    receipts: Path | None = None,
    logs: Path | None = None,
) -> Report:
    """Run each wheel in the folder `dist` under every CPython that fits, and the sdist under one.

    `pythons` replaces the interpreters found on this machine, and `also_pythons` adds to them.
    Each is a command, so it may start with an emulator. `extras` and `lowest` add a run for each
    extra and one with the lowest declared dependencies. Receipts and logs go beside `dist`.
    """
    settings = settings or load_settings()
    archives = read_archives(release_files(Path(dist)))
    receipts = receipts_folder(dist, receipts)
    logs = logs_folder(Path(dist), logs)
    if any(each.resolve().is_relative_to(Path(dist).resolve()) for each in (receipts, logs)):
        raise InputError(f"Receipts and logs must lie outside {dist}, which gets uploaded.")
    interpreters = _interpreters(pythons, also_pythons)
    wheels = [each for each in archives if isinstance(each, Wheel)]
    trials = [
        trial
        for wheel in wheels
        for trial in _wheel_trials(wheel, interpreters, extras=extras, lowest=lowest)
    ]
    for each in archives if sdist else []:
        trials += _sdist_trials(each, wheels, interpreters) if isinstance(each, Sdist) else []
    outcomes = parallel_map(lambda trial: _attempt(trial, settings, receipts, logs), trials)

    findings = [
        fault for each in archives if not isinstance(each, Distribution) for fault in each.faults
    ]
    findings += _merged(outcomes)
    if not trials and not findings:
        findings.append(rules.NOT_RUN.finding("no file of the release can run on this machine"))
    failed = any(each.status == FAILED for each in outcomes)
    return Report(
        stage="smoke",
        findings=tuple(each for each in findings if not settings.ignores(each)),
        files=tuple(_result(each, outcomes, sdist) for each in archives),
        notes=(f"The full logs are in {logs}.",) if failed else (),
    )


def _interpreters(
    pythons: Sequence[Sequence[str]], also_pythons: Sequence[Sequence[str]]
) -> list[Interpreter]:
    progress("looking for interpreters")
    commands = [[each] if isinstance(each, str) else each for each in (*pythons, *also_pythons)]
    named = parallel_map(describe_interpreter, commands)
    every = named if pythons else [*find_interpreters(), *named]
    return list({(each.label, each.platform): each for each in every}.values())


def _sdist_trials(
    sdist: Sdist, wheels: list[Wheel], interpreters: list[Interpreter]
) -> list[Trial]:
    """One, and not under an emulator, as this machine's compiler builds for this machine."""
    for each in interpreters:
        if each.takes(sdist.name.tags, sdist.requires_python) and not each.launcher:
            return [
                Trial(
                    sdist,
                    each,
                    counterpart=next(
                        (it for it in wheels if each.takes(it.name.tags, it.requires_python)), None
                    ),
                )
            ]
    return []


def _wheel_trials(
    file: Wheel, interpreters: list[Interpreter], *, extras: bool, lowest: bool
) -> Iterator[Trial]:
    able = [each for each in interpreters if each.takes(file.name.tags, file.requires_python)]
    quickest = min(able, key=lambda each: bool(each.launcher), default=None)
    if quickest is None:
        return
    for each in able:
        yield Trial(file, each, confirms_api=each is quickest)
    for extra in file.metadata.get("provides_extra", []) if extras else []:
        yield Trial(file, quickest, extra=canonicalize_name(extra))
    if lowest:  # old releases of dependencies have wheels only for old Pythons
        oldest = min(able, key=lambda each: (bool(each.launcher), each.version))
        yield Trial(file, oldest, lowest=True)


def _attempt(trial: Trial, settings: Settings, receipts: Path, logs: Path) -> _Outcome:
    file, interpreter = trial.file.file, trial.interpreter
    progress(f"running {file} under {trial}")
    log = logs / file / (re.sub(r"[^\w.]+", "-", f"{trial} {interpreter.platform}")[:200] + ".log")
    log.unlink(missing_ok=True)
    try:
        digest, findings = run_trial(trial, settings, log)
    except NotRunError as reason:
        return _Outcome(trial, NOT_RUN, [rules.NOT_RUN.finding(str(reason), file)])
    passed = all(each.severity is not Severity.ERROR for each in findings)
    receipt = Receipt(
        file=file,
        sha256=digest,
        interpreter=interpreter.label,
        platform=interpreter.platform,
        variant=trial.variant,
        command=settings.smoke_command,
        passed=passed,
    )
    write_receipt(receipts, receipt)
    return _Outcome(trial, PASSED if passed else FAILED, findings)


def _merged(outcomes: list[_Outcome]) -> Iterator[Finding]:
    """One finding for a fault that several interpreters show. An error says which."""
    places: dict[Finding, list[str]] = {}
    for outcome in outcomes:
        for finding in outcome.findings:
            places.setdefault(finding, []).append(str(outcome.trial))
    for finding, where in places.items():
        if finding.severity is Severity.ERROR:
            yield replace(finding, message=f"under {'; '.join(where)}: {finding.message}")
        else:
            yield finding


def _result(archive: Archive, outcomes: list[_Outcome], sdist: bool) -> FileResult:
    own = [each for each in outcomes if each.trial.file is archive]
    if not isinstance(archive, Distribution):
        return FileResult(archive.file, FAILED, "it cannot be read", archive.size)
    for status in (FAILED, PASSED):
        if where := [str(each.trial) for each in own if each.status == status]:
            return FileResult(archive.file, status, "; ".join(where), archive.size)
    if own:
        why = own[0].findings[0].message
    else:
        why = "no interpreter here fits" if sdist or isinstance(archive, Wheel) else "not asked for"
    return FileResult(archive.file, NOT_RUN, why, archive.size)
