"""Small files that TensorFlow wrote, with what it answered when it read them again.

Each class here has `save(tf, path)`, which only TensorFlow runs, and most have `use(tf, path)`,
which both run. To write `samples.zip` anew, with tensorflow-cpu and tf_keras installed:

    cd tests/runtime && python -m tensorflow_samples
"""

from pathlib import Path

import numpy as np

from tensorflow_samples import first_generation, second_generation, text, training

ARCHIVE = Path(__file__).with_name("samples.zip")
SAMPLES = {
    name: each
    for module in (first_generation, second_generation, text, training)
    for name, each in vars(module).items()
    if isinstance(each, type) and "save" in dir(each) and not name.startswith("_")
}


def answers_of(tf, sample, path):
    results = tf.nest.flatten(sample.use(tf, str(path)), expand_composites=True)
    arrays = [np.asarray(each) for each in results]
    return [each.astype(bytes) if each.dtype == object else each for each in arrays]
