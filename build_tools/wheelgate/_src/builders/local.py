"""What the builders without a container share: the backend, a toolchain, then the repair."""

import os
import zipfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from wheelgate._src.base.cache import cache_folder
from wheelgate._src.base.files import file_digest
from wheelgate._src.base.progress import heartbeat, progress
from wheelgate._src.base.wording import dotted, listing
from wheelgate._src.builders.backend import Backend
from wheelgate._src.builders.failure import BuildFailure, first_errors, missing_parts
from wheelgate._src.builders.job import Built, Job, is_pure, wheel_tags
from wheelgate._src.builders.lending import Places, lend
from wheelgate._src.builders.own_steps import repair_as_told, run_step
from wheelgate._src.builders.repack import info_folder, read_members, write_wheel
from wheelgate._src.builders.repair import is_hollow, is_portable, repair, repair_tools
from wheelgate._src.builders.reuse import reuse_or_build, start_watching
from wheelgate._src.builders.sdist import allowed_python, unpack
from wheelgate._src.builders.toolchain import Toolchain, program_version, provisioned
from wheelgate._src.evidence.records import Provisioned
from wheelgate._src.project.cibuildwheel import (
    CibwOptions,
    ConfigSettings,
    cibw_options,
    cibw_variables,
    system_of,
)
from wheelgate._src.project.folder import declared_python
from wheelgate._src.project.selection import running_target
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.targets import Target
from wheelgate._src.provision.provide import provide_interpreter

# From the target, the project's folder, a scratch folder and the build's variables.
MakeToolchain = Callable[[Target, Path, Path, Mapping[str, str]], Toolchain]

_BY_PRODUCTS = (".dll.a", ".exp", ".ilk", ".lib")
_DRIVERS = {"CMakeLists.txt": ["cmake"], "Cargo.toml": ["cargo", "rustc"]}


@dataclass(frozen=True)
class Prepared:
    """A backend that is ready to build a wheel."""

    backend: Backend
    places: Places
    toolchain: Toolchain
    options: CibwOptions
    variables: Mapping[str, str]  # before the toolchain's
    tools: Mapping[str, str]
    interpreter: Sequence[Provisioned]  # its packages, if it was fetched


def omissions(settings: Settings, targets: Sequence[Target]) -> list[str]:
    uses_it = any(each.before_all for each in cibw_options(settings.project, targets).values())
    return ["before-all"] if uses_it else []


def has_steps(source: Path, targets: Sequence[Target]) -> bool:
    """Whether cibuildwheel's settings prepare a build with commands."""
    options = cibw_options(source, targets).values()
    return any(each.before_all or each.before_build for each in options)


def build_each(targets: Sequence[Target], build: Callable[[Target], Built]) -> list[Built]:
    """Passing over those that an abi3 wheel serves."""
    built: list[Built] = []
    for target in targets:
        if not any(target.covered_by(wheel_tags(each.path)) for each in built):
            built.append(build(target))
    return built


def prepare(
    sdist: Path, target: Target, make_toolchain: MakeToolchain, job: Job, *, is_trial: bool = False
) -> Prepared:
    """A trial takes any Python that the project allows, and runs none of the project's steps."""
    folder = job.new_folder()
    source = unpack(sdist, folder)
    options = CibwOptions() if job.plain else cibw_options(source, [target])[target]
    steps = [] if is_trial else [options.before_build, options.repair_command or ""]
    places = lend(source, [*steps, *options.environment], job, folder)
    source = places.package
    variables = dict(os.environ)
    if options.environment:
        variables |= cibw_variables(source, target, "environment")
    if is_trial and options.engine:  # some projects compile only under it
        variables["CIBUILDWHEEL"] = "1"
    if is_trial:
        python = allowed_python(source, job)
    else:
        python = provide_interpreter(target, declared_python(source), headers=True)
    toolchain = make_toolchain(target, source, folder, variables)
    backend = Backend(
        source,
        python=python.executable,
        folder=folder,
        log=job.log("pure" if is_trial else target.identifier),
        constraints=job.constraints,
        variables={**variables, **toolchain.variables},
        config_settings=_merged(options.config_settings, toolchain.config_settings),
    )
    if toolchain.reads:
        start_watching(backend, toolchain.reads)
    if options.before_build and not is_trial:
        run_step("before-build", options.before_build, backend, {"project": places.project}, job)
    backend.install_requirements("wheel")
    tools = {"python": f"Python {dotted(python.version)}", **backend.versions, **toolchain.versions}
    prefix = python.executable.resolve().parent.parent
    is_fetched = prefix.is_relative_to(cache_folder().resolve())
    interpreter = provisioned(prefix, "interpreter") if is_fetched else []
    return Prepared(backend, places, toolchain, options, variables, tools, interpreter)


def build_wheel(
    builder: str, make_toolchain: MakeToolchain, sdist: Path, target: Target, job: Job
) -> Built:
    prepared = prepare(sdist, target, make_toolchain, job)
    backend, toolchain, options = prepared.backend, prepared.toolchain, prepared.options
    tools = {**_drivers(backend), **prepared.tools, **repair_tools(target, toolchain)}

    def build() -> Path:
        progress(f"building {target} ({builder})")
        with heartbeat(lambda: _compiled_so_far(backend.folder, toolchain)), ExitStack() as stack:
            for part in toolchain.parts:
                stack.enter_context(part.building(backend))
            wheel = backend.build("wheel")
            _require_extension(wheel, backend)
        if missing := missing_parts(backend.output):
            job.note(f"{target} was built without {listing(missing)}, and may lack a feature.")
        return _finished(_repaired(wheel, prepared, target, job), toolchain)

    has_unknown_inputs = options.before_build or options.repair_command or prepared.places.lent
    if has_unknown_inputs or not toolchain.reads:
        wheel, reused = build(), False
    else:
        settings = repr(options.config_settings).replace(str(backend.folder), "")
        given = [each.sha256 for part in toolchain.parts for each in part.packages([])]
        inputs = [
            file_digest(sdist),
            str(target),
            builder,
            tools,
            settings,
            toolchain.variant,
            given,
        ]
        wheel, reused = reuse_or_build(backend, prepared.variables, inputs, toolchain.reads, build)
    with zipfile.ZipFile(wheel) as archive:
        used = [each for part in toolchain.parts for each in part.packages(archive.namelist())]
    return Built(wheel, builder, tools, reused, (*prepared.interpreter, *used))


def _merged(own: ConfigSettings, added: ConfigSettings) -> ConfigSettings:
    def as_list(value: str | Sequence[str]) -> list[str]:
        return [value] if isinstance(value, str) else list(value)

    return {**own, **{name: as_list(own.get(name, [])) + as_list(added[name]) for name in added}}


def _repaired(wheel: Path, prepared: Prepared, target: Target, job: Job) -> Path:
    """Another system's `repair-wheel-command` is for its shell and its tools."""
    command, backend = prepared.options.repair_command, prepared.backend
    if command and not is_pure(wheel) and system_of(target) == system_of(running_target()):
        told = repair_as_told(command, wheel, backend, prepared.places.project, job)
        if told and is_portable(told, prepared.toolchain):
            return told
        wheel = told or wheel
    return repair(wheel, target, prepared.toolchain, backend.log)


def _finished(wheel: Path, toolchain: Toolchain) -> Path:
    """With the licences of what it has taken in, and without what the linker left."""
    if not toolchain.parts:
        return wheel
    members = read_members(wheel)
    modules = {each.removesuffix(".pyd") for each in members if each.endswith(".pyd")}
    by_products = {module + suffix for module in modules for suffix in _BY_PRODUCTS}
    kept = {name: members[name] for name in members if name not in by_products}
    for part in toolchain.parts:
        for name, file in part.licences(list(members)):
            kept[f"{info_folder(members)}/licenses/bundled/{name}"] = 0, file.read_bytes()
    return wheel if kept == members else write_wheel(wheel, kept)


def _require_extension(wheel: Path, backend: Backend) -> None:
    """Many backends go on when an extension does not compile."""
    errors = first_errors(backend.output)
    if errors if is_pure(wheel) else is_hollow(wheel):
        cause = f"{wheel.name} holds nothing compiled: it has lost its extension module."
        raise BuildFailure(f"{cause}\n{errors}".strip(), backend.log, backend.output)


def _drivers(backend: Backend) -> dict[str, str]:
    """The versions of those programs on PATH that drive this project's build."""
    used = [names for marker, names in _DRIVERS.items() if any(backend.source.rglob(marker))]
    found = {name: program_version([name], backend.path) for names in used for name in names}
    return {name: found[name] for name in found if found[name]}


def _compiled_so_far(folder: Path, toolchain: Toolchain) -> str:
    # os.walk, as it passes over the folders that a build removes meanwhile.
    count = sum(
        name.endswith((".o", ".obj")) for _, _, names in os.walk(folder / "tmp") for name in names
    )
    detail = f"{count} files compiled" if count > 1 else toolchain.slow_start
    return f"still building; {detail}" if detail else "still building"
