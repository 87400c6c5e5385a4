"""Write ci/locks/ from the dependency groups. Arguments go to uv, for instance --upgrade."""

import subprocess
import sys

from _bootstrap import enter

# In this order: each lock keeps to the versions of those before it.
_SOURCES = {
    "test": ["pyproject.toml", "build_tools/pyproject.toml", "--extra=tools"],
    "release": ["build_tools/pyproject.toml", "--extra=tools"],
    "build": [],
    "devpi": [],
    "installer": [],
}

enter("release")
constraints: list[str] = []
for name, sources in _SOURCES.items():
    lock = f"ci/locks/{name}.txt"
    command = ["uv", "pip", "compile", *sources, f"--group={name}", f"--output-file={lock}"]
    command += ["--universal", "--python-version=3.11", "--generate-hashes", "--no-annotate"]
    command += ["--quiet", "--custom-compile-command=python ci/lock.py"]
    if code := subprocess.call([*command, *constraints, *sys.argv[1:]]):
        sys.exit(code)
    constraints.append(f"--constraints={lock}")
