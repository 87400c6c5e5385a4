"""One build of the sdist and every wheel, inside a job's scratch folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from wheelgate._src.base.progress import progress
from wheelgate._src.base.report import Finding
from wheelgate._src.build import rules
from wheelgate._src.builders import cibw, local
from wheelgate._src.builders.choice import choose_builder
from wheelgate._src.builders.job import BuildFailure, Built, Job
from wheelgate._src.builders.repair import wheel_tags
from wheelgate._src.builders.sdist import build_sdist, source_files, unpack
from wheelgate._src.project.cibuildwheel import system_of
from wheelgate._src.project.targets import Target


@dataclass
class Outcome:
    sdist: Built | None = None  # unless it was given
    shipped: list[str] = field(default_factory=list)  # the sdist's files
    builder: str | None = None
    wheels: list[Built] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def files(self) -> list[Built]:
        return [*self.wheels, *filter(None, [self.sdist])]

    def covers(self, target: Target) -> bool:
        return any(target.covered_by(wheel_tags(each.path)) for each in self.wheels)

    def attempt(self, what: str, build: Callable[[], list[Built]]) -> list[Built]:
        """A failure becomes a finding, so that one target's fault hides no other's."""
        try:
            return build()
        except BuildFailure as failure:
            self.findings.append(rules.FAILED.finding(str(failure), what))
            return []


def build_all(
    project: Path, sdist: Path | None, builder: str, targets: Sequence[Target], job: Job
) -> Outcome:
    outcome = Outcome()
    if sdist is None:
        progress("building the sdist")
        if not (built := outcome.attempt("the sdist", lambda: [build_sdist(project, job)])):
            return outcome
        outcome.sdist = built[0]
        sdist = built[0].path
    source = unpack(sdist, job.new_folder())
    # setuptools writes its metadata among the sources, where nobody would commit it.
    outcome.shipped = [each for each in source_files(source) if ".egg-info/" not in each]
    if not targets:
        return outcome

    outcome.builder, outcome.notes = choose_builder(builder, source, targets)
    for note in outcome.notes:
        progress(note)
    if outcome.builder == "cibuildwheel":
        for system in dict.fromkeys(map(system_of, targets)):
            group = [each for each in targets if system_of(each) == system]
            step = partial(cibw.build_wheels, sdist, source, group, job)
            outcome.wheels += outcome.attempt(" ".join(map(str, group)), step)
    else:
        _build_locally(outcome, sdist, outcome.builder, targets, job)
    return outcome


def _build_locally(
    outcome: Outcome, sdist: Path, builder: str, targets: Sequence[Target], job: Job
) -> None:
    def build(target: Target) -> list[Built]:
        return [local.build_wheel(sdist, target, builder, job)]

    failed = set()  # another Python would spend minutes to repeat a platform's failure
    for target in targets[:1] if builder == "pure" else targets:
        if target.platform not in failed and not outcome.covers(target):
            built = outcome.attempt(str(target), partial(build, target))
            outcome.wheels += built
            if not built:
                failed.add(target.platform)
