"""`python -m tapeflow.as_tensorflow`, which runs a program as `python` itself would."""

import argparse
import runpy
import sys
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m tapeflow.as_tensorflow",
        description="Run a program in which `import tensorflow` gives tapeflow.",
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="PROGRAM is a module")
    parser.add_argument("command", nargs=argparse.PARSER, metavar="PROGRAM")
    options = parser.parse_args()
    sys.argv[:] = options.command
    program = sys.argv[0]
    if options.is_module:
        runpy.run_module(program, run_name="__main__", alter_sys=True)
        return
    if not Path(program).exists():
        parser.error(f"there is no file {program}")
    if not sys.flags.safe_path:
        sys.path[0] = str(Path(program).resolve().parent)
    runpy.run_path(program, run_name="__main__")
