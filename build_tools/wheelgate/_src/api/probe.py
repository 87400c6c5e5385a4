"""Run by the interpreter that has a wheel installed: prints what its namespaces really show.

That interpreter has no wheelgate, and may be as old as Python 3.8.
"""

from __future__ import annotations
import __future__

import importlib
import json
import sys
import warnings
from pathlib import Path
from types import ModuleType


def describe(module: ModuleType, is_generated: bool) -> dict[str, object]:
    members = vars(module)
    exports = getattr(module, "__all__", None)
    exports = None if exports is None else [str(name) for name in exports]
    # A generated __dir__ shows __all__ whatever else has been put in the module.
    shown = [
        name for name in (members if is_generated else dir(module)) if not name.startswith("_")
    ]
    values = {name: members.get(name) for name in shown}
    return {
        "exports": exports,
        "shown": shown,
        "modules": {n: v.__name__ for n, v in values.items() if isinstance(v, ModuleType)},
        "features": [n for n, v in values.items() if type(v) is type(__future__.annotations)],
        "missing": [name for name in exports or () if is_missing(module, name)],
    }


def is_missing(module: ModuleType, name: str) -> bool:
    try:
        return not hasattr(module, name)
    except Exception:  # noqa: BLE001 - a lazy name that needs an optional dependency
        return False


def main() -> None:
    request, answer = map(Path, sys.argv[1:])
    wanted = json.loads(request.read_text(encoding="utf-8"))
    warnings.simplefilter("ignore")
    for name in wanted["import"]:
        try:
            importlib.import_module(name)
        except (Exception, SystemExit):  # noqa: BLE001 - smoke's own imports judge that
            continue
    loaded = {name: sys.modules.get(name) for name in wanted["describe"]}
    described = {
        n: describe(m, wanted["describe"][n])
        for n, m in loaded.items()
        if isinstance(m, ModuleType)
    }
    answer.write_text(json.dumps(described), encoding="utf-8")


if __name__ == "__main__":
    main()
