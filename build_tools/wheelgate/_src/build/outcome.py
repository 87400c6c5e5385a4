"""One build of the sdist and every wheel, inside a job's scratch folder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.progress import progress
from wheelgate._src.base.report import Finding, Severity
from wheelgate._src.base.wording import listing
from wheelgate._src.build import rules
from wheelgate._src.build.sources import judge_pointers, judge_submodules, left_out_files
from wheelgate._src.builders import pure
from wheelgate._src.builders.choice import (
    AUTO,
    USUAL,
    Choice,
    advice,
    choose_native,
    omission_notes,
)
from wheelgate._src.builders.failure import BuildFailure, Unavailable, missing_parts
from wheelgate._src.builders.job import Built, Job, wheel_tags
from wheelgate._src.builders.local import has_steps
from wheelgate._src.builders.mirror import mirror
from wheelgate._src.builders.sbom import with_sbom
from wheelgate._src.builders.sdist import build_sdist, source_files, unpack
from wheelgate._src.builders.table import BUILDERS, PURE
from wheelgate._src.project.folder import declared_python, declares_native
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.targets import Target


@dataclass
class Outcome:
    job: Job
    sdist: Built | None = None  # unless it was given
    shipped: list[str] = field(default_factory=list)  # the sdist's files
    targets: Sequence[Target] = ()
    wheels: list[Built] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return all(each.severity is not Severity.ERROR for each in self.findings)

    @property
    def files(self) -> list[Built]:
        return [*self.wheels, *filter(None, [self.sdist])]

    def covers(self, target: Target) -> bool:
        return any(target.covered_by(wheel_tags(each.path)) for each in self.wheels)

    @contextmanager
    def attempt(self, what: str) -> Iterator[None]:
        """A failure becomes a finding, so that one platform's fault hides no other's."""
        try:
            yield
        except BuildFailure as failure:
            self.findings.append(rules.FAILED.finding(str(failure), what, fix=self._fix(failure)))

    def _fix(self, failure: BuildFailure) -> str | None:
        names = self.shipped and left_out_files(failure.cause, mirror(self.job), self.shipped)
        if names:
            return f"Add {listing(names)} to the sdist: wheels are built from that alone."
        if missing := missing_parts(failure.output):
            return (
                f"The build did not find {listing(missing)}. Install the development package: in "
                "`before-all` for cibuildwheel, or on this machine for the host builder. zig sees "
                "none of the system's: name conda-forge's in `libraries`."
            )
        return None


def build_all(
    settings: Settings,
    sdist: Path | None,
    builder: str,
    select: Callable[[str], Sequence[Target]],
    job: Job,
) -> Outcome:
    """`select` gives the targets for a Requires-Python, which only the sdist may tell."""
    outcome = Outcome(job, findings=[] if sdist else judge_submodules(settings))
    if not sdist and outcome.ok:
        progress("building the sdist")
        with outcome.attempt("the sdist"):
            outcome.sdist = build_sdist(job)
            sdist = outcome.sdist.path
    if not sdist:
        return outcome
    source = unpack(sdist, job.new_folder())
    # setuptools writes its metadata among the sources, where nobody would commit it.
    outcome.shipped = [each for each in source_files(source) if ".egg-info/" not in each]
    outcome.findings += judge_pointers(source, outcome.shipped, settings)
    outcome.targets = select(declared_python(source))
    if outcome.ok and outcome.targets:
        _build_wheels(outcome, sdist, replace(settings, project=source), builder)
    return outcome


def _build_wheels(outcome: Outcome, sdist: Path, settings: Settings, builder: str) -> None:
    """`settings.project` is the unpacked sdist."""
    job, targets, source = outcome.job, outcome.targets, settings.project
    with outcome.attempt("the wheel"):
        if builder == PURE:
            outcome.wheels = pure.build(sdist, targets, job)
        elif not declares_native(source):
            outcome.wheels = pure.try_pure(sdist, source, targets[0], job)
    if outcome.wheels or not outcome.ok:
        return
    for choice in choose_native(builder, settings, targets, real=job.real):
        for note in choice.notes:
            job.note(note)
        platforms = dict.fromkeys(each.platform for each in choice.targets)
        for platform in sorted(platforms, key=lambda each: len(each.architectures)):
            own = (each for each in choice.targets if each.platform == platform)
            if group := tuple(each for each in own if not outcome.covers(each)):
                with outcome.attempt(" ".join(map(str, group))):
                    may_improvise = builder == AUTO and not job.real
                    part = replace(choice, targets=group)
                    for each in _first_that_works(part, sdist, settings, job, may_improvise):
                        outcome.wheels.append(with_sbom(each, job.new_folder()))


def _first_that_works(
    choice: Choice, sdist: Path, settings: Settings, job: Job, may_improvise: bool
) -> list[Built]:
    builder, targets = BUILDERS[choice.builder], choice.targets
    try:
        return builder.build(sdist, targets, job)
    except Unavailable as error:
        why = f"{choice.builder} cannot run, as {error}"
        if not choice.fallbacks:
            raise ToolError(f"{why}. {advice(settings, targets, job.real)}") from error
    except BuildFailure as failure:
        why = f"{choice.builder} failed ({_gist(failure)})"
        if choice.builder == USUAL:  # it would fail the real release too
            raise
        if not choice.fallbacks:
            if not (may_improvise and has_steps(settings.project, targets)):
                raise
            job.note(f"{why}: building without cibuildwheel's settings, which need its container.")
            return builder.build(sdist, targets, replace(job, plain=True))
    name, *rest = choice.fallbacks
    for note in [f"{why}: using the {name} builder.", *omission_notes(name, settings, targets)]:
        job.note(note)
    return _first_that_works(
        Choice(name, targets, fallbacks=tuple(rest)), sdist, settings, job, may_improvise
    )


def _gist(failure: BuildFailure) -> str:
    missing = missing_parts(failure.output)
    return f"it lacks {listing(missing)}" if missing else "the log says why"
