"""`[tool.wheelgate]`, validated once into typed values."""

import difflib
import re
import shlex
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from wheelgate._src.base.catalogue import all_rules
from wheelgate._src.base.errors import InputError, SettingsError
from wheelgate._src.base.quoting import keeping_backslashes
from wheelgate._src.base.report import Finding
from wheelgate._src.project.targets import expand_targets

_OPERATORS = "&|;<>\n"
_SHELL_WORDS = ("cd", "export", "set", "source")
_LIBRARY = re.compile(r"[a-z\d][\w.+-]*([\s<>=!~][\w\s<>=!~.,*|+]*)?", re.ASCII)
_SIZE = re.compile(r"(?P<number>\d+(?:\.\d+)?)\s*(?:(?P<prefix>[kmg])(?P<binary>i?))?b?")


@dataclass(frozen=True)
class IndexProfile:
    """What the index takes beyond PyPI's rules. The default is PyPI itself."""

    local_versions: bool = False
    direct_urls: bool = False
    platform_tags: tuple[str, ...] = ()  # shell patterns
    metadata_versions: tuple[str, ...] = ()
    classifiers: tuple[str, ...] = ()  # shell patterns
    max_project_size: int = 10 * 2**30


@dataclass(frozen=True, kw_only=True)
class Settings:
    """A project's settings. Every one is optional."""

    project: Path = Path()
    targets: tuple[str, ...] = ()
    max_size: int = 100 * 2**20
    smoke_command: tuple[str, ...] = ()
    smoke_requires: tuple[str, ...] = ()
    smoke_timeout: float = 120
    ignore: tuple[str, ...] = ()  # "rule" or "rule:pattern"
    tag_prefix: str | None = None  # None: as the repository's tags show
    build_constraints: str | None = None  # a path from the project's folder
    libraries: tuple[str, ...] = ()  # conda-forge's packages, each perhaps with a version
    index: IndexProfile = IndexProfile()
    api: Mapping[str, Any] = field(default_factory=dict)  # parsed by the api stage

    def ignores(self, finding: Finding) -> bool:
        """Whether `ignore` names the finding's rule, for all files or for its file or member."""
        for entry in self.ignore:
            rule, _, pattern = (part.strip() for part in entry.partition(":"))
            places = filter(None, (finding.file, finding.member))
            if rule == finding.rule and (
                not pattern or any(fnmatchcase(place, pattern) for place in places)
            ):
                return True
        return False


def load_settings(project: Path | str = ".") -> Settings:
    """Read the settings in a folder's pyproject.toml. With no such file, the defaults."""
    folder = Path(project).absolute()
    if not folder.is_dir():
        raise InputError(f"{project} is not a folder. Name the one that holds pyproject.toml.")
    tools = read_pyproject(folder).get("tool", {})
    tools = tools if isinstance(tools, dict) else {}
    try:
        for name in tools.keys() - {"wheelgate"}:
            if difflib.get_close_matches(name.lower(), ["wheelgate"], cutoff=0.85):
                raise SettingsError(f"[tool.{name}] would not be read. Write [tool.wheelgate].")
        table = tools.get("wheelgate", {})
        parsers = _PARSERS | {"targets": partial(_as_targets, folder=folder)}
        return Settings(project=folder, **parse_table(table, "tool.wheelgate", parsers))
    except SettingsError as error:
        raise SettingsError(f"{folder / 'pyproject.toml'}: {error}") from None


def read_pyproject(folder: Path) -> dict[str, Any]:
    """A folder's whole pyproject.toml, or nothing if it has none."""
    path = folder / "pyproject.toml"
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (tomllib.TOMLDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML in UTF-8: {error}") from error


def tool_table(folder: Path, name: str) -> dict[str, Any] | None:
    """A tool's table in a folder's pyproject.toml, if it has one."""
    tools = read_pyproject(folder).get("tool")
    table = tools.get(name) if isinstance(tools, dict) else None
    return table if isinstance(table, dict) else None


def declared(folder: Path, key: str) -> str | None:
    """A text in [project], such as the version, unless it is dynamic."""
    table = read_pyproject(folder).get("project")
    value = table.get(key) if isinstance(table, dict) else None
    return value if isinstance(value, str) else None


def parse_table(
    table: object, name: str, parsers: Mapping[str, Callable[[Any], object]]
) -> dict[str, Any]:
    """Keyword arguments from a TOML table. A parser raises ValueError for a bad value."""
    if not isinstance(table, dict):
        raise SettingsError(f"{name} must be a table, written [{name}]")
    values = {}
    for key, value in table.items():
        if key not in parsers:
            raise SettingsError(f"[{name}] has no setting {key!r}. {suggestion(key, parsers)}")
        try:
            values[key.replace("-", "_")] = parsers[key](value)
        except ValueError as error:
            cause = str(error).partition("\n")[0]
            raise SettingsError(f"{key} in [{name}]: {cause}") from error
    return values


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, or else all of them."""
    choices = sorted(known)
    if nearest := difflib.get_close_matches(word.lower(), choices, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(choices)}."


def library_name(entry: str) -> str:
    """Of an entry of `libraries`, which may go on with a version."""
    return re.split(r"[\s<>=!~]", entry)[0]


def as_text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"expected a string, not {value!r}")
    return value


def as_texts(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        raise ValueError(f'expected a list of strings such as ["a", "b"], not {value!r}')
    return tuple(value)


def as_flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise ValueError(f"expected true or false, not {value!r}")
    return value


def _as_size(value: object) -> int:
    if match := _SIZE.fullmatch(str(value).strip().lower()):
        power = " kmg".index(match["prefix"] or " ")
        if size := int(float(match["number"]) * (1024 if match["binary"] else 1000) ** power):
            return size
    raise ValueError(f'expected a positive number of bytes or a size like "3 MB", not {value!r}')


def _as_seconds(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 10**6:
        raise ValueError(f"expected a positive number of seconds under a million, not {value!r}")
    return value


def _as_command(value: object) -> tuple[str, ...]:
    """Words, with "&&" between commands. No shell runs them, so {project} needs no quoting."""
    words: list[str] = [*as_texts(value)] if isinstance(value, list) else []
    if not isinstance(value, list):
        text = keeping_backslashes(as_text(value).replace("\\\n", " "))
        lexer = shlex.shlex(text, posix=True, punctuation_chars=_OPERATORS)
        lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
        words = ["&&" if word and word.strip("\n") in ("", "&&") else word for word in lexer]
    for before, word in pairwise(["&&", *words]):
        is_operator = word and word != "&&" and not word.strip(_OPERATORS)
        if (is_operator and isinstance(value, str)) or (before == "&&" and word in _SHELL_WORDS):
            raise ValueError(
                f"no shell runs it, so {word.strip()} does not work; use && or a script"
            )
    return tuple(words)


def _as_targets(value: object, folder: Path) -> tuple[str, ...]:
    return expand_targets(as_texts(value), declared(folder, "requires-python") or "")


def _as_requirements(value: object) -> tuple[str, ...]:
    return tuple(str(Requirement(each)) for each in as_texts(value))


def _as_libraries(value: object) -> tuple[str, ...]:
    entries = tuple(each.strip().lower() for each in as_texts(value))
    for entry in entries:
        if not _LIBRARY.fullmatch(entry):
            raise ValueError(f'expected a package such as "yaml" or "zlib 1.3.*", not {entry!r}')
    return entries


def _as_ignore(value: object) -> tuple[str, ...]:
    entries = as_texts(value)
    known = {rule.name for rules in all_rules().values() for rule in rules}
    for entry in entries:
        if (name := entry.partition(":")[0].strip()) not in known:
            raise ValueError(f"there is no rule {name!r}. {suggestion(name, known)}")
    return entries


def _as_index(value: object) -> IndexProfile:
    parsers: dict[str, Callable[[Any], object]] = {
        "local-versions": as_flag,
        "direct-urls": as_flag,
        "platform-tags": as_texts,
        "metadata-versions": as_texts,
        "classifiers": as_texts,
        "max-project-size": _as_size,
    }
    return IndexProfile(**parse_table(value, "tool.wheelgate.index", parsers))


def _as_table(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"expected a table, not {value!r}")
    return value


_PARSERS: dict[str, Callable[[Any], object]] = {
    "max-size": _as_size,
    "smoke-command": _as_command,
    "smoke-requires": _as_requirements,
    "smoke-timeout": _as_seconds,
    "ignore": _as_ignore,
    "tag-prefix": as_text,
    "build-constraints": as_text,
    "libraries": _as_libraries,
    "index": _as_index,
    "api": _as_table,
}
