"""Have TensorFlow save the race's models, each with its answer and its forms for the peers."""

import argparse
import json
import shutil
from functools import partial
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

SIGNATURE = "serving_default"


def application(make, rng, scale=1.0):
    model = make(weights=None, input_shape=(224, 224, 3), classifier_activation=None)
    return model, rng.standard_normal((4, 224, 224, 3)).astype(np.float32) * scale


def encoder(rng):
    """MiniLM's sizes, on 64 tokens."""
    tokens = keras.Input((64,), dtype="int32")
    x = layers.Embedding(5000, 384)(tokens)
    for _ in range(6):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(12, 32)(x, x))
        x = layers.LayerNormalization()(x + layers.Dense(384)(layers.Dense(1536, "gelu")(x)))
    return keras.Model(tokens, x), rng.integers(5000, size=(1, 64), dtype=np.int32)


def tabular(rng):
    """One row through a small network: the cost of a call."""
    dense = [layers.Dense(128, "relu"), layers.Dense(64, "relu"), layers.Dense(3, "softmax")]
    return keras.Sequential(dense), rng.standard_normal((1, 40)).astype(np.float32)


MODELS = {
    "efficientnet_b0": partial(application, keras.applications.EfficientNetB0, scale=60.0),
    "encoder": encoder,
    "mobilenet_v2": partial(application, keras.applications.MobileNetV2),
    "resnet_50": partial(application, keras.applications.ResNet50),
    "tabular": tabular,
}


def export(model, batch, path):
    """Normalization is fitted first, so that values stay in a trained model's range."""
    for layer in model._flatten_layers():
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(tf.constant(batch), training=True)
    spec = tf.TensorSpec([None, *batch.shape[1:]], batch.dtype, name="x")
    model.export(path, input_signature=[spec], verbose=False)


def record_and_convert(folder, x):
    """The peers get their best form: weights frozen, and every size known."""
    model = tf.saved_model.load(str(folder / "model"))
    ((name, answer),) = model.signatures[SIGNATURE](x=tf.constant(x)).items()
    np.savez(folder / "calls.npz", **{"0/in/x": x, f"0/out/{name}": answer.numpy()})
    (folder / "calls.json").write_text(json.dumps([SIGNATURE]))
    function = tf.function(lambda x: list(model.signatures[SIGNATURE](x=x).values()))
    frozen = convert_variables_to_constants_v2(
        function.get_concrete_function(tf.TensorSpec(x.shape, x.dtype))
    )
    (folder / "frozen.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen])
    (folder / "model.tflite").write_bytes(converter.convert())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("into", type=Path)
    parser.add_argument("--only", choices=MODELS)
    options = parser.parse_args()
    for name in [options.only] if options.only else MODELS:
        folder = options.into / f"race_{name}"
        if (folder / "done").exists():
            continue
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        keras.backend.clear_session()
        keras.utils.set_random_seed(1)
        model, batch = MODELS[name](np.random.default_rng(1))
        export(model, batch, str(folder / "model"))
        record_and_convert(folder, batch[:1])
        (folder / "done").touch()


if __name__ == "__main__":
    main()
