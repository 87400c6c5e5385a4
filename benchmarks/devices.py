"""Time two replicas against one device, and a remote function against a bare Ray actor.

The contenders take turns, so that both see the same machine. It needs two idle cores, and exits
with 1 if a ratio misses its target.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np
import ray

import tapeflow as tf

LEAST_SPEED_UP = 1.6
MOST_CALL_OVERHEAD = 1.5
BATCH, WIDTH, LAYERS = 4096, 512, 4


def medians(contenders: list[Callable[[], object]], rounds: int) -> list[float]:
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds + 2):
        for contender, own in zip(contenders, times, strict=True):
            start = time.perf_counter()
            contender()
            own.append(time.perf_counter() - start)
    return [statistics.median(own[2:]) for own in times]  # The first rounds trace and warm up.


def training_step(strategy: tf.distribute.Strategy) -> Callable[[], float]:
    """Forward, backward, all-reduce, update and a read of the loss, with the batch in place."""
    with strategy.scope():
        weights = [
            tf.Variable(tf.random.normal([WIDTH, WIDTH], stddev=WIDTH**-0.5)) for _ in range(LAYERS)
        ]
        optimizer = tf.optimizers.SGD(1e-3)

    @tf.function
    def step(x: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            for weight in weights:
                x = tf.nn.relu(x @ weight)
            loss = tf.reduce_sum(tf.square(x)) / BATCH
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return loss

    batch = tf.random.normal([BATCH, WIDTH])
    if strategy is tf.distribute.get_strategy():
        return lambda: float(step(batch))
    (batch,) = strategy.experimental_distribute_dataset([batch])
    return lambda: float(strategy.reduce("sum", strategy.run(step, args=(batch,)), axis=None))


def replicas_are_fast(label: str, devices: list[str], rounds: int) -> bool:
    strategies = tf.distribute.get_strategy(), tf.distribute.MirroredStrategy(devices)
    one, two = medians([*map(training_step, strategies)], rounds)
    print(
        f"{label}: {two * 1e3:.0f} ms a step against {one * 1e3:.0f} ms on one device, "
        f"{one / two:.2f}x as fast (target {LEAST_SPEED_UP})"
    )
    return one / two >= LEAST_SPEED_UP


class Echo:
    def echo(self) -> None:
        pass


def calls_are_cheap(worker: str, rounds: int) -> bool:
    actor = ray.remote(num_cpus=0)(Echo).remote()
    function = tf.function(lambda x: tf.reduce_sum(x * x))
    with tf.device(worker):
        x = tf.identity(np.ones(4, np.float32))
        bare, call, read = medians(
            [
                lambda: ray.get(actor.echo.remote()),
                lambda: function(x),
                lambda: function(x).numpy(),
            ],
            rounds,
        )
    ray.kill(actor)
    print(
        f"remote function: {call * 1e6:.0f} us a call against {bare * 1e6:.0f} us for an empty Ray "
        f"actor call, {call / bare:.2f}x, or {read / bare:.2f}x with a read of the result "
        f"(target {MOST_CALL_OVERHEAD})"
    )
    return call / bare <= MOST_CALL_OVERHEAD


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=15)
    parser.add_argument("--calls", type=int, default=1000)
    options = parser.parse_args()

    tf.config.threading.set_intra_op_parallelism_threads(1)
    (cpu,) = tf.config.list_physical_devices()
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    met = [replicas_are_fast("two local replicas", ["CPU:0", "CPU:1"], options.steps)]
    with tf.config.experimental_connect_to_cluster(workers=2, threads_per_worker=1) as cluster:
        met.append(replicas_are_fast("two workers", cluster.devices, options.steps))
        met.append(calls_are_cheap(cluster.devices[0], options.calls))
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
