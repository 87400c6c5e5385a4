"""Run inside the environment under test. Standard library only, Python 3.8 on.

It takes the steps of one JSON file, and appends a line to another after each. So if the
interpreter dies, the first step without a line is the one that killed it.
"""

from __future__ import annotations

import functools
import importlib
import json
import sys
import traceback
from pathlib import Path
from typing import Any


def take(step: dict[str, Any]) -> dict[str, Any]:
    try:
        module = importlib.import_module(step["module"])
        names = filter(None, step["attribute"].split("."))
        target = functools.reduce(getattr, names, module)
        version = getattr(module, "__version__", None) if step["wants_version"] else None
    except BaseException as error:  # noqa: BLE001 - sys.exit() on import is a failure too
        return failure(error)
    file = getattr(module, "__file__", None)
    return {
        "file": file if isinstance(file, str) else None,
        "version": version if isinstance(version, str) else None,
        "is_callable": callable(target),
    }


def process_state() -> dict[str, bool]:
    smallest = sys.float_info.min
    return {
        "flushes_to_zero": smallest / 4 * 4 != smallest,
        "has_gil": getattr(sys, "_is_gil_enabled", lambda: True)(),
    }


def failure(error: BaseException) -> dict[str, Any]:
    traceback.print_exc()
    return {
        "error": f"{type(error).__name__}: {error}".strip(),
        "is_import_error": isinstance(error, ImportError),
        "is_absent": isinstance(error, ModuleNotFoundError),
        "about": error.name if isinstance(error, ImportError) else None,
    }


def main() -> None:
    steps_file, answers_file = map(Path, sys.argv[1:])
    del sys.argv[1:]
    for step in json.loads(steps_file.read_bytes()):
        answer = json.dumps({**take(step), **process_state()})
        with answers_file.open("a", encoding="utf-8") as answers:
            answers.write(f"{answer}\n")


if __name__ == "__main__":
    main()
