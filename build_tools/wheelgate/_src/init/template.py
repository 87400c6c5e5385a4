"""Fill in a workflow's template."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from string import Template

from wheelgate._src.base.errors import InputError
from wheelgate._src.project.folder import read_if_there
from wheelgate._src.project.targets import Target

# A line of a template that ends in such a mark belongs to one variant of the workflow.
_VARIANT = re.compile(r"  #([a-z]+)$")


class _Template(Template):
    delimiter = "@"  # a workflow has its own uses for $


@dataclass(frozen=True, kw_only=True)
class Shape:
    """What a workflow has to know of a project and its repository."""

    author: str
    file: str
    root: Path
    project: Path
    tag_prefix: str
    pure: bool
    has_fallback: bool = False  # a pure wheel beside the native ones
    targets: Sequence[Target] = ()
    requirement: str = ""  # for pip

    @property
    def has_submodules(self) -> bool:
        return (self.root / ".gitmodules").is_file()

    @property
    def has_lfs(self) -> bool:
        texts = map(read_if_there, self.root.rglob(".gitattributes"))
        return any(re.search(r"^[^#\n]*\sfilter=lfs", text, re.MULTILINE) for text in texts)


def fill(name: str, shape: Shape, variants: Collection[str], values: Mapping[str, str]) -> str:
    if not re.fullmatch(r"(?!-)[\w./@-]*", shape.tag_prefix, re.ASCII):
        raise InputError("For a workflow, tag-prefix may hold only letters, digits and . / @ - _")
    kept = {None, "pure" if shape.pure else "native", *["fallback"] * shape.has_fallback, *variants}
    lines = [
        _VARIANT.sub("", line)
        for line in files(__package__).joinpath(name).read_text(encoding="utf-8").splitlines()
        if ((mark := _VARIANT.search(line)) and mark[1]) in kept
    ]
    return _Template("\n".join([*lines, ""])).substitute(
        values,
        author=shape.author,
        example=f"{shape.tag_prefix}1.0",
        project=quoted(_as_argument(shape.project.relative_to(shape.root).as_posix())),
        requirement=quoted(shape.requirement),
    )


def quoted(text: str) -> str:
    """For YAML."""
    if "${{" in text:
        raise InputError(f"GitHub would read {text!r} as an expression. Leave out the ${{{{.")
    plain = json.dumps(text, ensure_ascii=False)
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in plain)


def _as_argument(path: str) -> str:
    return f"./{path}" if path.startswith("-") else path
