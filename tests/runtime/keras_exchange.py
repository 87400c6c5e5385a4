"""`keras_exchange.py write|read FOLDER`, on whichever library `import tensorflow` gives."""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras_kit import classifier, losses

action, folder = sys.argv[1], Path(sys.argv[2])
whole, weights, checkpoint = (str(folder / x) for x in ("a.keras", "a.weights.h5", "checkpoint"))
if action == "write":
    print(losses(model := classifier()))
    model.save(whole)
    model.save_weights(weights)
    tf.train.Checkpoint(model=model).write(checkpoint)
    np.save(folder / "next.npy", losses(model))
else:
    models = [keras.saving.load_model(whole), classifier()]
    models[1].optimizer.build(models[1].trainable_variables)
    models[1].load_weights(weights)
    if "tapeflow" in sys.modules:  # TensorFlow reads no checkpoint of ours.
        models.append(classifier())
        tf.train.Checkpoint(model=models[2]).read(checkpoint)
    for model in models:
        np.testing.assert_allclose(losses(model), np.load(folder / "next.npy"), rtol=1e-5)
