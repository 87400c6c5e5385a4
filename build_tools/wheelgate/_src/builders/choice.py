"""Choose a builder for each target, or say why none can build it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from wheelgate._src.base.errors import InputError, ToolError
from wheelgate._src.builders.table import BUILDERS, PURE
from wheelgate._src.project.folder import declares_native, looks_native
from wheelgate._src.project.settings import Settings, suggestion
from wheelgate._src.project.targets import Target

AUTO = "auto"
NAMES = (AUTO, *BUILDERS)
USUAL, *_STAND_INS = (name for name in BUILDERS if name != PURE)


@dataclass(frozen=True)
class Choice:
    """`fallbacks` are the builders to try next if this one fails. Only a rehearsal has any."""

    builder: str
    targets: tuple[Target, ...]
    notes: tuple[str, ...] = ()
    fallbacks: tuple[str, ...] = ()


def choose(
    wanted: str, settings: Settings, targets: Sequence[Target], *, real: bool
) -> list[Choice]:
    """What a build will most likely do. Where purity is in doubt, nothing is refused yet."""
    check_name(wanted)
    pure = Choice(PURE, tuple(targets))
    if wanted == PURE or not looks_native(settings.project):
        return [pure]
    if declares_native(settings.project):
        return choose_native(wanted, settings, targets, real=real)
    doubt = "Unless the wheel turns out to be pure Python"
    try:
        choices = choose_native(wanted, settings, targets, real=real)
    except (InputError, ToolError) as error:
        return [replace(pure, notes=(f"{doubt}, the build will stop: {error}",))]
    return [replace(each, notes=tuple(f"{doubt}: {it}" for it in each.notes)) for each in choices]


def choose_native(
    wanted: str, settings: Settings, targets: Sequence[Target], *, real: bool
) -> list[Choice]:
    allowed = [wanted] if wanted != AUTO else [USUAL] if real else [USUAL, *_STAND_INS]
    refusals = {
        it: {name: BUILDERS[name].refusal(settings, it) for name in allowed} for it in targets
    }
    able = {each: [name for name in allowed if not refusals[each][name]] for each in targets}
    if beyond := {each: refusals[each] for each in targets if not able[each]}:
        who = "No builder can" if len(allowed) > 1 else f"The {allowed[0]} builder cannot"
        reasons = (f"{name}: {why}" for each in beyond.values() for name, why in each.items())
        raise InputError(
            f"{who} build {', '.join(map(str, beyond))} on this machine "
            f"({'; '.join(dict.fromkeys(reasons))}). Narrow --targets, or release through the "
            "workflow that `wheelgate init` writes."
        )
    choices = []
    for names in dict.fromkeys(map(tuple, able.values())):
        group = tuple(each for each in targets if tuple(able[each]) == names)
        choices.append(_choose_among(names, settings, group, real))
    return choices


def stands_in(builder: str, wanted: str) -> bool:
    return wanted == AUTO and builder in _STAND_INS


def check_name(wanted: str) -> None:
    if wanted not in NAMES:
        raise InputError(f"There is no builder {wanted!r}. {suggestion(wanted, NAMES)}")


def omission_notes(builder: str, settings: Settings, targets: Sequence[Target]) -> list[str]:
    omitted = " and ".join(BUILDERS[builder].omissions(settings, targets))
    return [f"The {builder} builder does not run cibuildwheel's {omitted}."] if omitted else []


def advice(settings: Settings, targets: Sequence[Target], real: bool) -> str:
    """What to do when the usual builder cannot run."""
    others = [
        name
        for name in _STAND_INS
        if not any(BUILDERS[name].refusal(settings, each) for each in targets)
    ]
    if not others:
        return "Mend that, or narrow --targets."
    why = "A real release takes no other builder unless it is named. " if real else ""
    return f"{why}Mend that, or pass --builder {' or '.join(others)}."


def _choose_among(
    names: Sequence[str], settings: Settings, targets: tuple[Target, ...], real: bool
) -> Choice:
    obstacles = {name: BUILDERS[name].obstacle(settings, targets) for name in names}
    # A stand-in's obstacle is only a doubt, so it is tried if nothing else is left.
    usable = [name for name in names if not obstacles[name]]
    usable = usable or [name for name in names if name != USUAL][:1]
    if not usable:
        why = f"{USUAL} cannot run, as {obstacles[USUAL]}"
        raise ToolError(f"{why}. {advice(settings, targets, real)}")
    chosen, *fallbacks = usable
    passed_over = [
        f"{name} cannot run, as {obstacles[name]}" for name in names[: names.index(chosen)]
    ]
    notes = [f"{'; '.join(passed_over)}: using the {chosen} builder."] if passed_over else []
    notes += omission_notes(chosen, settings, targets)
    return Choice(chosen, targets, tuple(notes), tuple(fallbacks))
