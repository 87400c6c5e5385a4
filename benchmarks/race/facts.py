"""Print as JSON the machine, its FMA peak, and the memory that training takes.

This imports little, because a child's peak memory starts from its parent's.
"""

import importlib.metadata
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
TRAINING_STEPS = 100
TRAIN = f"""
import importlib, sys, workloads
api, row = importlib.import_module(sys.argv[1]), "traced_mlp_medium"
work = workloads.workloads()[row]
program = next(iter(api.programs(row, work).values()))
for seed in range({TRAINING_STEPS}):
    api.export(program.call(*map(api.tensor, work.make_inputs(seed))))
"""


def processor() -> str:
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    return found[1] if found else platform.machine()


def instruction_set() -> str:
    summary = subprocess.check_output([sys.executable, "-m", "tapeflow"], text=True)
    return summary.partition("instruction set: ")[2].split()[0]


def fma_peak(isa: str) -> float | None:
    """Operations per second of one core, or None without a C compiler."""
    if not shutil.which("cc"):
        return None
    flags = {
        "avx2": ["-DVECTOR_BYTES=32", "-mavx2", "-mfma"],
        "avx512": ["-DVECTOR_BYTES=64", "-mavx512f"],
    }.get(isa, ["-DVECTOR_BYTES=16"])
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "fma_peak")
        source = HERE / "fma_peak.c"
        subprocess.run(
            ["cc", "-O2", "-ffp-contract=fast", *flags, source, "-o", program], check=True
        )
        return float(subprocess.check_output([program]))


def training_memory(runner: str, api: str) -> int:
    """The peak bytes of a process that trains the medium MLP."""
    command, environment = [sys.executable, "-c", TRAIN, api], os.environ | {"RACE_RUNNER": runner}
    with subprocess.Popen(command, cwd=HERE, env=environment) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"{runner} failed to train")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def versions() -> dict[str, str]:
    providers = importlib.metadata.packages_distributions()
    peers = ("tensorflow", "torch", "jax", "numpy")
    return {name: importlib.metadata.version(providers[name][0]) for name in peers}


if __name__ == "__main__":
    isa = instruction_set()
    memory = {
        "tapeflow": training_memory("tapeflow", "api_tf"),
        "torch": training_memory("torch", "api_torch"),
    }
    machine = {"processor": processor(), "isa": isa, "python": platform.python_version()}
    print(
        json.dumps(machine | {"memory": memory, "fma_peak": fma_peak(isa), "versions": versions()})
    )
