"""Install tapeflow, LiteRT and OpenVINO in .cache/, and race them on models that TensorFlow saves.

    python benchmarks/run_model_race.py [--wheel FILE] [--write-docs]

It races at 1 and 2 threads, which takes about 4 minutes once the models are made. The exit status
is 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from run_race import PYTHON, ROOT, install, run

RACE = ROOT / "benchmarks" / "model_race"
MADE = ROOT / ".cache" / "race-models"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("--wheel", type=Path, metavar="FILE", help="race this, in place of a build of the checkout")
    add("--rounds", type=int, default=3, metavar="N", help="raise it on a busy machine")
    add("--write-docs", action="store_true", help="rewrite docs/performance.md's tables and chart")
    options = parser.parse_args()
    if sys.platform != "linux":
        parser.error("the model race runs on Linux only")
    if options.wheel and not options.wheel.is_file():
        parser.error(f"there is no file {options.wheel}")

    os.environ.pop("PYTHONPATH", None)  # It could hide the tapeflow that is installed here.
    install(options.wheel, RACE / "peers.txt")
    run(PYTHON, RACE / "make.py", MADE)
    race = [PYTHON, RACE / "race.py", MADE, "--rounds", str(options.rounds)]
    return subprocess.call([*race, "--write-docs"] if options.write_docs else race)


if __name__ == "__main__":
    sys.exit(main())
