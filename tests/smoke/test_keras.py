"""The `keras` extra, where it is installed, as it is by `wheelgate smoke --extras`."""

import importlib.util
import subprocess
import sys

import pytest

PROGRAM = """
import tapeflow as tf

x = tf.random.stateless_normal([256, 3], [0, 0])
model = tf.keras.Sequential([tf.keras.layers.Dense(1)])
model.compile(tf.keras.optimizers.SGD(0.1), "mse")
model.fit(x, x @ tf.constant([[2.0], [-1.0], [0.5]]), epochs=10, verbose=0)
model.save("model.keras")
print(*tf.keras.models.load_model("model.keras").weights[0].numpy().round(2).ravel())
"""


@pytest.mark.skipif(not importlib.util.find_spec("keras"), reason="needs the keras extra")
def test_a_keras_model_trains(tmp_path):
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, text=True)
    assert printed.split() == ["2.0", "-1.0", "0.5"]
