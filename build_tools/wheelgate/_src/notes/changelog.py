"""One version's section of a changelog, in Markdown, reStructuredText or plain text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import VERSION_PATTERN, Version

from wheelgate._src.project.folder import read_if_there

_FILE = re.compile(r"(change_?log|changes|history|news|release[-_]?notes)(\.(md|rst|txt))?", re.I)
_README = re.compile(r"readme(\.(md|rst|txt))?", re.I)
_VERSION = re.compile(rf"(?<![\w.])(?=v?\d+\.\d){VERSION_PATTERN}(?!\w)", re.VERBOSE | re.I)
_HASHES = re.compile(r"(#{1,6})\s+(.*)")
_RULE = re.compile(r"([-=~^*+#'\"])\1{2,}")
_BARE_TITLE = re.compile(r"((version|release)\s+)?v?\d+\.\d.*", re.I)


@dataclass(frozen=True)
class _Heading:
    lines: range
    level: int
    title: str


def find_section(folders: Iterable[Path], project: str, version: Version) -> str | None:
    """Without its own heading. Those inside it become Markdown's."""
    for file in _changelogs(list(folders)):
        lines = [each.rstrip() for each in read_if_there(file).splitlines()]
        for headings in (list(_marked_headings(lines)), list(_bare_headings(lines))):
            if own := [each for each in headings if _version_in(each.title) == version]:
                named = (each for each in own if project in each.title.lower().replace("_", "-"))
                return _section(lines, headings, next(named, own[0]))
    return None


def _changelogs(folders: Sequence[Path]) -> Iterator[Path]:
    for pattern in (_FILE, _README):
        for folder in (it / below for it in folders for below in (".", "docs", "doc")):
            yield from sorted(each for each in folder.glob("*") if pattern.fullmatch(each.name))


def _marked_headings(lines: Sequence[str]) -> Iterator[_Heading]:
    """Underlines rank in the order in which they first appear."""
    ranks: dict[tuple[str, bool], int] = {}
    in_code = False
    for number, line in enumerate(lines):
        above, below = lines[number - 1] if number else "", "".join(lines[number + 1 : number + 2])
        if line.startswith("```"):
            in_code = not in_code
        elif in_code or not line or _RULE.fullmatch(line):
            continue
        elif hashes := _HASHES.fullmatch(line):
            yield _Heading(range(number, number + 1), len(hashes[1]), hashes[2])
        elif _RULE.fullmatch(below) and not line.lstrip().startswith(("- ", "* ")):
            overlined = above == below
            level = ranks.setdefault((below[0], overlined), len(ranks) + 1)
            yield _Heading(range(number - overlined, number + 2), level, line.strip())


def _bare_headings(lines: Sequence[str]) -> Iterator[_Heading]:
    for number, line in enumerate(lines):
        if _BARE_TITLE.fullmatch(line):
            yield _Heading(range(number, number + 1), 1, line)


def _version_in(title: str) -> Version | None:
    found = _VERSION.search(title)
    return Version(found[0]) if found else None


def _section(lines: Sequence[str], headings: Sequence[_Heading], own: _Heading) -> str:
    kept: list[str] = []
    position = own.lines.stop
    for each in headings[headings.index(own) + 1 :]:
        kept += lines[position : each.lines.start]
        if each.level <= own.level:
            break
        kept.append(f"{'#' * (each.level - own.level + 1)} {each.title}")
        position = each.lines.stop
    else:
        kept += lines[position:]
    return "\n".join(kept).strip("\n")
