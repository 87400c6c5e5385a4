"""Run beside cibuildwheel, to resolve a project's settings as it does.

It has no command that prints them, so this script alone reaches into its code.
"""

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from cibuildwheel.errors import FatalError
from cibuildwheel.frontend import prepare_config_settings
from cibuildwheel.options import CommandLineArguments, Options


def answer(question: dict[str, Any], identifier: str, system: Any) -> dict[str, Any]:
    source = Path(question["source"])
    arguments = replace(CommandLineArguments.defaults(), package_dir=source)
    own = Options(system, arguments, os.environ).build_options(identifier)
    if setting := question["evaluate"]:
        variables = getattr(own, setting).as_dictionary(os.environ)
        return {name: value for name, value in variables.items() if os.environ.get(name) != value}

    usual = Options(system, arguments, {}, defaults=True).build_options(identifier)
    family, _, architecture = identifier.partition("-")[2].partition("_")
    images = {"manylinux": own.manylinux_images, "musllinux": own.musllinux_images}.get(family)
    image_key = f"pypy_{architecture}" if identifier.startswith("pp") else architecture
    tests = own.test_command if own.test_selector(identifier) else None
    return {
        "before_all": own.before_all,
        "before_build": own.before_build or "",
        "repair_command": None
        if own.repair_command == usual.repair_command
        else own.repair_command,
        "environment": [repr(each) for each in own.environment.assignments],
        "config_settings": prepare_config_settings(
            own.config_settings, project=source, package=source
        ),
        "engine": own.container_engine.name,
        "image": (images or {}).get(image_key, ""),
        "test_command": tests or "",
        "tests_skipped": bool(own.test_command and not tests),
        "before_test": own.before_test or "",
        "test_requires": own.test_requires,  # with those of test-groups
        "test_extras": own.test_extras,
        "test_sources": own.test_sources,
        "test_environment": [repr(each) for each in own.test_environment.assignments],
    }


def main() -> None:
    file = Path(sys.argv[1])
    question = json.loads(file.read_bytes())
    reply: dict[str, object]
    try:
        reply = {"answers": [answer(question, *each) for each in question["targets"]]}
    except (FatalError, ValueError, OSError, subprocess.CalledProcessError) as error:
        reply = {"error": str(error)}
    file.write_text(json.dumps(reply), encoding="utf-8")


if __name__ == "__main__":
    main()
