"""Run beside cibuildwheel, to list what it can build and what a project's settings select.

Its own listing depends on the machine that asks, and does not tell `auto` from a named CPU.
"""

import json
import os
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from cibuildwheel.architecture import Architecture
from cibuildwheel.errors import FatalError
from cibuildwheel.options import CommandLineArguments, ListFormat, Options
from cibuildwheel.platforms import ALL_PLATFORM_MODULES, get_build_identifiers
from cibuildwheel.selector import BuildSelector, EnableGroup

_DESKTOP = ("linux", "macos", "windows")
_EVERYTHING = BuildSelector(build_config="*", skip_config="", enable=EnableGroup.all_groups())
_WIDE = ["x86_64", "aarch64", "arm64", "AMD64"]
# What these words stand for on the usual runners, taken together.
_AUTOMATIC = {"auto": [*_WIDE, "x86"], "auto32": ["i686", "x86"], "auto64": _WIDE, "native": _WIDE}


def words(options: Options, setting: str) -> list[str]:
    return re.findall(r"[^\s,]+", options.reader.get(setting, option_format=ListFormat(sep=" ")))


def platforms(system: Any, architectures: set[Architecture]) -> set[str]:
    cpython = replace(_EVERYTHING, build_config="cp*")
    identifiers = get_build_identifiers(ALL_PLATFORM_MODULES[system], cpython, architectures)
    return {each.partition("-")[2] for each in identifiers}


def answer(source: str, system: Any) -> dict[str, list[str]]:
    arguments = replace(CommandLineArguments.defaults(), package_dir=Path(source))
    options = Options(system, arguments, os.environ)
    # `enable` may name a group that is gone.
    enabled = {*words(Options(system, arguments, {}), "enable"), *os.environ["ENABLED"].split()}
    groups = frozenset(each for each in _EVERYTHING.enable if {each.value, "all"} & enabled)
    selects = replace(options.globals.build_selector, enable=groups)
    known = [each.identifier for each in ALL_PLATFORM_MODULES[system].all_python_configurations()]

    named, automatic = set[str](), set[str]()
    for word in words(options, "archs") if system in _DESKTOP else []:
        if word in _AUTOMATIC:
            automatic |= platforms(system, set(map(Architecture, _AUTOMATIC[word])))
        else:
            named |= platforms(system, Architecture.parse_config(word, system))
    named |= {it for each in known if (it := each.partition("-")[2]) in selects.build_config}
    return {
        "buildable": [each for each in known if _EVERYTHING(each)],
        "selected": [each for each in known if selects(each)],
        "named": sorted(named),
        "automatic": sorted(automatic),
    }


def main() -> None:
    file = Path(sys.argv[1])
    source = json.loads(file.read_bytes())
    reply: dict[str, object]
    try:
        answers = [answer(source, each) for each in ALL_PLATFORM_MODULES]
        reply = {key: [it for each in answers for it in each[key]] for key in answers[0]}
    except (FatalError, ValueError, OSError) as error:
        reply = {"error": str(error)}
    file.write_text(json.dumps(reply), encoding="utf-8")


if __name__ == "__main__":
    main()
