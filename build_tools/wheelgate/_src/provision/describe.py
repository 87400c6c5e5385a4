"""Run by another interpreter, Python 3.8 or later, to say what it is.

Its argument is the file of wheelgate's own `packaging`, whose neighbours stay out of sys.path.
"""

import importlib.util
import json
import platform
import sys
import sysconfig
from pathlib import Path


def platform_tags() -> "list[str] | None":
    """None where the Python is too old for `packaging`."""
    spec = importlib.util.spec_from_file_location("packaging", sys.argv[1])
    assert spec
    sys.modules["packaging"] = importlib.util.module_from_spec(spec)
    try:
        return list(importlib.import_module("packaging.tags").platform_tags())
    except (SyntaxError, ImportError, TypeError):
        return None
    except OSError:  # it asks musl's loader, which cannot be started under an emulator
        families = ("musllinux_1_2", "musllinux_1_1", "linux")
        return [f"{each}_{platform.machine()}" for each in families]


def main() -> None:
    facts = {
        "executable": sys.executable,
        "implementation": sys.implementation.name,
        "version": sys.version_info[:3],
        "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
        "has_headers": Path(sysconfig.get_path("include"), "Python.h").is_file(),
        "platforms": platform_tags(),
        "platform": sysconfig.get_platform(),
        "cpu": [platform.machine(), sys.maxsize],
    }
    print(json.dumps(facts))


if __name__ == "__main__":
    main()
