import shutil
import subprocess
import sys
from pathlib import Path

import pytest

NATIVE = Path(__file__).parents[3] / "runtime" / "native"


@pytest.fixture(scope="session")
def compile_native():
    """Runs a C++ compiler in the folder of the native sources."""
    compiler = ["c++"] if shutil.which("c++") else [sys.executable, "-m", "ziglang", "c++"]

    def run(*arguments):
        flags = ["-std=c++20", "-O0", "-fno-sanitize=all", "-I."]
        subprocess.run([*compiler, *flags, *arguments], check=True, cwd=NATIVE)

    return run
