"""The release workflow's text."""

import json
import re
from collections.abc import Mapping
from importlib.resources import files
from string import Template

from wheelgate._src.base.errors import InputError
from wheelgate._src.init.jobs import TOOL_PYTHON

_ACTIONS = {
    "checkout": "actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1",
    "python": "actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0",
    "upload": "actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1",
    "download": "actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1",
    "pypi": "pypa/gh-action-pypi-publish@dc37677b2e1c63e2034f94d8a5b11f265b73ba33 # v1.14.2",
}
_STAGES = ("api", "build", "collect", "check", "smoke", "publish")
# A line of the template that ends in such a mark belongs to one variant of the workflow.
_VARIANT = re.compile(r"  #(native|pure|pip|scripts)$")
_STEP_MARGIN = "\n      "


class _Template(Template):
    delimiter = "@"  # the workflow has its own uses for $


def render_workflow(
    *,
    name: str,
    author: str,
    project: str,
    tag_prefix: str,
    pure: bool,
    requirement: str = "",
    scripts: Mapping[str, str] | None = None,
) -> str:
    """Steps run wheelgate, installed as `requirement`, or else a project's own `scripts`."""
    if not re.fullmatch(r"[\w./-]*", tag_prefix, re.ASCII):
        raise InputError("For a workflow, tag-prefix may hold only letters, digits and . / - _")
    variants = {None, "pure" if pure else "native", "scripts" if scripts else "pip"}
    template = files(__package__).joinpath("release.yml.in").read_text(encoding="utf-8")
    lines = [
        _VARIANT.sub("", line)
        for line in template.splitlines()
        if ((mark := _VARIANT.search(line)) and mark[1]) in variants
    ]
    return _Template("\n".join([*lines, ""])).substitute(
        _ACTIONS | dict(scripts or {stage: f"wheelgate {stage}" for stage in _STAGES}),
        name=_quoted(name),
        author=author,
        project=_quoted(project),
        prefix=tag_prefix,
        requirement=_quoted(requirement),
        set_up=_set_up(f'"{TOOL_PYTHON}"', install=not scripts),
        set_up_for_platform=_set_up("${{ matrix.pythons }}", install=not scripts),
    )


def _set_up(pythons: str, install: bool) -> str:
    steps = [
        f"- uses: {_ACTIONS['checkout']}",
        "  with:",
        "    fetch-depth: 0 # for projects that take their version from git",
        "    persist-credentials: false",
        f"- uses: {_ACTIONS['python']}",
        "  with:",
        f"    python-version: {pythons}",
    ]
    return _STEP_MARGIN.join(steps + ['- run: pip install "$WHEELGATE"'] * install)


def _quoted(text: str) -> str:
    if "${{" in text:
        raise InputError(f"GitHub would read {text!r} as an expression. Leave out the ${{{{.")
    return json.dumps(text, ensure_ascii=False)
