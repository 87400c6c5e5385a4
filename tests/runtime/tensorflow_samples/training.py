"""Models of Keras 2 and 3, and runs that are to go on."""

import importlib

import numpy as np

from tensorflow_samples.data import floats

_IMAGES, _LABELS = floats(6, 8, 8, 2), np.int32([0, 1, 2, 0, 1, 2])


def _network(keras):
    keras.utils.set_random_seed(0)
    layers = keras.layers
    return keras.Sequential(
        [
            keras.Input((8, 8, 2)),
            layers.Conv2D(4, 3, activation="swish"),
            layers.BatchNormalization(),
            layers.MaxPool2D(),
            layers.Flatten(),
            layers.Dense(3),
        ]
    )


def _fine_tuned(tf, model, predict):
    """The losses of 20 steps."""
    optimizer, losses = _optimizers(tf).SGD(0.02, momentum=0.5), []
    for _ in range(20):
        with tf.GradientTape() as tape:
            logits = predict(tf.constant(_IMAGES))
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(_LABELS, logits))
        variables = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
        losses.append(loss)
    return tf.stack(losses)


def _optimizers(tf):
    return (
        importlib.import_module("keras").optimizers
        if tf.__name__ == "tensorflow"
        else tf.optimizers
    )


class Keras3:
    @staticmethod
    def save(tf, path):
        keras = importlib.import_module("keras")
        model, archive = _network(keras), keras.export.ExportArchive()
        specs = [tf.TensorSpec([None, 8, 8, 2], name="images")]
        archive.track(model)
        archive.add_endpoint("serve", lambda x: model(x), specs)
        archive.add_endpoint("train", lambda x: model(x, training=True), specs)
        archive.write_out(path, verbose=False)

    @staticmethod
    def use(tf, path):
        model = tf.saved_model.load(path)
        losses = _fine_tuned(tf, model, model.train)
        return losses, model.serve(_IMAGES[:1]), [each.name for each in model.variables]


class Keras2:
    @staticmethod
    def save(tf, path):
        keras = importlib.import_module("tf_keras")
        model = _network(keras)
        model.compile(keras.optimizers.legacy.Adam(), "mse")
        model.train_on_batch(_IMAGES, floats(6, 3))
        model.save(path)

    @staticmethod
    def use(tf, path):
        model = tf.saved_model.load(path)
        losses = _fine_tuned(tf, model, lambda x: model(x, training=True))
        return losses, model(_IMAGES[:2]), model.signatures["serving_default"](tf.constant(_IMAGES))


class _Run:
    """Two steps, a checkpoint, and two more steps in a program that starts afresh."""

    @classmethod
    def parts(cls, tf):
        model = tf.Module()
        model.layers = [tf.Variable(floats(2, 2), name="first"), {"bias": tf.Variable([0.0, 1.0])}]
        optimizer = cls.theirs() if tf.__name__ == "tensorflow" else cls.ours(tf)
        generator = tf.random.Generator.from_seed(1)
        return tf.train.Checkpoint(model=model, optimizer=optimizer, generator=generator)

    @staticmethod
    def steps(tf, run):
        variables = [run.model.layers[1]["bias"], run.model.layers[0]]
        for _ in range(2):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(
                    (run.generator.normal([3, 2]) @ variables[1] + variables[0]) ** 2
                )
            run.optimizer.apply_gradients(
                zip(tape.gradient(loss, variables), variables, strict=True)
            )
        return [each.read_value() for each in variables]

    @classmethod
    def save(cls, tf, path):
        run = cls.parts(tf)
        cls.steps(tf, run)
        run.optimizer.learning_rate = 0.05
        tf.train.CheckpointManager(run, path, 1).save()

    @classmethod
    def use(cls, tf, path):
        run = cls.parts(tf)
        if tf.__name__ == "tensorflow" and hasattr(run.optimizer, "build"):
            run.optimizer.build([run.model.layers[1]["bias"], run.model.layers[0]])
        status = run.restore(tf.train.latest_checkpoint(path))
        variables = cls.steps(tf, run)
        status.assert_consumed()
        return variables, run.save_counter.read_value()


class OnlyOptimizerAndTable:
    @staticmethod
    def parts(tf):
        table = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0.0)
        run = tf.train.Checkpoint(optimizer=_optimizers(tf).SGD(0.1, momentum=0.9), table=table)
        variables = [tf.Variable([0.0]), tf.Variable([0.0])]
        run.optimizer.build(variables)
        return run, variables

    @classmethod
    def save(cls, tf, path):
        run, variables = cls.parts(tf)
        run.optimizer.apply([tf.constant([1.0]), tf.constant([5.0])], variables)
        run.table.insert(["a"], [2.0])
        run.write(f"{path}/state")

    @classmethod
    def use(cls, tf, path):
        run, variables = cls.parts(tf)
        run.read(f"{path}/state").assert_consumed()
        before = tf.stack(variables)
        run.optimizer.apply([tf.constant([0.0])] * 2, variables)
        return tf.stack(variables) - before, run.table.lookup(tf.constant(["a", "b"]))


def _run(package, name, **settings):
    class Run(_Run):
        @staticmethod
        def theirs():
            module, _, part = package.partition(".")
            optimizers = importlib.import_module(module).optimizers
            return getattr(getattr(optimizers, part) if part else optimizers, name)(0.1, **settings)

        @staticmethod
        def ours(tf):
            return getattr(tf.optimizers, name)(0.1, **settings)

    return Run


Keras3Adam = _run("keras", "Adam", amsgrad=True)
Keras3AdamW = _run("keras", "AdamW", use_ema=True, ema_overwrite_frequency=3)
Keras3SGD = _run("keras", "SGD", momentum=0.9)
Keras3PlainSGD = _run("keras", "SGD")
Keras2Adam = _run("tf_keras", "Adam")
Keras2SGD = _run("tf_keras", "SGD", momentum=0.9)
OlderAdam = _run("tf_keras.legacy", "Adam", amsgrad=True)
OlderSGD = _run("tf_keras.legacy", "SGD", momentum=0.9)
