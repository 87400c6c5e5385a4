"""The cost of a new process that loads a SavedModel and calls it once, on zeros, with one thread.

python benchmarks/cold_start.py tapeflow|tensorflow MODEL
"""

import os
import statistics
import subprocess
import sys

ROUNDS = 3
PROGRAM = """
import importlib, sys
tf = importlib.import_module(sys.argv[1])
tf.config.threading.set_intra_op_parallelism_threads(1)
model = tf.saved_model.load(sys.argv[2])
serve = model.signatures["serving_default"]
specs = serve.structured_input_signature[1]
serve(**{name: tf.zeros([n or 1 for n in x.shape], x.dtype) for name, x in specs.items()})
"""


def measured(arguments: list[str]) -> tuple[float, float]:
    """Seconds of CPU time, which other programs disturb little, and the peak memory in MB."""
    settings = os.environ | {"OPENBLAS_NUM_THREADS": "1", "TF_CPP_MIN_LOG_LEVEL": "3"}
    child = subprocess.Popen([sys.executable, "-c", PROGRAM, *arguments], env=settings)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("the model did not run")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    seconds, memory = zip(*(measured(sys.argv[1:]) for _ in range(ROUNDS)), strict=True)
    print(f"{statistics.median(seconds):.2f} s, {statistics.median(memory):.0f} MB")
