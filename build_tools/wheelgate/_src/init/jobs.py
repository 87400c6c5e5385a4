"""The workflow's jobs, one for each platform among the targets."""

from collections.abc import Sequence
from dataclasses import dataclass

from wheelgate._src.base.errors import SettingsError
from wheelgate._src.base.report import Report
from wheelgate._src.project.targets import Target, parse_target

TOOL_PYTHON = "3.13"
OLDEST_TOOL_PYTHON = (3, 11)

# Only platforms whose wheels a runner can also run, with the Pythons that it installs by default.
RUNNERS = {
    "manylinux_x86_64": "ubuntu-24.04",
    "musllinux_x86_64": "ubuntu-24.04",
    "manylinux_aarch64": "ubuntu-24.04-arm",
    "musllinux_aarch64": "ubuntu-24.04-arm",
    "macosx_arm64": "macos-15",
    "macosx_universal2": "macos-15",
    "macosx_x86_64": "macos-15-intel",
    "win_amd64": "windows-2025",
    "win_arm64": "windows-11-arm",
}


@dataclass(frozen=True)
class WorkflowJob:
    """One entry of the workflow's matrix."""

    platform: str
    runner: str
    targets: str
    pythons: str  # for setup-python: one a line, and last the one that runs wheelgate
    alpine: str  # the versions of the Alpine images in which a musl wheel runs


@dataclass(frozen=True, kw_only=True)
class JobsReport(Report):
    jobs: tuple[WorkflowJob, ...]


def list_jobs(identifiers: Sequence[str]) -> JobsReport:
    if not identifiers:
        raise SettingsError("The jobs follow `targets` in [tool.wheelgate]. Run `wheelgate init`.")
    by_platform: dict[str, list[Target]] = {}
    for identifier in identifiers:
        by_platform.setdefault(identifier.partition("-")[2], []).append(parse_target(identifier))
    if unknown := [each for each in by_platform if each not in RUNNERS]:
        raise SettingsError(
            f"No GitHub runner is known that builds and runs {', '.join(unknown)}. Take it out "
            "of `targets`, or write the workflow's matrix out by hand."
        )
    jobs = tuple(_job(platform, targets) for platform, targets in by_platform.items())
    notes = tuple(f"{job.runner}: {job.targets}" for job in jobs)
    return JobsReport(stage="build", jobs=jobs, notes=notes)


def runs_in_alpine(target: Target) -> bool:
    """wheelgate has to run on the image's own Python."""
    plain = target.implementation == "cp" and not target.free_threaded
    return plain and target.python >= OLDEST_TOOL_PYTHON


def _job(platform: str, targets: Sequence[Target]) -> WorkflowJob:
    musl = platform.startswith("musl")
    in_alpine = [_python(each) for each in targets if musl and runs_in_alpine(each)]
    on_runner = [_python(each) for each in targets if not musl and each.implementation == "cp"]
    pythons = [*(each for each in on_runner if each != TOOL_PYTHON), TOOL_PYTHON]
    names = " ".join(map(str, targets))
    return WorkflowJob(platform, RUNNERS[platform], names, "\n".join(pythons), " ".join(in_alpine))


def _python(target: Target) -> str:
    return f"3.{target.python[1]}{'t' * target.free_threaded}"
