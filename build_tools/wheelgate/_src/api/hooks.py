"""What the other stages ask about a release's API.

Each imports the rest only when it has work to do, as griffe is slow to load.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from wheelgate._src.api import rules
from wheelgate._src.api.settings import api_settings
from wheelgate._src.base.process import Completed
from wheelgate._src.base.report import Finding, Report, Severity
from wheelgate._src.project.settings import Settings

if TYPE_CHECKING:
    from wheelgate._src.runners.environment import Environment


def check_release(
    wheels: Sequence[Path], previous: Sequence[Path], settings: Settings
) -> Iterator[Finding]:
    """Only where there is an API to keep, as reading every module would slow `check` down."""
    if wheels and (previous or has_api_to_keep(settings)):
        from wheelgate._src.api.check import judge

        findings = _asked_for(judge(wheels, previous, settings).findings, settings)
        yield from (each for each in findings if each.rule != rules.DAMAGED.name)


def check_installed(
    wheel: Path, python: Callable[[Sequence[str]], Completed], settings: Settings
) -> Iterator[Finding]:
    """`python` runs the interpreter that has the wheel installed, with the given arguments."""
    from wheelgate._src.api.installed import installed_faults

    return _asked_for(installed_faults(wheel, python, settings), settings)


def check_extensions(
    wheel: Path, previous: Path | None, environment: "Environment", settings: Settings
) -> Iterator[Finding]:
    """`environment` has the wheel installed. The previous one gets another."""
    from wheelgate._src.api.native_faults import native_faults

    return native_faults(wheel, previous, environment, settings)


def has_api_to_keep(settings: Settings) -> bool:
    return bool(settings.api) or api_settings(settings).has_snapshot


def check_source(settings: Settings) -> Report:
    from wheelgate._src.api.check import check_api

    report = check_api(settings.project, settings)
    return replace(report, findings=tuple(_asked_for(report.findings, settings)))


def _asked_for(findings: Iterable[Finding], settings: Settings) -> Iterator[Finding]:
    """Leaks count with marks or a snapshot, which make them errors, or with an `api` table."""
    for each in findings:
        if each.rule != rules.LEAK.name or each.severity is Severity.ERROR or settings.api:
            yield each
