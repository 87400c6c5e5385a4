"""What the `check` and `smoke` stages ask about a release's API.

Each imports the rest only when it has work to do, as griffe is slow to load.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from wheelgate._src.api import rules
from wheelgate._src.api.settings import api_settings
from wheelgate._src.base.process import Completed
from wheelgate._src.base.report import Finding
from wheelgate._src.project.settings import Settings


def check_release(
    wheels: Sequence[Path], previous: Sequence[Path], settings: Settings
) -> Iterator[Finding]:
    """Only where there is an API to keep, as reading every module would slow `check` down."""
    if wheels and (previous or settings.api or api_settings(settings).has_snapshot):
        from wheelgate._src.api.check import judge

        findings = judge(wheels, previous, settings).findings
        yield from (each for each in findings if each.rule != rules.DAMAGED.name)


def check_installed(
    wheel: Path, python: Callable[[Sequence[str]], Completed], settings: Settings
) -> Iterator[Finding]:
    """`python` runs the interpreter that has the wheel installed, with the given arguments."""
    from wheelgate._src.api.installed import installed_faults

    return installed_faults(wheel, python, settings)
