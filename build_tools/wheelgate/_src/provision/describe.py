"""Run by an interpreter under test, to say what it is. Standard library only, Python 3.8 on."""

import json
import os
import platform
import sys
import sysconfig


def main() -> None:
    has_glibc = "CS_GNU_LIBC_VERSION" in getattr(os, "confstr_names", {})
    try:
        glibc = os.confstr("CS_GNU_LIBC_VERSION") if has_glibc else None
    except OSError:  # musl knows the name, but not the value
        glibc = None
    facts = {
        "executable": sys.executable,
        "implementation": sys.implementation.name,
        "version": sys.version_info[:3],
        "free_threaded": bool(sysconfig.get_config_var("Py_GIL_DISABLED")),
        "platform": sysconfig.get_platform(),
        "machine": platform.machine(),
        "is_32_bit": sys.maxsize < 2**32,
        "glibc": glibc,
        "macos": platform.mac_ver()[0],
    }
    print(json.dumps(facts))


if __name__ == "__main__":
    main()
