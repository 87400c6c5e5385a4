"""What `smoke` finds by importing a wheel's extensions."""

from collections.abc import Iterator
from pathlib import Path

from wheelgate._src.api import rules
from wheelgate._src.api.changes import since_previous
from wheelgate._src.api.extensions import import_extensions, install_and_import
from wheelgate._src.api.sources import DamagedWheelError, read_wheel
from wheelgate._src.api.stub_agreement import stub_faults
from wheelgate._src.api.subject import Subject
from wheelgate._src.base.errors import InputError
from wheelgate._src.base.report import Finding
from wheelgate._src.project.settings import Settings
from wheelgate._src.runners.environment import Environment


def native_faults(
    wheel: Path, previous: Path | None, environment: Environment, settings: Settings
) -> Iterator[Finding]:
    try:
        shipped = Subject(read_wheel(wheel))
        earlier = Subject(read_wheel(previous)) if previous else None
    except (DamagedWheelError, InputError) as error:
        yield rules.NOT_COMPARED.finding(f"a wheel was not compared: {error}", wheel.name)
        return
    new = import_extensions(shipped, earlier, environment, settings.smoke_timeout)
    if any(module.stub for module in shipped.sources.modules.values()):
        yield from stub_faults(shipped, new.view())
    if earlier:
        old = install_and_import(earlier, shipped, environment.interpreter, settings.smoke_timeout)
        yield from (rules.NOT_COMPARED.finding(gap, wheel.name) for gap in (*old.gaps, *new.gaps))
        for finding in since_previous(new.view(old), old.view(new), None, settings):
            # A module that is gone is `module-dropped`, which `check` reports.
            if finding.rule == rules.BREAK.name and finding.member not in earlier.sources.modules:
                yield finding
