"""Race the models that make.py saved, judge the results, and write them into the docs."""

import argparse
import json
import math
import os
import re
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean

import engines

import tapeflow as tf

HERE = Path(__file__).resolve().parent
DOCS = HERE.parents[1] / "docs"
sys.path.append(str(HERE.parent / "race"))
import facts  # noqa: E402

THREADS = (1, 2)
# The most that tapeflow's time over the best peer's may be.
TARGETS = {"Mean of the calls": 0.85, "The worst call": 1.05, "Mean of the first results": 1.5}
TITLES = {
    "efficientnet_b0": "EfficientNet-B0",
    "encoder": "Encoder, 64 tokens",
    "mobilenet_v2": "MobileNetV2",
    "resnet_50": "ResNet-50",
    "tabular": "One row through an MLP",
}


def run_alone(engine, folder, threads):
    cores = sorted(os.sched_getaffinity(0))[:threads]
    command = [sys.executable, engines.__file__, engine, folder, str(threads)]
    start = time.time()
    done = subprocess.run(
        command, capture_output=True, text=True, preexec_fn=lambda: os.sched_setaffinity(0, cores)
    )
    if done.returncode:
        sys.exit(f"{engine} failed on {folder.name}:\n{done.stderr}")
    figures = json.loads(done.stdout.splitlines()[-1])
    return figures | {"first": figures["first"] - start}


def best_seconds(folder, threads, rounds):
    """By figure and by engine. The engines take turns, so that a busy spell hits them alike."""
    runs = [{x: run_alone(x, folder, threads) for x in engines.ENGINES} for _ in range(rounds)]
    return {
        figure: {x: min(run[x][figure] for run in runs) for x in engines.ENGINES}
        for figure in ("call", "first")
    }


def operations(folder):
    """Those of the plain sums of its products and convolutions."""
    signature = tf.saved_model.load(folder / "model").signatures["serving_default"]
    x, _ = engines.recorded_call(folder)
    traced = tf.function(lambda x: signature(x=x)).get_concrete_function(tf.constant(x))
    total = 0
    for node in traced.graph.optimized().get_operations():
        if node.type.endswith(("matmul", "convolve")):
            left, right, result = (each.shape for each in (*node.inputs[:2], node.outputs[0]))
            is_matmul = node.type.endswith("matmul")
            terms = left[-2] * left[-1] // result[-2] if is_matmul else math.prod(right[:-1])
            total += 2 * terms * math.prod(result)
    return total


def ratio(seconds):
    return seconds["tapeflow"] / min(each for x, each in seconds.items() if x != "tapeflow")


def judged(race):
    """A figure for each of the targets."""
    calls, firsts = ([ratio(each[x]) for each in race.values()] for x in ("call", "first"))
    return geometric_mean(calls), max(calls), geometric_mean(firsts)


def table(header, lines):
    rows = (header, ["---"] * len(header), *lines)
    return "\n".join("| " + " | ".join(row) + " |" for row in rows)


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.3g} {unit}"


def threads_title(threads):
    return "1 thread" if threads == 1 else f"{threads} threads"


def summary(races):
    figures = zip(*map(judged, races.values()), strict=True)
    lines = [
        [name, f"{target:.2f}", *(f"**{x:.3f}**" if x > target else f"{x:.2f}" for x in found)]
        for (name, target), found in zip(TARGETS.items(), figures, strict=True)
    ]
    return table(["Over the best peer", "Target", *map(threads_title, races)], lines)


def details(races, work):
    """`work` has the operations of each model."""
    isa = facts.instruction_set()
    peak, lines = facts.fma_peak(isa), []
    for name, title in TITLES.items():
        for threads, race in races.items():
            calls, firsts = race[name]["call"], race[name]["first"]
            share = f"{work[name] / calls['tapeflow'] / peak / threads:.0%}" if peak else "-"
            first = f"{duration(firsts['tapeflow'])} ({ratio(firsts):.2f})"
            times = map(duration, calls.values())
            lines.append([title, str(threads), *times, f"{ratio(calls):.2f}", share, first])
    header = [
        "Model",
        "Threads",
        *engines.ENGINES,
        "Over the best",
        "Of the FMA peak",
        "First result",
    ]
    peers = f"LiteRT {version('ai-edge-litert')} and OpenVINO {version('openvino')}"
    speed = f", whose FMA peak is {peak / 1e9:.0f} GFLOP/s a core" if peak else ""
    return f"{table(header, lines)}\n\n{facts.processor()} ({isa}){speed}. The peers are {peers}."


def draw_chart(races, path):
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "race", "font.size": 9})
    chart, axes = plt.subplots(figsize=(7, 3), layout="constrained")
    height = 0.8 / len(races)
    for index, (threads, race) in enumerate(races.items()):
        places = [row + (index + 0.5) * height - 0.4 for row in range(len(TITLES))]
        ratios = [ratio(race[name]["call"]) for name in TITLES]
        axes.barh(places, ratios, height, label=threads_title(threads))
    axes.axvline(1, color="black", linewidth=1)
    axes.set_yticks(range(len(TITLES)), TITLES.values())
    axes.invert_yaxis()
    axes.set_xlabel("tapeflow's time over the best peer's (left of the line, tapeflow wins)")
    axes.spines[["top", "right"]].set_visible(False)
    chart.legend(loc="outside upper right", ncols=len(races), frameon=False)
    chart.savefig(path, metadata={"Date": None, "Creator": None, "Format": None, "Type": None})


def write_docs(races, report):
    page, start, end = DOCS / "performance.md", "<!-- model race -->", "<!-- end -->"
    text = page.read_text(encoding="utf-8")
    found = re.search(f"{start}.*?{end}", text, re.DOTALL)
    if not found:
        sys.exit(f"{page} lacks the lines {start} and {end}")
    draw_chart(races, DOCS / "model-race.svg")
    picture = "![tapeflow's time over the best peer's, for each model](model-race.svg)"
    section = "\n\n".join([start, report, picture, end])
    page.write_text(text.replace(found[0], section), encoding="utf-8")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("made", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--write-docs", action="store_true")
    options = parser.parse_args()
    folders = {name: options.made / f"race_{name}" for name in TITLES}
    races = {
        threads: {name: best_seconds(x, threads, options.rounds) for name, x in folders.items()}
        for threads in THREADS
    }
    work = {name: operations(folder) for name, folder in folders.items()}
    report = f"{summary(races)}\n\n{details(races, work)}"
    print(report)
    if options.write_docs:
        write_docs(races, report)
    pairs = (x for race in races.values() for x in zip(judged(race), TARGETS.values(), strict=True))
    return int(any(figure > target for figure, target in pairs))


if __name__ == "__main__":
    sys.exit(main())
