"""Install tapeflow and its peers in .cache/, race them, and check the targets.

    python benchmarks/run_race.py [--wheel FILE] [--write-docs]

It races at 1 and 2 threads, on round sizes and then on nearby ones, which takes about 12 minutes.
The exit status is 1 if a target is missed. For single rows, see race/README.md.
"""

import argparse
import json
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RACE = ROOT / "benchmarks" / "race"
HOME = ROOT / ".cache" / "race-cp{}{}".format(*sys.version_info)
PYTHON = HOME / "bin" / "python"
# Start-up does not depend on the sizes.
SCALED_ROWS = "eager_,kernel_,traced_"


def run(*command: str | Path, may_fail: bool = False) -> None:
    if subprocess.call(command) and not may_fail:
        sys.exit(f"run_race.py: this failed: {' '.join(map(str, command))}")


def install(wheel: Path | None, peers: Path = RACE / "peers.txt") -> None:
    if not PYTHON.exists():
        venv.create(HOME, with_pip=True, symlinks=True)
    pip = (PYTHON, "-m", "pip", "install", "--quiet", "--disable-pip-version-check")
    print(f"Installing the peers and tapeflow in {HOME}", file=sys.stderr)
    run(*pip, "--requirement", peers, "fsspec")
    run(*pip, "--no-deps", "--force-reinstall", wheel or ROOT)


def race(threads: int, scale: int | None, rounds: int) -> object:
    outcome = HOME / "outcome.json"
    outcome.unlink(missing_ok=True)
    options = ["--threads", str(threads), "--rounds", str(rounds), "--json", str(outcome)]
    if scale is not None:
        options += ["--scale", str(scale), "-k", SCALED_ROWS]
    print("\nrace.py", *options[:4], *options[6:], flush=True)
    # A row that fails is in the outcome, and the report names it.
    run(PYTHON, RACE / "race.py", *options, may_fail=True)
    if not outcome.exists():
        sys.exit("run_race.py: the race gave no result")
    return json.loads(outcome.read_text())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("--wheel", type=Path, metavar="FILE", help="race this, in place of a build of the checkout")
    add("--rounds", type=int, default=5, metavar="N", help="raise it on a busy machine")
    add("--scale", type=int, default=7, metavar="SEED", help="chooses the nearby sizes")
    add("--write-docs", action="store_true", help="rewrite docs/performance.md's tables and chart")
    options = parser.parse_args()
    if os.name != "posix":
        parser.error("the race runs on Linux and macOS only")
    if options.wheel and not options.wheel.is_file():
        parser.error(f"there is no file {options.wheel}")

    os.environ.pop("PYTHONPATH", None)  # It could hide the tapeflow that is installed here.
    install(options.wheel)
    facts = subprocess.check_output([PYTHON, RACE / "facts.py"])
    results, saved = json.loads(facts) | {"rounds": options.rounds}, HOME / "results.json"
    results["races"] = [
        race(threads, scale, options.rounds)
        for scale in (None, options.scale)
        for threads in (1, 2)
    ]
    saved.write_text(json.dumps(results, indent=1) + "\n")
    report = [PYTHON, RACE / "report.py", saved]
    return subprocess.call([*report, "--write-docs"] if options.write_docs else report)


if __name__ == "__main__":
    sys.exit(main())
