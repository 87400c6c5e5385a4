"""The jobs of GitHub's workflow, one for each platform among the targets."""

from collections.abc import Sequence
from dataclasses import dataclass

from wheelgate._src.base.errors import SettingsError
from wheelgate._src.base.report import Report
from wheelgate._src.project.targets import Target, parse_target

TOOL_PYTHON = "3.13"
_OLDEST_TOOL_PYTHON = (3, 11)
_OLDEST_ON_ARM_WINDOWS = (3, 11)  # of what setup-python offers

_LINUX, _ARM_LINUX, _MAC = "ubuntu-24.04", "ubuntu-24.04-arm", "macos-15"
# The platforms whose CPythons `smoke` runs there.
_NATIVE = {
    "manylinux_x86_64": _LINUX,
    "musllinux_x86_64": _LINUX,
    "manylinux_aarch64": _ARM_LINUX,
    "musllinux_aarch64": _ARM_LINUX,
    "macosx_arm64": _MAC,
    "macosx_universal2": _MAC,
    "macosx_x86_64": "macos-15-intel",
    "win32": "windows-2025",
    "win_amd64": "windows-2025",
    "win_arm64": "windows-11-arm",
}
_EMULATED = ("armv7l", "ppc64le", "riscv64", "s390x")


@dataclass(frozen=True, kw_only=True)
class WorkflowJob:
    """One entry of the workflow's matrix."""

    platform: str
    runner: str
    targets: str
    pythons: str  # for setup-python: one a line, and last the one that runs wheelgate
    architecture: str  # for setup-python, unless it is the runner's
    emulated: bool
    smokes: bool  # on the runner itself
    alpine: str  # the versions of the Alpine images in which a musl wheel runs


@dataclass(frozen=True, kw_only=True)
class JobsReport(Report):
    """`not_run` has the targets that no job runs `smoke` on."""

    jobs: tuple[WorkflowJob, ...]
    not_run: tuple[str, ...]


def list_jobs(identifiers: Sequence[str]) -> JobsReport:
    if not identifiers:
        raise SettingsError("The jobs follow `targets` in [tool.wheelgate]. Run `wheelgate init`.")
    targets = [parse_target(each) for each in identifiers]
    by_platform: dict[str, list[Target]] = {}
    for target in targets:
        by_platform.setdefault(target.platform_name, []).append(target)
    jobs = tuple(map(_job, by_platform.values()))
    return JobsReport(
        stage="build",
        jobs=jobs,
        not_run=tuple(str(each) for each in targets if not is_smoked(each)),
        notes=tuple(f"{job.runner}: {job.targets}" for job in jobs),
    )


def is_smoked(target: Target) -> bool:
    if target.implementation != "cp" or target.platform_name not in _NATIVE:
        return False
    if target.platform.family == "musllinux":  # wheelgate has to run on the Alpine image's Python
        return not target.free_threaded and target.python >= _OLDEST_TOOL_PYTHON
    return target.platform_name != "win_arm64" or target.python >= _OLDEST_ON_ARM_WINDOWS


def python_name(target: Target) -> str:
    return f"3.{target.python[1]}{'t' * target.free_threaded}"


def _job(targets: Sequence[Target]) -> WorkflowJob:
    name, platform = targets[0].platform_name, targets[0].platform
    smoked = [python_name(each) for each in targets if is_smoked(each)]
    in_alpine, on_runner = (smoked, []) if platform.family == "musllinux" else ([], smoked)
    other = _ARM_LINUX if platform.architecture == "armv7l" else _LINUX
    return WorkflowJob(
        platform=name,
        runner=_NATIVE.get(name, _MAC if platform.family == "ios" else other),
        targets=" ".join(map(str, targets)),
        pythons="\n".join([*(each for each in on_runner if each != TOOL_PYTHON), TOOL_PYTHON]),
        architecture="x86" if name == "win32" else "",
        emulated=platform.architecture in _EMULATED,
        smokes=bool(on_runner),
        alpine=" ".join(in_alpine),
    )
