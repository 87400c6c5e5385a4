"""The cibuildwheel builder, and whether it can run here."""

import os
from collections.abc import Sequence
from pathlib import Path

from wheelgate._src.base.files import file_digest
from wheelgate._src.base.process import find_program, run
from wheelgate._src.base.progress import heartbeat, progress
from wheelgate._src.base.tools import tool_python, tool_version
from wheelgate._src.builders.job import (
    UMASK,
    BuildFailure,
    Built,
    Job,
    source_date_epoch,
)
from wheelgate._src.builders.reuse import reuse_or_build
from wheelgate._src.builders.toolchain import with_own_scripts
from wheelgate._src.project.cibuildwheel import cibw_options, system_of
from wheelgate._src.project.targets import Target

_MAC_PYTHONS = Path("/Library/Frameworks")
_PURE_WHEEL_EXIT = 5
_SECONDS = 6 * 3600  # what GitHub gives a job


def obstacle(source: Path, targets: Sequence[Target]) -> str | None:
    """Why cibuildwheel cannot build these targets here. Pulls the images that it would need."""
    for target in targets:
        if system_of(target) == "macos" and "CI" not in os.environ:
            # Outside CI, cibuildwheel installs no Python for the whole system.
            framework = "PythonT" if target.free_threaded else "Python"
            release = f"3.{target.python[1]}"
            if not (_MAC_PYTHONS / f"{framework}.framework" / "Versions" / release).is_dir():
                return f"Python {release} is not installed as a framework in {_MAC_PYTHONS}"
    for engine, image in _containers(source, targets):
        if not find_program(engine):
            return f"{engine} is not installed"
        if not run([engine, "info"], check=False, timeout=30).ok:
            return f"{engine} has no running engine"
        if not _image_id(engine, image):
            progress(f"pulling {image}")
            if not (pull := run([engine, "pull", image], check=False, timeout=900)).ok:
                return f"{engine} cannot pull {image} ({pull.tail(1)})"
    return None


def build_wheels(sdist: Path, source: Path, targets: Sequence[Target], job: Job) -> list[Built]:
    """Build for targets of one system, in one call, so that `before-all` runs once."""
    system = system_of(targets[0])
    identifiers = " ".join(map(str, targets))
    # The targets are the selection, whatever cibuildwheel's own settings select.
    variables = {
        "CIBW_BUILD": identifiers,
        "CIBW_SKIP": "",
        "CIBW_ENABLE": "all",
        "SOURCE_DATE_EPOCH": str(source_date_epoch()),
    }
    images = {image: _image_id(engine, image) for engine, image in _containers(source, targets)}
    tools = {"cibuildwheel": tool_version("cibuildwheel"), **images}

    def build() -> list[Path]:
        progress(f"building {identifiers} with cibuildwheel")
        folder, log = job.new_folder(), job.new_log(system)
        command = [
            *tool_python("cibuildwheel"),
            "-m",
            "cibuildwheel",
            "--platform",
            system,
            "--archs",
            "all",
        ]
        with heartbeat(lambda: "cibuildwheel is still at work"):
            child = run(
                [*command, "--output-dir", folder, sdist],
                cwd=folder,
                env={**variables, "PATH": with_own_scripts(os.environ.get("PATH", os.defpath))},
                timeout=_SECONDS,
                log=log,
                check=False,
                umask=UMASK,
            )
        if child.returncode == _PURE_WHEEL_EXIT:
            raise BuildFailure(
                "cibuildwheel got a wheel with no extension module. If the project is pure "
                f"Python, pass --builder pure.\nFull log: {log}"
            )
        if not child.ok:
            raise BuildFailure.of("cibuildwheel", child, log)
        return sorted(folder.glob("*.whl"))

    if images:
        inputs = [file_digest(sdist), variables, tools, _what_enters(source, targets)]
        wheels, reused = reuse_or_build(job, inputs, build)
    else:  # outside a container the toolchain is unknown, so nothing is reused
        wheels, reused = build(), False
    return [Built(each, "cibuildwheel", tools, reused) for each in wheels]


def _what_enters(source: Path, targets: Sequence[Target]) -> object:
    """The settings from outside the sdist: CIBW_ variables and those passed to the container."""
    own = {name: value for name, value in os.environ.items() if name.startswith("CIBW_")}
    return [own, [each.environment for each in cibw_options(source, targets).values()]]


def _containers(source: Path, targets: Sequence[Target]) -> list[tuple[str, str]]:
    settings = cibw_options(
        source, [each for each in targets if system_of(each) == "linux"], with_images=True
    ).values()
    return sorted({(each.engine, each.image) for each in settings})


def _image_id(engine: str, image: str) -> str:
    command = [engine, "image", "inspect", "--format={{.Id}}", image]
    found = run(command, check=False, timeout=60, split_stderr=True)
    return found.output.strip() if found.ok else ""
