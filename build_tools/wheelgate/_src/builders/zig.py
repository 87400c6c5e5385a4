"""The zig builder: from Linux, wheels for Linux, macOS and Windows, on x86-64 and Arm."""

import os
import platform
import sys
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from wheelgate._src.base.cache import cache_folder, filling, locked
from wheelgate._src.base.errors import ToolError
from wheelgate._src.base.progress import progress
from wheelgate._src.base.wording import dotted
from wheelgate._src.builders import local
from wheelgate._src.builders.backend import install
from wheelgate._src.builders.cross.build_files import cmake_toolchain, meson_cross_file
from wheelgate._src.builders.cross.compilers import write_compilers
from wheelgate._src.builders.cross.destination import CPUS, SYSTEMS, Destination
from wheelgate._src.builders.cross.libraries import Libraries, provide_libraries
from wheelgate._src.builders.cross.objects import prune
from wheelgate._src.builders.cross.python import (
    NeedsTwin,
    OnItsOwnBranch,
    TargetPython,
    import_libraries,
    lender_of_headers,
    provide_headers,
)
from wheelgate._src.builders.cross.rust import NO_ROUTE, provide_rust
from wheelgate._src.builders.cross.universal import fuse
from wheelgate._src.builders.failure import BuildFailure
from wheelgate._src.builders.job import Built, Job
from wheelgate._src.builders.toolchain import Toolchain
from wheelgate._src.project.cibuildwheel import cibw_options
from wheelgate._src.project.folder import builds_with
from wheelgate._src.project.selection import running_target
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.targets import Target
from wheelgate._src.provision.conda import conda_subdir
from wheelgate._src.provision.provide import provide_target_python

VERSION = "0.17.1"
_NEWEST_GLIBC = (2, 28)
_RUST_BACKENDS = ("maturin", "setuptools-rust")
# What a project sets for Visual Studio or Xcode, and the values that do here.
_OVERRULED = {
    "ARCHFLAGS": "",
    "CMAKE_GENERATOR": "Ninja",
    "CMAKE_GENERATOR_PLATFORM": "",
    "CMAKE_GENERATOR_TOOLSET": "",
}


def refusal(settings: Settings, target: Target) -> str | None:
    if sys.platform != "linux" or platform.machine() not in CPUS:
        return "it runs only on Linux, on x86-64 or aarch64"
    return refusal_on_linux(settings, target)


def refusal_on_linux(settings: Settings, target: Target) -> str | None:
    family = target.platform.family
    if target.implementation != "cp":
        return "it builds only for CPython"
    if family not in SYSTEMS or not target.platform.architectures <= CPUS.keys():
        return "it builds only for Linux, macOS and Windows, on x86-64 and 64-bit Arm"
    if family in NO_ROUTE and builds_with(settings.project, _RUST_BACKENDS):
        return NO_ROUTE[family]
    if settings.libraries and not all(conda_subdir(each.platform) for each in target.halves):
        return f"conda-forge has no `libraries` for {family}"
    return None


def obstacle(settings: Settings, targets: Sequence[Target]) -> str | None:
    if "before-all" in omissions(settings, targets):
        return "it sees no system library, and the project has a before-all but no `libraries`"
    return None


def omissions(settings: Settings, targets: Sequence[Target]) -> list[str]:
    foreign = [each for each in targets if not each.platform.is_linux]
    repairs = any(each.repair_command for each in cibw_options(settings.project, foreign).values())
    omitted = [] if settings.libraries else local.omissions(settings, targets)
    return omitted + ["repair-wheel-command for macOS and Windows"] * repairs


def gather(settings: Settings, targets: Sequence[Target]) -> None:
    halves = [half for each in targets for half in each.halves]
    needy = [each for each in halves if settings.libraries or not each.platform.is_linux]
    for target, options in cibw_options(settings.project, needy).items():
        destination = Destination.of(target, os.environ)
        if not destination.platform.is_linux:
            provide_target_python(lender_of_headers(target), runnable=False)
        # Only a build evaluates these, as they may hold commands.
        names_a_macos = any("MACOSX_DEPLOYMENT_TARGET" in each for each in options.environment)
        if settings.libraries and not names_a_macos:
            try:
                provide_libraries(settings.libraries, destination)
            except BuildFailure as failure:
                raise ToolError(f"The zig builder cannot build {target}: {failure}") from failure


def build(sdist: Path, targets: Sequence[Target], job: Job) -> list[Built]:
    built = local.build_each(targets, lambda target: _build(sdist, target, job))
    prune(_objects(job))
    return built


def find_zig(constraints: Path | None = None) -> Path:
    """Install zig on first use. It stays in one place, where its own cache stays valid."""
    home = cache_folder() / f"zig-{VERSION}"
    with locked(home):
        if not home.is_dir():
            progress(f"installing zig {VERSION} into {home}")
            with filling(home) as folder:
                where = ["--python", sys.executable, "--target", str(folder)]
                install([f"ziglang=={VERSION}"], where, folder.parent, constraints, None)
    return home / "ziglang" / "zig"


def zig_for_this_machine(folder: Path, constraints: Path | None = None) -> dict[str, str]:
    """The variables that make zig the compiler of an ordinary build, on a machine with none."""
    destination = Destination.of(running_target(), {})
    selected = write_compilers(find_zig(constraints), destination, folder, os.environ)
    return {**selected, "CMAKE_TOOLCHAIN_FILE": str(cmake_toolchain(folder, None, None))}


def _build(sdist: Path, target: Target, job: Job, tells_the_project: bool = True) -> Built:
    if len(target.halves) > 1:
        return _build_universal(sdist, target, job)
    twin = job.scratch / f"twin-{target.identifier.partition('-')[0]}"
    try:
        make_toolchain = _Recipe(job, twin, tells_the_project).toolchain
        return local.build_wheel("zig", make_toolchain, sdist, target, job)
    except NeedsTwin:
        own = target.on(running_target().platform)
        job.note(f"The build imports its own extension, so {own} is built to stand in for it.")
        with zipfile.ZipFile(_build(sdist, own, job).path) as archive:
            archive.extractall(twin)
        return _build(sdist, target, job, tells_the_project)
    except OnItsOwnBranch as failure:
        # That branch may call for Visual Studio. `smoke` runs the result, as it could not on macOS.
        if job.real or target.platform.family != "win":
            raise
        try:
            built = _build(sdist, target, job, tells_the_project=False)
        except BuildFailure:
            raise failure from None
        job.note(
            f"{target} does not build on the project's Windows branch, and was built on its Linux "
            f"branch, which a real release would not do. The first failure is in {failure.log}."
        )
        return replace(built, stands_in=True)


def _build_universal(sdist: Path, target: Target, job: Job) -> Built:
    arm, intel = (_build(sdist, each, job) for each in target.halves)
    packages = dict.fromkeys([*intel.packages, *arm.packages])
    wheel = fuse(intel.path, arm.path, job.new_folder())
    return replace(intel, path=wheel, packages=tuple(packages), reused=intel.reused and arm.reused)


def _objects(job: Job) -> Path:
    return (cache_folder() if job.reuse else job.scratch) / "objects"


@dataclass(frozen=True)
class _Recipe:
    """One try at a wheel."""

    job: Job
    twin: Path
    tells_the_project: bool

    def toolchain(
        self, target: Target, source: Path, folder: Path, variables: Mapping[str, str]
    ) -> Toolchain:
        job, destination = self.job, Destination.of(target, variables)
        zig = find_zig(job.constraints)
        python = None if destination.is_native else self._python(destination, zig)
        libraries = provide_libraries(job.libraries, destination) if job.libraries else None
        given = _surroundings(destination, libraries, variables)
        rust = None
        if builds_with(source, _RUST_BACKENDS):
            rust = provide_rust(destination, source, folder, variables, job)
            given |= rust.variables
        reads = folder / "reads.txt" if job.reuse else None
        given |= write_compilers(
            zig,
            destination,
            folder,
            {**variables, **given},
            python=python,
            libraries=libraries,
            objects=_objects(job),
            reads=reads,
        )
        root = libraries.root if libraries else None
        given["CMAKE_TOOLCHAIN_FILE"] = str(cmake_toolchain(folder, python, root))
        settings = {}
        if python and builds_with(source, ["meson-python"]):
            settings["setup-args"] = [f"--cross-file={meson_cross_file(folder, python)}"]
        return Toolchain(
            given,
            {"zig": VERSION},
            config_settings=settings,
            parts=[each for each in (libraries, rust, python) if each],
            library_folder=libraries.run_time_folder if libraries else None,
            system_libraries=["libc.so"] * (target.platform.family == "musllinux"),  # zig's name
            newest_glibc=_NEWEST_GLIBC,
            reads=reads,
            variant=[self.tells_the_project, *job.libraries],
            slow_start="zig compiles its own libraries once for each target",
        )

    def _python(self, destination: Destination, zig: Path) -> TargetPython:
        prefix = provide_headers(destination, self.job)
        is_windows = destination.system == "Windows"
        libraries = import_libraries(destination, prefix, zig) if prefix and is_windows else []
        return TargetPython(destination, prefix, libraries, self.twin, self.tells_the_project)


def _surroundings(
    destination: Destination, libraries: Libraries | None, given: Mapping[str, str]
) -> dict[str, str]:
    variables: dict[str, str] = {}
    if libraries or not destination.is_native:  # this machine's packages must not be found
        folders = [libraries.root / each for each in ("lib", "share")] if libraries else []
        found = os.pathsep.join(str(each / "pkgconfig") for each in folders)
        variables |= {"PKG_CONFIG_LIBDIR": found or os.devnull, "PKG_CONFIG_ALLOW_CROSS": "1"}
    if not destination.platform.is_linux:
        variables |= {name: value for name, value in _OVERRULED.items() if name in given}
    if destination.system == "Darwin":
        variables["MACOSX_DEPLOYMENT_TARGET"] = dotted(destination.platform.version)
    return variables
