"""Show that tracing and optimizing take time in proportion to the number of nodes."""

import argparse
import gc
import sys
import time
from collections.abc import Callable

import tapeflow as tf
from tapeflow._src.graph.ir import all_nodes
from tapeflow._src.passes.lowering import compiled

SIZES = (1_000, 10_000, 100_000)
STAGES = ("trace", "optimize")  # The second includes compiling for the executor.
# The time for a node may grow this much over the hundredfold range, as the graph outgrows the
# caches. A quadratic stage would grow a hundredfold.
LIMIT = 3.0

Program = Callable[[tf.Tensor, int], object]


def chain(x: tf.Tensor, links: int) -> object:
    """One long chain, with repeats to share, constants to fold and elementwise ops to fuse."""
    for i in range(links):
        x = tf.tanh(x * 0.5) + tf.tanh(x * 0.5) * (tf.sqrt(float(i)) + 1)
    return x


def training(x: tf.Tensor, links: int) -> object:
    """Many layers, and their gradient."""
    weight = tf.eye(8)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x
        for _ in range(links):
            y = tf.nn.relu(y @ tf.transpose(weight) + 0.1) + y
    return tape.gradient(y, x)


def branches(x: tf.Tensor, links: int) -> object:
    """A run of conditions, each with a result that is never used."""
    for _ in range(links):
        x, _ = tf.cond(x[0, 0] > 0, lambda x=x: (x + 1, tf.exp(x)), lambda x=x: (x * 2, x))
    return x


def wide_loop(x: tf.Tensor, links: int) -> object:
    """One loop in which each carried value is needed only because the next one is."""
    return tf.while_loop(
        lambda i, _: i < 3,
        lambda i, values: (i + 1, [tf.sin(each) for each in values[-1:] + values[:-1]]),
        (0, [x + float(i) for i in range(links)]),
    )[1][0]


def measure(program: Program, links: int) -> tuple[int, list[float]]:
    """The number of traced nodes, and the CPU seconds of each stage."""
    function = tf.function(lambda x: program(x, links), autograph=False)
    gc.collect()
    times = [time.process_time()]
    graph = function.get_concrete_function(tf.TensorSpec([8, 8]))._graph
    times.append(time.process_time())
    compiled(graph)
    times.append(time.process_time())
    return sum(1 for _ in all_nodes(graph)), [times[i + 1] - times[i] for i in range(len(STAGES))]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    runs = max(parser.parse_args().runs, 1)
    print(f"Microseconds for each traced node, best of {runs} runs")
    print(f"{'program':10}{'nodes':>9}" + "".join(f"{stage:>10}" for stage in STAGES))
    too_steep = []
    for program in (chain, training, branches, wide_loop):
        nodes_per_link = (measure(program, 200)[0] - measure(program, 100)[0]) / 100
        rows = []
        for size in SIZES:
            samples = [measure(program, round(size / nodes_per_link)) for _ in range(runs)]
            nodes, times = samples[0][0], zip(*(each for _, each in samples), strict=True)
            rows.append([min(stage) / nodes * 1e6 for stage in times])
            print(f"{program.__name__:10}{nodes:9,}" + "".join(f"{x:10.1f}" for x in rows[-1]))
        too_steep += [
            f"{stage} of {program.__name__}"
            for stage, first, last in zip(STAGES, rows[0], rows[-1], strict=True)
            if last > LIMIT * first
        ]
    if too_steep:
        print(f"Over {LIMIT} times as slow for each node: {', '.join(too_steep)}", file=sys.stderr)
    return bool(too_steep)


if __name__ == "__main__":
    sys.exit(main())
