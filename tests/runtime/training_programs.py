"""Optimizer runs that are written once, for tapeflow and for TensorFlow."""

import numpy as np

SETTINGS = [
    ("SGD", {}),
    ("SGD", {"learning_rate": 0.1, "momentum": 0.9}),
    ("SGD", {"learning_rate": 0.1, "momentum": 0.9, "nesterov": True, "weight_decay": 0.1}),
    ("SGD", {"learning_rate": 0.1, "clipnorm": 0.5}),
    ("SGD", {"learning_rate": 0.1, "clipvalue": 0.5}),
    ("SGD", {"learning_rate": 0.1, "global_clipnorm": 0.5}),
    ("SGD", {"learning_rate": 0.1, "loss_scale_factor": 4.0}),
    (
        "SGD",
        {"learning_rate": 0.1, "use_ema": True, "ema_momentum": 0.5, "ema_overwrite_frequency": 3},
    ),
    ("Adam", {"learning_rate": 0.1}),
    ("Adam", {"learning_rate": 0.3, "beta_2": 0.5, "amsgrad": True, "epsilon": 1e-2}),
    ("Adam", {"learning_rate": 0.1, "gradient_accumulation_steps": 2}),
    ("AdamW", {"learning_rate": 0.1, "weight_decay": 0.2}),
]


def train(tf, name, settings, wrap=lambda step: step):
    """The weights after seven steps, of a dense variable and of one with sparse gradients."""
    weights, table = tf.Variable([1.0, -2.0]), tf.Variable([[0.5, 1.0], [2.0, -1.0], [3.0, 0.25]])
    optimizer = getattr(tf.optimizers, name)(**settings)

    @wrap
    def take_step(rows):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.sin(tf.gather(table, rows) * weights))
        gradients = tape.gradient(loss, [weights, table])
        if "loss_scale_factor" in settings:  # Keras cannot scale IndexedSlices.
            gradients = [tf.convert_to_tensor(each) for each in gradients]
        optimizer.apply_gradients(zip(gradients, [weights, table], strict=True))

    for step in range(7):
        take_step(tf.constant([step % 3, (step + 1) % 3]))
    return np.concatenate([weights.numpy(), table.numpy().ravel()]).tolist()
