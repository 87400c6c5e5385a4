"""A small problem and a small model for it."""

import keras
import numpy as np

X = np.random.default_rng(0).normal(size=(50, 4)).astype("float32")
Y = (X[:, 0] > 0).astype("int32")


def classifier(optimizer="adam", kind=keras.Model, **options):
    """Each starts from the same weights."""
    inputs = keras.Input((4,))
    hidden = keras.layers.Dense(8, "tanh", name="hidden")(inputs)
    model = kind(inputs, keras.layers.Dense(2, "softmax", dtype="float32")(hidden))
    rng = np.random.default_rng(1)
    model.set_weights([rng.normal(0, 0.5, each.shape) for each in model.get_weights()])
    model.compile(optimizer, "sparse_categorical_crossentropy", metrics=["accuracy"], **options)
    return model


def losses(model, x=X, y=Y, **options):
    options = {"batch_size": 16, "shuffle": False} | options if y is not None else options
    return model.fit(x, y, epochs=3, verbose=0, **options).history["loss"]


def assert_same_weights(model, other, tolerance=1e-5):
    for mine, theirs in zip(model.get_weights(), other.get_weights(), strict=True):
        np.testing.assert_allclose(mine, theirs, atol=tolerance)
