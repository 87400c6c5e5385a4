"""Run the runtime's tests on a build with AddressSanitizer and UBSan. Needs Linux and g++.

Arguments go to pytest.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from _bootstrap import PYTHON_TAG, enter

_FOLDER = Path(".cache", f"sanitized-{PYTHON_TAG}")
# These measure memory, run other programs or need other packages, and add no native coverage.
_LEFT_OUT = [
    *("memory_stays_flat", "test_examples", "test_instruction_sets"),
    *("test_durability", "test_filesystem_contract", "test_gfile", "test_onnx", "test_pretrained"),
]


def _library(name: str) -> str:
    return subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()


def main() -> int:
    if sys.platform != "linux" or not shutil.which("g++"):
        print("The sanitized build needs Linux and g++ (apt-get install g++).", file=sys.stderr)
        return 2
    install = [
        *("uv", "pip", "install", "--python", sys.executable, "."),
        *("--no-deps", "--no-build-isolation", "--reinstall-package=tapeflow"),
        f"-Cbuild-dir={_FOLDER}",
        "-Cinstall.strip=false",
        "-Ccmake.define.TAPEFLOW_SANITIZE=ON",
    ]
    if subprocess.call(install, env=os.environ | {"CXX": "g++"}):
        return 1
    sanitizers = {
        # Python itself is built without them, so their runtime must be loaded first, and the C++
        # library with it for exceptions to pass.
        "LD_PRELOAD": f"{_library('libasan.so')} {_library('libstdc++.so')}",
        "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
        "UBSAN_OPTIONS": "print_stacktrace=1",
        "PYTHONMALLOC": "malloc",
    }
    # A report goes straight to the terminal, as the process ends before pytest could show it.
    chosen = f"not ({' or '.join(_LEFT_OUT)})"
    tests = ["pytest", "--capture=sys", "-k", chosen, *(sys.argv[1:] or ["tests/runtime"])]
    return subprocess.call(tests, env=os.environ | sanitizers)


if __name__ == "__main__":
    enter("test")
    sys.exit(main())
