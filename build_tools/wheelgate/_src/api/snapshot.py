"""The snapshot file: a sorted line for each public name, or for each overload of it."""

import re
from dataclasses import replace
from pathlib import Path

from wheelgate._src.api.signatures import is_signature
from wheelgate._src.api.surface import Entries, Entry, Kind
from wheelgate._src.base.errors import InputError

FORMAT = 1

_HEADER = f"# wheelgate API snapshot, format {FORMAT}. `wheelgate api accept` updates it.\n"
_FORMAT_LINE = re.compile(r"# wheelgate API snapshot, format (\d{1,9})\b")
_LINE = re.compile(
    r"(?P<path>[^\s:]+): (?P<deprecated>deprecated )?(?P<is_async>async )?"
    rf"(?P<kind>{'|'.join(sorted(Kind, key=len, reverse=True))})(?P<rest>\(.*)?"
)
_CALLABLE = {Kind.FUNCTION, Kind.METHOD, Kind.CLASS_METHOD, Kind.STATIC_METHOD}
_RESTORE = "Restore it from version control, or write it anew with `wheelgate api accept`."


def format_snapshot(entries: Entries) -> str:
    lines = (line for path in sorted(entries) for line in format_entry(path, entries[path]))
    return _HEADER + "".join(f"{line}\n" for line in lines)


def format_entry(path: str, entry: Entry) -> list[str]:
    words = "deprecated " * entry.deprecated + "async " * entry.is_async + entry.kind
    bases = f"({', '.join(entry.bases)})" if entry.bases else ""
    return [f"{path}: {words}{rest}" for rest in entry.signatures or [bases]]


def check_format(path: Path, text: str) -> None:
    if not (header := _FORMAT_LINE.search(text)):
        raise InputError(
            f"{path} is not an API snapshot in UTF-8. Delete it, or name another file as "
            "`snapshot` in [tool.wheelgate.api]."
        )
    if int(header[1]) > FORMAT:
        raise InputError(f"{path} has format {header[1]}, which needs a newer wheelgate.")


def read_snapshot(path: Path) -> Entries:
    if not path.is_file():
        raise InputError(f"There is no API snapshot at {path}. `wheelgate api accept` writes it.")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    check_format(path, text)
    entries: dict[str, Entry] = {}
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        if not line or line.startswith("#"):
            continue
        if not (match := _LINE.fullmatch(line)) or not (entry := _entry(match)):
            raise InputError(f"{path}, line {number}, is damaged: {line[:60]!r}. {_RESTORE}")
        earlier = entries.get(match["path"])
        if earlier and earlier.kind is entry.kind and earlier != entry:
            entry = replace(earlier, signatures=earlier.signatures + entry.signatures)
        entries[match["path"]] = entry
    return entries


def _entry(match: re.Match[str]) -> Entry | None:
    kind, rest = Kind(match["kind"]), match["rest"] or ""
    entry = Entry(kind, is_async=bool(match["is_async"]), deprecated=bool(match["deprecated"]))
    if kind in _CALLABLE:
        return replace(entry, signatures=(rest,)) if is_signature(rest) else None
    if kind is Kind.CLASS and rest.endswith(")"):
        return replace(entry, bases=tuple(re.findall(r"[\w.]+", rest)))
    return None if rest else entry
