"""Train on several workers, and resume from the last checkpoint when one of them is lost.

The data is the UCI "Optical Recognition of Handwritten Digits" set, by E. Alpaydin and C. Kaynak.
Run it with `pip install "tapeflow[cluster]" scikit-learn`, and while it trains, kill one of the
processes named `ray::Worker`.
"""

import argparse
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.datasets import load_digits  # type: ignore[import-untyped]

import tapeflow as tf

BATCH = 128
HELD_OUT = 450
STEPS_PER_CHECKPOINT = 50
MOST_RESTARTS = 5

Batch = tuple[Any, Any]  # Pixels and labels.


class Classifier(tf.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden = tf.Variable(tf.random.stateless_normal([64, 128], [0, 1], stddev=0.2))
        self.output = tf.Variable(tf.random.stateless_normal([128, 10], [0, 2], stddev=0.1))
        self.bias = tf.Variable(tf.zeros([128]))

    def __call__(self, pixels: tf.Tensor) -> tf.Tensor:
        return tf.nn.relu(pixels @ self.hidden + self.bias) @ self.output


def train(batch_at: Callable[[int], Batch], steps: int, folder: str) -> Classifier:
    """Train on the workers that are there now, from the latest checkpoint in the folder."""
    strategy = tf.distribute.MirroredStrategy()
    with strategy.scope():
        model, optimizer = Classifier(), tf.optimizers.Adam(0.003)
    checkpoint = tf.train.Checkpoint(model=model, optimizer=optimizer)
    manager = tf.train.CheckpointManager(checkpoint, folder, max_to_keep=2)
    manager.restore_or_initialize()

    @tf.function
    def train_step(pixels: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            each = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(pixels))
            loss = tf.nn.compute_average_loss(each, global_batch_size=BATCH)
        variables = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
        return loss

    done = int(optimizer.iterations)
    print(f"training from step {done} on {strategy.num_replicas_in_sync} workers", flush=True)
    batches = strategy.experimental_distribute_dataset(map(batch_at, range(done, steps)))
    for step, batch in enumerate(batches, start=done + 1):
        loss = strategy.reduce("sum", strategy.run(train_step, args=batch), axis=None)
        if step % STEPS_PER_CHECKPOINT == 0 or step == steps:
            manager.save(step)
            print(f"step {step}: loss {float(loss):.4f}", flush=True)
    return model


def train_through_failures(
    cluster: tf.config.Cluster, batch_at: Callable[[int], Batch], steps: int, folder: str
) -> Classifier:
    wanted = len(cluster.devices)
    for _ in range(MOST_RESTARTS):
        try:
            return train(batch_at, steps, folder)
        except tf.errors.UnavailableError as loss:
            print(f"lost a worker: {loss}", flush=True)
        while len(cluster.devices) < wanted:
            cluster.add_worker()
    return train(batch_at, steps, folder)


def digits() -> tuple[Callable[[int], Batch], Batch]:
    """The batch for each step, which is the same after a restart, and the held-out examples."""
    images, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(labels))
    pixels = (images / 16).astype(np.float32)

    def batch_at(step: int) -> Batch:
        chosen = np.random.default_rng(step).choice(order[HELD_OUT:], BATCH)
        return pixels[chosen], labels[chosen]

    return batch_at, (pixels[order[:HELD_OUT]], labels[order[:HELD_OUT]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", help="of a Ray cluster; by default one starts on this machine")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--checkpoints", help="a folder to keep them in, and to resume from")
    options = parser.parse_args()

    batch_at, (pixels, labels) = digits()
    connect = tf.config.experimental_connect_to_cluster
    with (
        connect(options.address, workers=options.workers) as cluster,
        tempfile.TemporaryDirectory() as scratch,
    ):
        folder = options.checkpoints or scratch
        model = train_through_failures(cluster, batch_at, options.steps, folder)
        is_right = tf.argmax(model(tf.constant(pixels)), axis=1) == labels
        print(f"held-out accuracy: {np.mean(is_right.numpy()):.1%}")


if __name__ == "__main__":
    main()
