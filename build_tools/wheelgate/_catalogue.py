"""Every rule by stage: the one source of `wheelgate rules`, docs/rules.md and `ignore`."""

from importlib import import_module

from wheelgate._report import Rule

# Each of these modules holds its stage's rules as constants, and imports nothing slow.
_MODULES: dict[str, str] = {
    "build": "wheelgate._rules.build",
    "collect": "wheelgate._rules.collect",
    "check: archives": "wheelgate._rules.archive",
    "check: metadata and the index": "wheelgate._rules.metadata",
    "check: contents": "wheelgate._rules.contents",
    "check: binaries": "wheelgate._rules.binaries",
    "check: the release": "wheelgate._rules.release",
    "smoke": "wheelgate._rules.smoke",
    "publish": "wheelgate._rules.publish",
    "api": "wheelgate._api.rules",
}


def all_rules() -> dict[str, list[Rule]]:
    """The rules of each stage, in the order of their definition."""
    return {
        stage: [each for each in vars(import_module(module)).values() if isinstance(each, Rule)]
        for stage, module in _MODULES.items()
    }
