"""Times the two pretrained models beside PyTorch and ONNX Runtime. See docs/models.md."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import engines
import numpy as np

import tapeflow as tf

BATCH, TOKENS, SIDE = 16, 64, 224


def inputs_of(name):
    random = np.random.default_rng(0)
    if name == "resnet":
        return [random.standard_normal((BATCH, SIDE, SIDE, 3), np.float32)]
    lengths = np.r_[TOKENS, random.integers(TOKENS // 2, TOKENS, BATCH - 1)]
    mask = np.arange(TOKENS) < lengths[:, None]
    ids = random.integers(1000, 30_000, (BATCH, TOKENS)) * mask
    return [ids.astype(np.int32), mask.astype(np.float32)]


def prepare(name, work):
    """Downloads the model, and writes its inputs and both exports."""
    import torch

    sys.path.insert(0, str(engines.EXAMPLES))
    folder, arrays = __import__(name).download(), inputs_of(name)
    for number, array in enumerate(arrays):
        np.save(work / f"{name}-input-{number}.npy", array)
    tf.onnx.export(engines.tapeflow_model(name, folder), work / f"{name}.onnx")
    names = [f"input_{number}" for number in range(len(arrays))]
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            engines.torch_model(name, folder),
            tuple(map(torch.from_numpy, arrays)),
            work / f"{name}-torch.onnx",
            input_names=names,
            dynamic_axes={each: {0: "batch"} for each in names},
            dynamo=False,
        )
    return folder


def measure(engine, name, folder, work, budget):
    """The seconds to the first result, for batch 1 and for batch 16; and the output."""
    command = [sys.executable, engines.__file__, engine, name, folder, work, str(budget)]
    environment = {
        key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"
    }
    start = time.time()
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(f"{engine} failed on {name}:\n{done.stderr}")
    first, *latencies = json.loads(done.stdout.splitlines()[-1])
    return [first - start, *latencies], np.load(work / "output.npy")


def report(name, folder, work, arguments):
    times, outputs = {engine: [] for engine in engines.ENGINES}, {}
    for _ in range(arguments.rounds):  # In turn, so that a busy spell hits them alike.
        for engine in times:
            seconds, outputs[engine] = measure(engine, name, folder, work, arguments.seconds)
            times[engine].append(seconds)
    best = {engine: np.min(rows, 0) for engine, rows in times.items()}
    print(f"\n| {name} | First result | Batch 1 | Batch {BATCH} | Largest difference |")
    print("|---|---|---|---|---|")
    for engine, seconds in best.items():
        ratios = seconds / best["PyTorch"]
        cells = (f"{s * 1000:,.1f} ms ({r:.2f})" for s, r in zip(seconds, ratios, strict=True))
        difference = np.abs(outputs[engine] - outputs["PyTorch"]).max()
        print(f"| {engine} | {' | '.join(cells)} | {difference:.0e} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=["minilm", "resnet"], help="only this one")
    parser.add_argument("--rounds", type=int, default=3, help="processes for each engine")
    parser.add_argument("--seconds", type=float, default=1.5, help="spent on each latency")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        for name in [arguments.model] if arguments.model else ["minilm", "resnet"]:
            report(name, prepare(name, Path(work)), Path(work), arguments)


if __name__ == "__main__":
    main()
