"""The cibuildwheel builder."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from wheelgate._src.base.process import find_program, run
from wheelgate._src.base.progress import heartbeat, progress
from wheelgate._src.base.tools import tool_python, tool_scripts, tool_version
from wheelgate._src.builders import pure
from wheelgate._src.builders.failure import BuildFailure, Unavailable
from wheelgate._src.builders.job import UMASK, Built, Job, source_date_epoch
from wheelgate._src.builders.lending import lend, strings_in
from wheelgate._src.builders.repair import visual_cpp_runtime
from wheelgate._src.builders.sdist import unpack
from wheelgate._src.builders.toolchain import path_with
from wheelgate._src.project.cibuildwheel import cibw_options, every_group, system_of
from wheelgate._src.project.folder import read_if_there
from wheelgate._src.project.selection import running_target
from wheelgate._src.project.settings import Settings, tool_table
from wheelgate._src.project.targets import Target

_MAC_PYTHONS = Path("/Library/Frameworks")
_NEEDED_SYSTEM = {"macos": "macos", "ios": "macos", "windows": "windows"}
_ENGINE_CPUS = {"x86_64": "amd64", "aarch64": "arm64", "i686": "386", "armv7l": "arm/v7"}
_PURE_WHEEL_EXIT = 5
_SECONDS = 6 * 3600  # what GitHub gives a job
# The engine prints the ID of the container that it has made.
_CONTAINER = re.compile(r"Starting container image.*?^([0-9a-f]{64})$", re.DOTALL | re.MULTILINE)


def refusal(settings: Settings, target: Target) -> str | None:
    needed = _NEEDED_SYSTEM.get(system_of(target))
    return None if needed in (None, system_of(running_target())) else f"it must run on {needed}"


def obstacle(settings: Settings, targets: Sequence[Target]) -> str | None:
    for target in targets:
        if system_of(target) == "macos" and "CI" not in os.environ:
            # Outside CI, cibuildwheel installs no Python for the whole system.
            framework = "PythonT" if target.free_threaded else "Python"
            release = f"3.{target.python[1]}"
            if not (_MAC_PYTHONS / f"{framework}.framework" / "Versions" / release).is_dir():
                return f"Python {release} is not installed as a framework in {_MAC_PYTHONS}"
    options = cibw_options(settings.project, _in_containers(targets)).values()
    for engine in sorted({each.engine or "docker" for each in options}):
        if not find_program(engine):
            return f"{engine} is not installed"
        if not run([engine, "info"], check=False, timeout=30).ok:
            return f"{engine} has no running engine"
    return None


def omissions(settings: Settings, targets: Sequence[Target]) -> list[str]:
    return []


def gather(settings: Settings, targets: Sequence[Target]) -> None:
    pass


def build(sdist: Path, targets: Sequence[Target], job: Job) -> list[Built]:
    """One call, so that `before-all` runs once. It runs the project's tests too."""
    folder, log = job.new_folder(), job.log(str(targets[0]).partition("-")[2])
    source = unpack(sdist, folder)
    options = cibw_options(source, _in_containers(targets), with_images=True).values()
    images = {each.image: each.engine for each in options}
    tools = {image: _pulled(engine, image, targets[0]) for image, engine in images.items()}
    tools["cibuildwheel"] = tool_version("cibuildwheel")
    settings = [value for name, value in os.environ.items() if name.startswith("CIBW_")]
    settings += strings_in(tool_table(source, "cibuildwheel"))
    places = lend(source, settings, job, folder)

    identifiers = " ".join(map(str, targets))
    command = [*tool_python("cibuildwheel"), "-m", "cibuildwheel", "--archs=all"]
    command += [
        f"--platform={system_of(targets[0])}",
        f"--output-dir={folder}",
        str(places.package),
    ]
    # The targets are the selection, whatever cibuildwheel's own settings select.
    variables = {
        "CIBW_BUILD": identifiers,
        "CIBW_SKIP": "",
        **every_group(),
        "PATH": path_with(tool_scripts("cibuildwheel"), os.environ),
        "SOURCE_DATE_EPOCH": str(source_date_epoch()),
    }
    if system_of(targets[0]) == "windows" and (runtime := visual_cpp_runtime(targets[0])):
        variables["PATH"] = path_with(runtime, variables)  # from which delvewheel bundles
    progress(f"building {identifiers} with cibuildwheel")
    try:
        with heartbeat(lambda: "cibuildwheel is still at work"):
            child = run(
                command,
                cwd=places.project,
                env=variables,
                timeout=_SECONDS,
                log=log,
                check=False,
                umask=UMASK,
            )
    finally:
        if "CIBW_DEBUG_KEEP_CONTAINER" not in os.environ:
            _remove_containers(set(images.values()), log)
    if child.returncode == _PURE_WHEEL_EXIT:
        if wheels := pure.try_pure(sdist, places.package, targets[0], job):
            return wheels
        cause = "cibuildwheel got a wheel with no extension. If that is meant, pass --builder pure."
        raise BuildFailure(cause, log, child.output)
    if not child.ok:
        raise BuildFailure.of("cibuildwheel", child, log)
    return [Built(each, "cibuildwheel", tools) for each in sorted(folder.glob("*.whl"))]


def _in_containers(targets: Sequence[Target]) -> list[Target]:
    return [each for each in targets if system_of(each) == "linux"]


def _pulled(engine: str, image: str, target: Target) -> str:
    """The image's ID."""
    inspect = [engine, "image", "inspect", "--format={{.Id}}", image]
    if not run(inspect, check=False, timeout=60).ok:
        progress(f"pulling {image}")
        cpu = _ENGINE_CPUS.get(target.platform.architecture, target.platform.architecture)
        command = [engine, "pull", f"--platform=linux/{cpu}", image]
        if not (pull := run(command, check=False, timeout=900)).ok:
            raise Unavailable(f"{engine} cannot pull {image} ({pull.tail(1)})")
    return run(inspect, timeout=60, split_stderr=True).output.strip()


def _remove_containers(engines: set[str], log: Path) -> None:
    """When cibuildwheel is stopped, its container would go on building."""
    for container in _CONTAINER.findall(read_if_there(log))[-1:]:
        for engine in engines:
            run([engine, "rm", "--force", "--volumes", container], check=False, timeout=60)
