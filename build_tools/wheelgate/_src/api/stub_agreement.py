"""Whether a wheel's stubs tell the truth about its extensions."""

import re
from collections.abc import Iterator

from wheelgate._src.api import rules
from wheelgate._src.api.scopes import Scopes
from wheelgate._src.api.signatures import UNSTATED, signature_breaks
from wheelgate._src.api.subject import Subject
from wheelgate._src.api.surface import Entries, Entry, Kind, Surface, stubs_instead
from wheelgate._src.base.report import Finding, Severity

_CONDITION = re.compile(rb"^[ \t]+if .*\bsys\.", re.MULTILINE)
_TYPE_ONLY = re.compile(
    r"^\s*class (\w+)\([^)]*\b(?:Protocol|TypedDict)\b|type_check_only\s+(?:class|def) (\w+)",
    re.MULTILINE,
)


def stub_faults(shipped: Subject, imported: Subject) -> Iterator[Finding]:
    """Only functions and classes are judged: a stub's values may be aliases for type checkers."""
    scopes = Scopes(stubs_instead(shipped.sources) or shipped.sources)
    stated, real = Surface(scopes).entries, imported.surface.entries
    seen = set()
    for path in sorted({*stated, *real}, key=lambda path: (path.count("."), path)):
        owner, _, name = path.rpartition(".")
        entry = stated.get(path) or real[path]
        is_judged = entry.kind is Kind.CLASS or entry.signatures
        if owner not in stated or owner not in real or not is_judged or entry.origin in seen:
            continue
        if name.startswith("__") and (name != "__init__" or path not in stated):
            continue
        severity = None
        if path not in real:
            is_missing = _surely_lacks(real[owner], name, real, imported)
            cause = "a stub has it, but the extension does not" * (
                is_missing and _is_promised(entry, scopes)
            )
        elif not _is_native(real[path], imported):
            continue
        elif path not in stated:
            is_left_out = _is_left_out(stated[owner], entry, name, stated, scopes)
            cause = "the extension has it, but no stub does" if is_left_out else ""
            severity = Severity.NOTE
        else:
            cause = _refused_calls(entry, real[path])
        if cause:
            seen.add(entry.origin)
            yield rules.STUB.finding(cause, shipped.name, path, severity=severity)


def _home(entry: Entry, scopes: Scopes) -> str:
    """The module that defines it."""
    name = entry.origin
    while name and name not in scopes.sources.modules:
        name = name.rpartition(".")[0]
    return name


def _is_native(entry: Entry, imported: Subject) -> bool:
    home = _home(entry, imported.scopes)
    return bool(home) and imported.sources.modules[home].is_imported


def _surely_lacks(owner: Entry, name: str, real: Entries, imported: Subject) -> bool:
    """Whether the import showed all that this class or module has, and no such name."""
    if owner.kind is Kind.CLASS:
        return _is_native(owner, imported) and all(base in real for base in owner.bases)
    scope = imported.scopes.of(owner.origin)
    homes = {owner.origin, *(each.origin.rpartition(".")[0] for each in scope.names.values())}
    modules = imported.sources.modules
    has_native_names = any(modules[home].is_imported for home in homes & modules.keys())
    return has_native_names and not scope.may_have_more and name not in scope.names


def _is_left_out(owner: Entry, entry: Entry, name: str, stated: Entries, scopes: Scopes) -> bool:
    """By the stub of its owner, or else by that of its extension."""
    homes = (scopes.sources.modules.get(_home(each, scopes)) for each in (owner, entry))
    module = next((each for each in homes if each and each.stub), None)
    if not module or isinstance(module.syntax, str):
        return False
    if owner.kind is Kind.CLASS:
        return all(base in stated for base in owner.bases)
    return name not in scopes.of(module.name).names


def _is_promised(entry: Entry, scopes: Scopes) -> bool:
    """Whether a stub says that it exists at run time, on every system."""
    home = _home(entry, scopes)
    if not home or scopes.sources.modules[home].source is not None:
        return False
    stub = scopes.sources.modules[home].stub or b""
    name, _, member = entry.origin.removeprefix(f"{home}.").partition(".")
    type_only = {"".join(each) for each in _TYPE_ONLY.findall(stub.decode(errors="replace"))}
    binding = scopes.of(home).names.get(name)
    is_certain = binding is not None and binding.certain
    return is_certain and name not in type_only and not (member and _CONDITION.search(stub))


def _refused_calls(stated: Entry, real: Entry) -> str:
    """A stub's overloads each take a part of the calls, so only a lone signature is judged."""
    if len(stated.signatures) != 1 or len(real.signatures) != 1 or UNSTATED in real.signatures:
        return ""
    # Before Python 3.8, a stub marked a positional-only parameter as `__name`.
    by_position = stated.signatures[0].startswith("(__")
    reasons = signature_breaks(stated.signatures[0], real.signatures[0], by_position=by_position)
    refusals = [each for each in reasons if not each.startswith("the default of")]
    if not refusals:
        return ""
    return f"the extension takes {real.signatures[0]}; against its stub, {'; '.join(refusals)}"
