"""Find instructions that a wheel's tag does not promise, by running it on an emulated old CPU.

Wheels that choose their kernels at run time hold such instructions too, so only running tells.
"""

import re
from collections.abc import Sequence

from wheelgate._src.archives import Wheel
from wheelgate._src.base.report import Finding, Severity
from wheelgate._src.runners.environment import Environment
from wheelgate._src.smoke import rules

_ILLEGAL_INSTRUCTION = re.compile(r"SIGILL|Illegal instruction|exited with 132\b")
_IMPORT_ALL = """
import contextlib, importlib, sys
for name in sys.argv[1:]:
    with contextlib.suppress(ImportError):
        importlib.import_module(name)
"""


class CpuTooOld(Exception):
    """For Python itself or for a dependency, so the wheel need not serve it either."""


def illegal_instructions(
    findings: Sequence[Finding], wheel: Wheel, environment: Environment, seconds: float
) -> list[Finding]:
    """Any other fault is the native run's to report, or else the emulator's own."""
    errors = [each for each in findings if each.severity is Severity.ERROR]
    if errors and not _others_run(wheel, environment, seconds):
        raise CpuTooOld
    return [
        rules.CPU.finding(each.message, each.file, each.member)
        for each in errors
        if _ILLEGAL_INSTRUCTION.search(each.message)
    ]


def _others_run(wheel: Wheel, environment: Environment, seconds: float) -> bool:
    site = environment.site_packages
    paths = (each.relative_to(site) for each in site.rglob("*.so"))
    names = {it.parts[0].partition(".")[0] for it in paths if it.as_posix() not in wheel.tree}
    command = [str(environment.python), "-I", "-c", _IMPORT_ALL, *sorted(names)]
    return environment.run(command, seconds).ok
