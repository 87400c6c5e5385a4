"""Every rule by stage: the one source of `check`, `wheelgate rules`, docs/rules.md and `ignore`."""

from collections.abc import Iterator
from importlib import import_module

from wheelgate._src.base.report import Rule

# Settings with `ignore` load these modules, so they defer whatever is slow to import.
_MODULES = {
    "build": "build.rules",
    "collect": "collect.rules",
    "check: reading an archive": "archives.rules",
    "check: an archive's layout": "check.rules.archive",
    "check: metadata and the index": "check.rules.metadata",
    "check: unwanted contents": "check.rules.contents",
    "check: missing contents": "check.rules.modules",
    "check: the wheels against their source": "check.rules.sources",
    "check: binaries": "check.rules.binaries",
    "check: libraries": "check.rules.libraries",
    "check: extensions": "check.rules.extensions",
    "check: the release": "check.rules.release",
    "check: agreement between files": "check.rules.agreement",
    "check: the previous release": "check.rules.history",
    "smoke": "smoke.rules",
    "publish": "publish.rules",
    "api": "api.rules",
}


def all_rules() -> dict[str, list[Rule]]:
    """The rules under each heading, in the order of their definition."""
    return {heading: _rules_in(module) for heading, module in _MODULES.items()}


def rules_of(stage: str) -> Iterator[Rule]:
    for heading, module in _MODULES.items():
        if heading.partition(":")[0] == stage:
            yield from _rules_in(module)


def _rules_in(module: str) -> list[Rule]:
    names = vars(import_module(f"wheelgate._src.{module}"))
    return [each for each in names.values() if isinstance(each, Rule)]
