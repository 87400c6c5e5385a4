"""Judge the results of run_race.py against the targets, and write them into the docs."""

import argparse
import json
import math
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

from race import RUNNERS, Row, cell
from workloads import workloads

DOCS = Path(__file__).resolve().parents[2] / "docs"
NAMES = dict(zip(RUNNERS, ("tapeflow", "TensorFlow", "PyTorch", "JAX", "NumPy"), strict=True))
TRAINING_STEPS = ("traced_mlp_", "traced_cnn", "traced_transformer", "traced_rnn")
# The prefixes of each group's rows, and the most that their geometric mean may be.
GROUPS = {
    "`eager_`": (("eager_",), 0.25),
    "`kernel_`": (("kernel_",), 0.75),
    "`traced_`": (("traced_",), 0.27),
    "The five training steps": (TRAINING_STEPS, 0.65),
    "`start_`": (("start_",), 1.20),
}
WORST_ROW, WORST_SCALED_ROW, MEMORY_SHARE = 1.15, 1.50, 0.25

Results = dict[str, Any]


class Race(NamedTuple):
    threads: int
    is_scaled: bool
    rows: dict[str, Row]

    @property
    def title(self) -> str:
        threads = "1 thread" if self.threads == 1 else f"{self.threads} threads"
        return f"{threads}, scaled" if self.is_scaled else threads

    def ratios(self, prefixes: tuple[str, ...] = ("",)) -> list[float]:
        """A row that has no ratio counts as lost without measure."""
        return [
            row.ratio or math.inf for name, row in self.rows.items() if name.startswith(prefixes)
        ]

    def mean(self, prefixes: tuple[str, ...]) -> float | None:
        ratios = self.ratios(prefixes)
        return geometric_mean(ratios) if ratios else None


def races_of(results: Results) -> list[Race]:
    return [
        Race(
            each["threads"],
            each["scale"] is not None,
            {name: Row(**row) for name, row in each["rows"].items()},
        )
        for each in results["races"]
    ]


def misses(results: Results) -> Iterator[str]:
    for race in races_of(results):
        for group, (prefixes, target) in GROUPS.items():
            if (mean := race.mean(prefixes) or 0) > target:
                yield f"{group} at {race.title}: {mean:.3f}, over {target:.2f}"
        limit = WORST_SCALED_ROW if race.is_scaled else WORST_ROW
        for name, row in race.rows.items():
            for runner in row.errors.keys() - row.best.keys():
                yield f"`{name}` at {race.title}: {NAMES[runner]} failed"
            if (row.ratio or 0) > limit:
                yield f"`{name}` at {race.title}: {row.ratio:.3f}, over {limit:.2f}"
    if (share := results["memory"]["tapeflow"] / results["memory"]["torch"]) >= MEMORY_SHARE:
        yield f"Training takes {share:.2f} of PyTorch's memory, not under {MEMORY_SHARE}"


def table(header: list[str], lines: list[list[str]]) -> str:
    return "\n".join(
        "| " + " | ".join(line) + " |" for line in (header, ["---"] * len(header), *lines)
    )


def figure(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}"


def summary(results: Results) -> str:
    def against(ratio: float | None, target: float) -> str:
        return f"**{ratio:.3f}**" if ratio and ratio > target else figure(ratio)

    races = races_of(results)
    lines = [
        [group, figure(target), *(against(race.mean(prefixes), target) for race in races)]
        for group, (prefixes, target) in GROUPS.items()
    ]
    worst = [
        against(max(race.ratios()), WORST_SCALED_ROW if race.is_scaled else WORST_ROW)
        for race in races
    ]
    lines.append(["The worst row", f"{WORST_ROW:.2f}; scaled, {WORST_SCALED_ROW:.2f}", *worst])
    return table(["Rows", "Target", *(race.title for race in races)], lines)


def setting(results: Results) -> str:
    peers = ", ".join(f"{NAMES[name]} {version}" for name, version in results["versions"].items())
    machine = f"{results['processor']} ({results['isa']}), CPython {results['python']}"
    return f"{machine}, {results['rounds']} rounds.\nPeers: {peers}."


def every_row(results: Results) -> str:
    races = races_of(results)
    lines = [
        [
            f"`{name}`",
            *(cell(name, row, runner) for runner in RUNNERS),
            *(figure(race.rows.get(name, Row()).ratio) for race in races),
        ]
        for name, row in races[0].rows.items()
    ]
    return table(["Row", *NAMES.values(), *(race.title for race in races)], lines)


def lost_rows(results: Results) -> str:
    losses: dict[str, list[str]] = {}
    for race in races_of(results):
        for name, row in race.rows.items():
            if row.ratio and round(row.ratio, 2) > 1:
                winner = NAMES[min(row.best, key=row.best.__getitem__)]
                losses.setdefault(name, []).append(f"{winner} at {race.title} ({row.ratio:.2f})")
    lines = [[f"`{name}`", "; ".join(where)] for name, where in losses.items()]
    return table(["Row", "Lost to"], lines) if lines else "None."


def share_of_peak(results: Results) -> str:
    if not (peak := results["fma_peak"]):
        return "The peak was not measured, for want of a C compiler."
    rows, lines = races_of(results)[0].rows, []
    for name, work in workloads().items():
        if name.startswith("kernel_matmul") and "tapeflow" in rows[name].best:
            a, b = work.inputs
            columns = b[-2] if work.op == "matmul_tb" else b[-1]
            speed = 2 * math.prod(a) * columns / rows[name].best["tapeflow"]
            share = speed / peak * (2 if work.dtype == "float64" else 1)
            lines.append([f"`{name}`", f"{speed / 1e9:.0f}", f"{share:.0%}"])
    lead = f"One core's peak is {peak / 1e9:.0f} GFLOP/s in float32, and half that in float64."
    return f"{lead}\n\n{table(['Row', 'GFLOP/s', 'Share of the peak'], lines)}"


def memory(results: Results) -> str:
    ours, theirs = (results["memory"][name] / 1e6 for name in ("tapeflow", "torch"))
    return f"tapeflow peaks at {ours:.0f} MB, {ours / theirs:.2f} of PyTorch's {theirs:.0f} MB."


def draw_chart(results: Results, path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "race", "font.size": 9})
    races = [race for race in races_of(results) if not race.is_scaled]
    names, height = list(races[0].rows), 0.8 / len(races)
    chart, axes = plt.subplots(figsize=(7, 8), layout="constrained")
    for index, race in enumerate(races):
        places = [row + (index + 0.5) * height - 0.4 for row in range(len(names))]
        ratios = [race.rows[name].ratio or math.nan for name in names]
        axes.barh(places, ratios, height, label=race.title)
    axes.axvline(1, color="black", linewidth=1)
    axes.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.4, -0.6))
    axes.set_xlabel("tapeflow's time over the best peer's (left of the line, tapeflow wins)")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    chart.savefig(path, metadata={"Date": None, "Creator": None, "Format": None, "Type": None})


def write_docs(results: Results) -> None:
    page = DOCS / "performance.md"
    text = page.read_text(encoding="utf-8")
    for part in (summary, setting, every_row, lost_rows, share_of_peak, memory):
        start, end = f"<!-- race: {part.__name__} -->", "<!-- end -->"
        found = re.search(f"{start}.*?{end}", text, re.DOTALL)
        if not found:
            sys.exit(f"{page} lacks the lines {start} and {end}")
        text = text.replace(found[0], f"{start}\n\n{part(results)}\n\n{end}")
    draw_chart(results, DOCS / "race.svg")
    page.write_text(text, encoding="utf-8")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, metavar="FILE")
    parser.add_argument("--write-docs", action="store_true")
    options = parser.parse_args()
    results = json.loads(options.results.read_text())
    print("", summary(results), memory(results), sep="\n\n")
    if options.write_docs:
        write_docs(results)
    return 1 if any(misses(results)) else 0


if __name__ == "__main__":
    sys.exit(main())
