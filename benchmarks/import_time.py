"""Time what `import tapeflow` adds to `import numpy`, in fresh interpreters."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile

LIMIT_SECONDS = 0.020

_MEASURE = """
import time
start = time.perf_counter()
import numpy
between = time.perf_counter()
import tapeflow
print(between - start, time.perf_counter() - between)
"""


def measure(folder: str) -> tuple[float, float]:
    """Seconds for NumPy, and then for tapeflow, in one new interpreter."""
    # Bytecode is cached in the scratch folder, so a read-only installation is timed fairly too.
    command = [sys.executable, "-I", "-X", f"pycache_prefix={folder}", "-c", _MEASURE]
    numpy, tapeflow = subprocess.check_output(command, cwd=folder, text=True).split()
    return float(numpy), float(tapeflow)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=31)
    runs = max(parser.parse_args().runs, 1)
    with tempfile.TemporaryDirectory() as folder:
        measure(folder)  # fills the cache
        samples = [measure(folder) for _ in range(runs)]
    numpy, tapeflow = map(statistics.median, zip(*samples, strict=True))
    print(f"Median of {runs} runs, Python {sys.version.split()[0]}, {os.cpu_count()} cores")
    print(f"import numpy     {numpy * 1000:6.1f} ms")
    print(f"import tapeflow  {tapeflow * 1000:6.1f} ms more ({tapeflow / numpy:.2f}x NumPy's time)")
    if tapeflow >= LIMIT_SECONDS:
        print(f"That is over the limit of {LIMIT_SECONDS * 1000:.0f} ms.", file=sys.stderr)
    return tapeflow >= LIMIT_SECONDS


if __name__ == "__main__":
    sys.exit(main())
