"""The API reference, as one Markdown page."""

import re
from collections import defaultdict
from collections.abc import Iterator

from wheelgate._src.api.plan import Plan
from wheelgate._src.api.sources import SIGNATURE
from wheelgate._src.api.surface import Entries, Entry, Kind

_MODULES = (Kind.MODULE, Kind.EXTENSION)
_LINE_LENGTH = 88
_CODE_SPAN_OR_MARKUP = re.compile(r"(`+).+?\1|[<`]|^#|^[-=]+$", re.MULTILINE | re.DOTALL)


def render_reference(entries: Entries, plan: Plan) -> str:
    """A section for each namespace. An object is described once, under its first name."""
    members = defaultdict(list)
    for path in sorted(entries, key=str.lower):
        members[path.rpartition(".")[0]].append(path)
    page = _Page(entries, members, _first_names(entries, plan))
    modules = [path for path in sorted(entries) if entries[path].kind in _MODULES]
    unsupported = {n.name: n.unsupported for p in plan.packages for n in p.by_name.values()}

    blocks = [f"<!-- {SIGNATURE}. Do not edit. -->", "# API reference"]
    blocks.append("\n".join(f"- {_link(module)}" for module in modules))
    for module in modules:
        blocks += [f"## `{module}`", *_prose(entries[module].doc), *page.namespace(module)]
        if unsupported.get(module):
            blocks += [f"### Not in `{module}`", _unsupported_list(unsupported[module])]
    return "\n\n".join(blocks) + "\n"


def _first_names(entries: Entries, plan: Plan) -> dict[str, str]:
    """For each name of a marked object, the name under which it is described."""
    return {
        f"{namespace.name}.{name}": first
        for package in plan.packages
        for namespace in package.by_name.values()
        for name, export in (namespace.exports | namespace.deprecated).items()
        if (first := package.first_name(export)) in entries
    }


class _Page:
    def __init__(
        self, entries: Entries, members: dict[str, list[str]], first_names: dict[str, str]
    ) -> None:
        self._entries = entries
        self._members = members
        self._first_names = first_names

    def namespace(self, module: str) -> Iterator[str]:
        paths = [p for p in self._members[module] if self._entries[p].kind not in _MODULES]
        aliases = [path for path in paths if self._first_names.get(path, path) != path]
        if aliases:
            yield "\n".join(["| Name | Same as |", "|---|---|", *map(self._alias_row, aliases)])
        for path in paths:
            if path not in aliases:
                yield from self._object(path, "###")

    def _alias_row(self, path: str) -> str:
        remark = " (deprecated)" * self._entries[path].deprecated
        return f"| `{path}`{remark} | {_link(self._first_names[path])} |"

    def _object(self, path: str, level: str) -> Iterator[str]:
        entry = self._entries[path]
        constructor = self._entries.get(f"{path}.__init__") or self._entries.get(f"{path}.__new__")
        own = [each for each in self._members.get(path, ()) if not self._is_inherited(each, entry)]
        special = [each for each in own if each.endswith("__")]
        plain = [each for each in own if each not in special and _is_plain(self._entries[each])]

        yield f"{level} `{path}`"
        calls = entry.signatures
        if constructor:
            calls = tuple(each.removesuffix(" -> None") for each in constructor.signatures)
        if calls:
            name = "async " * entry.is_async + _last(path)
            yield _fenced("\n".join(_wrapped(name + call) for call in calls))
        if summary := _summary(entry, plain, special):
            yield summary
        yield from _prose(entry.doc)
        yield from _prose(constructor.doc if constructor else "")
        for member in own:
            if member not in special + plain:
                yield from self._object(member, "####")

    def _is_inherited(self, member: str, owner: Entry) -> bool:
        name, origin = _last(member), self._entries[member].origin
        inherited = (self._entries.get(f"{base}.{name}") for base in owner.bases)
        return any(each and each.origin == origin for each in inherited)


def _is_plain(entry: Entry) -> bool:
    """An attribute with nothing to say of it needs no section."""
    return not (entry.doc or entry.signatures or entry.kind is Kind.CLASS)


def _summary(entry: Entry, attributes: list[str], special_methods: list[str]) -> str:
    operators = (path for path in special_methods if _last(path) not in ("__init__", "__new__"))
    lists = {
        "Derives from": entry.bases,
        "Attributes:": map(_last, attributes),
        "Supports": map(_last, operators),
    }
    sentences = ["Deprecated."] if entry.deprecated else []
    if entry.kind not in (Kind.FUNCTION, Kind.METHOD, Kind.OBJECT):
        sentences.append(f"{entry.kind.capitalize()}.")
    for opening, names in lists.items():
        if listing := ", ".join(f"`{name}`" for name in names):
            sentences.append(f"{opening} {listing}.")
    return " ".join(sentences)


def _wrapped(call: str) -> str:
    """Broken only before a parameter that has a type or a default, or is starred."""
    first, *rest = re.split(r"(?<=,) (?=\*|\w+[:=])", call)
    lines = [first]
    for part in rest:
        if len(lines[-1]) + len(part) < _LINE_LENGTH:
            lines[-1] += f" {part}"
        else:
            lines.append(f"    {part}")
    return "\n".join(lines)


def _last(path: str) -> str:
    return path.rpartition(".")[2]


def _unsupported_list(reasons_by_name: dict[str, str]) -> str:
    names_by_reason = defaultdict(list)
    for name, reason in sorted(reasons_by_name.items()):
        names_by_reason[" ".join(reason.split())].append(f"`{name}`")
    return "\n".join(f"- {', '.join(n)}: {_escaped(r)}" for r, n in names_by_reason.items())


def _prose(doc: str) -> Iterator[str]:
    """A docstring's paragraphs. Examples and indented lists keep their layout."""
    for paragraph in filter(str.strip, re.split(r"\n\s*\n", doc)):
        if re.search(r"^(\s|>>>|```|~~~)", paragraph, re.MULTILINE):
            yield _fenced(paragraph)
        else:
            yield _escaped(paragraph)


def _escaped(text: str) -> str:
    """Code spans stay; nothing else can open a tag or a heading."""
    return _CODE_SPAN_OR_MARKUP.sub(lambda match: "\\" * (not match[1]) + match[0], text)


def _fenced(code: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}text\n{code}\n{fence}"


def _link(path: str) -> str:
    return f"[`{path}`](#{path.replace('.', '').lower()})"
