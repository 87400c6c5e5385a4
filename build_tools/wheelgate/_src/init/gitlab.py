"""The release pipeline for GitLab CI, where zig builds every wheel on Linux x86-64."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from wheelgate._src.builders import zig
from wheelgate._src.init import jobs
from wheelgate._src.init.builds import Builds
from wheelgate._src.init.differences import name_targets
from wheelgate._src.init.published import Published
from wheelgate._src.init.template import Shape, fill, quoted
from wheelgate._src.project.settings import Settings
from wheelgate._src.project.targets import Target

_TOP_FILE = ".gitlab-ci.yml"


def workflow_path(name: str | None) -> Path:
    return Path(name or _TOP_FILE)


def refusal(settings: Settings, target: Target, builds: Builds) -> str | None:
    cause = zig.refusal_on_linux(settings, target)
    return cause and f"zig refuses ({cause})"


def is_smoked(target: Target) -> bool:
    is_native = target.platform.is_linux and target.platform.architecture == "x86_64"
    return is_native and jobs.is_smoked(target)


def render(shape: Shape) -> str:
    built = [] if shape.pure else shape.targets
    in_alpine = [it for it in built if it.platform.family == "musllinux" and is_smoked(it)]
    prefix = re.sub(r"[./]", r"\\\g<0>", shape.tag_prefix)
    values = {
        "tool_python": jobs.TOOL_PYTHON,
        "tag_rule": quoted(f"$CI_COMMIT_TAG =~ /^{prefix}[0-9]/"),
        "platforms": json.dumps(list(dict.fromkeys(each.platform_name for each in built))),
        "alpine": json.dumps([jobs.python_name(each) for each in in_alpine]),
        "not_run": " --allow-not-run" * (shape.has_fallback or not all(map(is_smoked, built))),
    }
    variants = ["musl"] * bool(in_alpine) + ["submodules"] * shape.has_submodules
    return fill("gitlab.yml.in", shape, variants, values)


def shortfalls(
    settings: Settings, targets: Sequence[Target], published: Published | None
) -> Iterator[str]:
    if obstacle := zig.obstacle(settings, targets):
        yield f"zig may not build this project, as {obstacle}."
    if unsmoked := [each for each in targets if not is_smoked(each)]:
        yield f"Run under qemu or wine at best: {name_targets(unsmoked)}."


def set_up_steps(shape: Shape) -> Iterator[str]:
    if shape.file != _TOP_FILE:
        yield f"Add `include: {shape.file}` to {_TOP_FILE}, with the stages build, test and deploy."
    yield "On GitLab, protect the release tags and the environments pypi and testpypi."
    yield f"On PyPI and TestPyPI, add {_TOP_FILE} and that environment as a trusted publisher."
