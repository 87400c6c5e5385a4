"""Names that show in a public namespace by accident, and names that should show but do not."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from wheelgate._src.api import rules
from wheelgate._src.api.scopes import Binding, Bound, Scopes
from wheelgate._src.api.sources import Module
from wheelgate._src.base.report import Finding, Rule, Severity
from wheelgate._src.project.settings import Settings

MODULE = "imported modules"
FEATURE = "__future__ features"
IMPORTED = "imported helpers"
UNLISTED = "helpers not in __all__"
LOOP = "loop variables"
PLUMBING = "type variables and loggers"
IMPLEMENTATION = "implementation modules"

_ALWAYS_THERE = {"__doc__", "__file__", "__name__", "__package__", "__path__"}


@dataclass(frozen=True)
class Faults:
    """What is wrong with one namespace. `leaks` gives each name's kind."""

    module: Module
    leaks: Mapping[str, str]
    missing: Sequence[str]


def find_faults(module: Module, scopes: Scopes) -> Faults:
    """Only what is sure without running the module; smoke finds the rest."""
    scope, modules = scopes.of(module.name), scopes.sources.modules
    leaks = {
        name: kind
        for name, binding in scope.names.items()
        if binding.certain and not scope.may_show_fewer
        if (kind := leak_kind(name, binding, module, scopes, scope.exports))
    }
    missing = [
        name
        for name in dict.fromkeys(scope.exports or ())
        if not scope.may_have_more and name not in scope.names
        if f"{module.name}.{name}" not in modules and name not in _ALWAYS_THERE
    ]
    return Faults(module, leaks, missing)


def leak_kind(
    name: str, binding: Binding, module: Module, scopes: Scopes, exports: Sequence[str] | None
) -> str:
    """What kind of leak a name that shows in a module is, or "" if it belongs there."""
    path, sources = f"{module.name}.{name}", scopes.sources
    if name.startswith("_") or name in (exports or ()) or path in sources.modules:
        return ""
    if binding.origin.startswith("__future__."):
        return FEATURE
    if binding.how is Bound.STAR_IMPORT:
        return _star_leak_kind(name, binding, scopes, exports)
    # A computed __all__ may list any name but that of a plain `import`.
    computed = exports is None and "__all__" in scopes.of(module.name).names
    if binding.reexported or (computed and binding.how is not Bound.MODULE_IMPORT):
        return ""
    is_own = sources.owns(binding.origin)
    if binding.how is Bound.MODULE_IMPORT or (is_own and binding.origin in sources.modules):
        offered = is_own and module.is_package and "." in binding.origin and exports is None
        return "" if offered else MODULE
    if binding.how is Bound.FROM_IMPORT:
        # Without __all__, importing from its own modules is how a package offers a name.
        return "" if is_own and exports is None else IMPORTED
    if binding.how is Bound.LOOP:
        return LOOP
    if binding.how is Bound.PLUMBING:
        return PLUMBING
    return "" if exports is None else UNLISTED


def _star_leak_kind(
    name: str, binding: Binding, scopes: Scopes, exports: Sequence[str] | None
) -> str:
    """A star import hands on the other module's leaks, if that has no __all__."""
    home = binding.origin.rpartition(".")[0]
    other = scopes.of(home)
    kind = ""
    if other.exports is None and name in other.names:
        kind = leak_kind(name, other.names[name], scopes.sources.modules[home], scopes, None)
    return kind or ("" if exports is None else IMPORTED)


def as_findings(
    faults: Faults, file: str, severity: Severity, settings: Settings
) -> Iterator[Finding]:
    """One finding a rule for the whole namespace, less the names that `ignore` covers."""
    namespace = faults.module.name

    def is_wanted(rule: Rule, name: str) -> bool:
        return not settings.ignores(rule.finding("", file, f"{namespace}.{name}"))

    names_by_kind = defaultdict(list)
    for name, kind in sorted(faults.leaks.items()):
        if is_wanted(rules.LEAK, name):
            names_by_kind[kind].append(name)
    if names_by_kind:
        parts = (f"{kind}: {', '.join(names)}" for kind, names in sorted(names_by_kind.items()))
        message = f"{namespace} shows {'; '.join(parts)}"
        yield rules.LEAK.finding(message, file, namespace, severity=severity)
    if missing := [name for name in faults.missing if is_wanted(rules.MISSING, name)]:
        message = f"{namespace}.__all__ lists what does not exist: {', '.join(missing)}"
        yield rules.MISSING.finding(message, file, namespace, severity=severity)
