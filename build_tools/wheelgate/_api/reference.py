"""The API reference, as one Markdown page."""

import re
from collections import defaultdict
from collections.abc import Iterator

from wheelgate._api.plan import Plan
from wheelgate._api.render import SIGNATURE
from wheelgate._api.surface import Entries, Entry, Kind

_MODULES = (Kind.MODULE, Kind.EXTENSION)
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
        entry, name = self._entries[path], path.rpartition(".")[2]
        constructor = self._entries.get(f"{path}.__init__") or self._entries.get(f"{path}.__new__")
        signatures = entry.signatures or (constructor.signatures if constructor else ())
        yield f"{level} `{path}`"
        if signatures:
            calls = (s.removesuffix(" -> None") if constructor else s for s in signatures)
            yield _fenced("\n".join(f"{'async ' * entry.is_async}{name}{call}" for call in calls))
        special = [p for p in self._members.get(path, ()) if p.endswith("__")]
        if summary := _summary(entry, [each.rpartition(".")[2] for each in special]):
            yield summary
        yield from _prose(entry.doc)
        yield from _prose(constructor.doc if constructor else "")
        for member in self._members.get(path, ()):
            if member not in special and not self._is_inherited(member, entry):
                yield from self._object(member, "####")

    def _is_inherited(self, member: str, owner: Entry) -> bool:
        name, origin = member.rpartition(".")[2], self._entries[member].origin
        inherited = (self._entries.get(f"{base}.{name}") for base in owner.bases)
        return any(each and each.origin == origin for each in inherited)


def _summary(entry: Entry, special_methods: list[str]) -> str:
    sentences = ["Deprecated."] if entry.deprecated else []
    if entry.kind not in (Kind.FUNCTION, Kind.METHOD, Kind.OBJECT):
        bases = ", ".join(f"`{base}`" for base in entry.bases)
        sentences.append(f"{entry.kind.capitalize()}{f', derived from {bases}' if bases else ''}.")
    if names := [f"`{name}`" for name in special_methods if name not in ("__init__", "__new__")]:
        sentences.append(f"Supports {', '.join(names)}.")
    return " ".join(sentences)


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
