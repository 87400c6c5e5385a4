"""Train a small network to read the handwritten digits that come with scikit-learn.

The data is the UCI "Optical Recognition of Handwritten Digits" set, by E. Alpaydin and C. Kaynak.
Run it with `pip install scikit-learn` and `python examples/digits.py`.
"""

import numpy as np
from sklearn.datasets import load_digits  # type: ignore[import-untyped]

import tapeflow as tf

EPOCHS = 30
BATCH = 32
HELD_OUT = 450


class Dense(tf.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.weights = tf.Variable(tf.random.normal([inputs, outputs], stddev=(2 / inputs) ** 0.5))
        self.bias = tf.Variable(tf.zeros([outputs]))

    def __call__(self, x: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(x @ self.weights, self.bias)


class Classifier(tf.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden = Dense(64, 128)
        self.output = Dense(128, 10)

    def __call__(self, pixels: tf.Tensor) -> tf.Tensor:
        return self.output(tf.nn.relu(self.hidden(pixels)))


def train(model: Classifier, pixels: tf.Tensor, labels: tf.Tensor) -> None:
    optimizer = tf.optimizers.Adam(0.003)
    variables = model.trainable_variables
    for epoch in range(1, EPOCHS + 1):
        order = tf.random.shuffle(tf.range(len(labels)))
        losses = []
        for start in range(0, len(labels), BATCH):
            batch = order[start : start + BATCH]
            with tf.GradientTape() as tape:
                logits = model(tf.gather(pixels, batch))
                each = tf.nn.sparse_softmax_cross_entropy_with_logits(
                    tf.gather(labels, batch), logits
                )
                loss = tf.reduce_mean(each)
            optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
            losses.append(float(loss))
        if epoch % 5 == 0:
            print(f"epoch {epoch:2}: loss {np.mean(losses):.4f}")


def main() -> None:
    tf.random.set_seed(0)
    images, digits = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(digits))
    pixels = tf.constant(images[order] / 16, tf.float32)
    labels = tf.constant(digits[order], tf.int64)

    model = Classifier()
    train(model, pixels[HELD_OUT:], labels[HELD_OUT:])

    is_right = tf.argmax(model(pixels[:HELD_OUT]), axis=1) == labels[:HELD_OUT]
    print(f"held-out accuracy: {float(tf.reduce_mean(tf.cast(is_right, tf.float32))):.1%}")


if __name__ == "__main__":
    main()
