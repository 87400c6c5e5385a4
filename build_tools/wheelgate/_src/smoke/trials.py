"""The runs that a release gets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from packaging.utils import canonicalize_name

from wheelgate._src.archives import Archive, Distribution, Sdist, Wheel
from wheelgate._src.project.discovery import Project
from wheelgate._src.project.targets import Target, target_of
from wheelgate._src.project.tests import Tests, find_tests
from wheelgate._src.provision.interpreters import Interpreter
from wheelgate._src.runners.old_cpus import on_old_cpus
from wheelgate._src.smoke.interpreters import Interpreters, fits
from wheelgate._src.smoke.previous import LastRelease


@dataclass(frozen=True, kw_only=True)
class Wishes:
    sdist: bool
    extras: bool
    lowest: bool
    old_cpu: bool


@dataclass(frozen=True)
class Trial:
    """One file, under one interpreter, in one fresh environment."""

    project: Project
    file: Distribution
    interpreter: Interpreter
    tests: Tests = field(default_factory=Tests)
    extra: str | None = None
    lowest: bool = False
    confirms_api: bool = False
    last_release: LastRelease | None = None
    counterpart: Wheel | None = None  # of an sdist: the wheel that this interpreter would get
    old_cpus: tuple[Interpreter, ...] = ()  # to try in turn, where `interpreter` is the first
    siblings: tuple[Wheel, ...] = ()  # of the folder's other projects, for its dependencies

    @property
    def target(self) -> Target | None:
        return target_of(self.interpreter.abi, self.interpreter.platform)

    def is_on(self, target: Target) -> bool:
        """A run on one of its CPUs counts for universal2."""
        own, abi = self.target, str(target).partition("-")[0]
        return bool(own and abi == self.interpreter.abi and target.platform.serves(own.platform))

    @property
    def variant(self) -> str:
        return f"extra {self.extra}" if self.extra else "lowest dependencies" * self.lowest

    def __str__(self) -> str:
        return ", ".join(filter(None, [self.interpreter.label, self.variant]))


def list_trials(
    project: Project,
    archives: Sequence[Archive],
    all_wheels: Sequence[Wheel],
    interpreters: Interpreters,
    wishes: Wishes,
) -> list[Trial]:
    settings = project.settings
    trials: list[Trial] = []
    for file in archives:
        if isinstance(file, Wheel) or (isinstance(file, Sdist) and wishes.sdist):
            able = [
                Trial(project, file, it) for it in interpreters.for_file(file, settings.targets)
            ]
            trials += (
                _wheel_trials(able, wishes) if isinstance(file, Wheel) else _sdist_trials(able)
            )
    tests = find_tests(settings, project.checkout, filter(None, (each.target for each in trials)))

    def complete(trial: Trial) -> Trial:
        # A native wheel wins over its pure fallback, as with an installer.
        fitting = [each for each in all_wheels if fits(trial.interpreter, each)]
        best = {it.name.project: it for it in sorted(fitting, key=lambda it: not it.name.is_pure)}
        counterpart = best.pop(trial.file.name.project, None)
        # cibuildwheel's tests are for the wheels that it builds, not for a user's own build.
        is_built = isinstance(trial.file, Wheel) and not project.is_fallback(trial.file.file)
        target = trial.target if is_built else None
        own = tests[target] if target else Tests(settings.smoke_command)
        return replace(trial, tests=own, counterpart=counterpart, siblings=tuple(best.values()))

    return [complete(each) for each in trials]


def _sdist_trials(able: list[Trial]) -> list[Trial]:
    """One, and not under an emulator, as this machine's compiler builds for this machine."""
    return [each for each in able if not each.interpreter.launcher][:1]


def _wheel_trials(able: list[Trial], wishes: Wishes) -> Iterator[Trial]:
    if not able:
        return
    quickest = min(able, key=lambda each: bool(each.interpreter.launcher))
    for each in able:
        yield replace(each, confirms_api=each is quickest)
    for extra in quickest.file.metadata.get("provides_extra", []) if wishes.extras else []:
        yield replace(quickest, extra=canonicalize_name(extra))
    is_wanted = wishes.old_cpu and not quickest.file.name.is_pure
    if is_wanted and (old_cpus := tuple(on_old_cpus(quickest.interpreter))):
        yield replace(quickest, interpreter=old_cpus[0], old_cpus=old_cpus)
    if wishes.lowest:  # old releases of dependencies have wheels only for old Pythons
        oldest = min(able, key=lambda it: (bool(it.interpreter.launcher), it.interpreter.version))
        yield replace(oldest, lowest=True)
