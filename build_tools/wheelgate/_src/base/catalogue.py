"""Every rule by stage: the one source of `wheelgate rules`, docs/rules.md and `ignore`."""

from importlib import import_module

from wheelgate._src.base.report import Rule

# Each of these modules holds its stage's rules as constants, and imports nothing slow.
_MODULES: dict[str, str] = {
    "build": "wheelgate._src.build.rules",
    "collect": "wheelgate._src.collect.rules",
    "check: archives": "wheelgate._src.archives.rules",
    "check: metadata and the index": "wheelgate._src.check.rules.metadata",
    "check: contents": "wheelgate._src.check.rules.contents",
    "check: binaries": "wheelgate._src.check.rules.binaries",
    "check: the release": "wheelgate._src.check.rules.release",
    "smoke": "wheelgate._src.smoke.rules",
    "publish": "wheelgate._src.publish.rules",
    "api": "wheelgate._src.api.rules",
}


def all_rules() -> dict[str, list[Rule]]:
    """The rules of each stage, in the order of their definition."""
    return {
        stage: [each for each in vars(import_module(module)).values() if isinstance(each, Rule)]
        for stage, module in _MODULES.items()
    }
