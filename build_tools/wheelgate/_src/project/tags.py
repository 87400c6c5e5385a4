"""Which of a repository's git tags name this project's versions."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from wheelgate._src.project.git import all_tags, pushed_tag, repository_root
from wheelgate._src.project.settings import Settings

_USUAL_PREFIX = "v"
_VERSION_START = re.compile(r"(?<!\d)(?<!\d[._])\d")
_PLAIN_WORDS = re.compile(r"(?:releases?|rel|version|ver|tags?|stable|v|r)*")


@dataclass(frozen=True)
class TagScheme:
    """The prefixes that stand before the project's versions, that of the newest tag first."""

    prefixes: tuple[str, ...]

    def version_of(self, tag: str) -> Version | None:
        versions = (_version(tag.removeprefix(it)) for it in self.prefixes if tag.startswith(it))
        return next(filter(None, versions), None)

    def tag_of(self, version: Version) -> str:
        return f"{self.prefixes[0]}{version}"


def tag_scheme(settings: Settings, name: str | None) -> TagScheme:
    """`tag-prefix`, or else what the repository's tags show."""
    if settings.tag_prefix is not None:
        return TagScheme((settings.tag_prefix,))
    is_at_top = repository_root(settings.project) in (None, settings.project.resolve())
    tags = all_tags(settings.project) or [*filter(None, [pushed_tag()])]  # a job with no checkout
    return infer_scheme(tags, name or settings.project.name, is_at_top)


def infer_scheme(tags: Sequence[str], name: str, is_at_top: bool) -> TagScheme:
    """`tags` have the newest first. In a repository of several projects, most are another's."""
    counts = Counter(prefix for tag in tags if (prefix := _prefix(tag)) is not None)
    named = [each for each in counts if _names(each, name)]
    plain = [each for each in counts if _PLAIN_WORDS.fullmatch(_letters(each))]
    own = [*named, *plain] if is_at_top or not named else named
    if not own and is_at_top:  # such as an abbreviation of its name
        own = [prefix for prefix, _ in counts.most_common(1)]
    if not own or own[0] in plain:
        own.append(_USUAL_PREFIX)
    return TagScheme(tuple(dict.fromkeys([*(each for each in counts if each in own), *own])))


def _prefix(tag: str) -> str | None:
    """A lone number, as in build-42, or a date with dashes is no version."""
    for start in _VERSION_START.finditer(tag):
        version = _version(tag[start.start() :])
        if version and len(version.release) > 1:
            return tag[: start.start()]
    return None


def _names(prefix: str, name: str) -> bool:
    before, found, after = _letters(prefix).partition(_letters(name) or "?")
    return bool(found and _PLAIN_WORDS.fullmatch(before + after))


def _letters(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", text.lower())


def _version(text: str) -> Version | None:
    with suppress(InvalidVersion):
        return Version(re.sub(r"(?<=\d)_(?=\d)", ".", text)) if text[:1].isdigit() else None
    return None
