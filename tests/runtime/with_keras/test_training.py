import keras
import numpy as np
import pytest
import tensorflow as tf
from keras_kit import X, Y, assert_same_weights, classifier, losses
from numpy.testing import assert_allclose

TENSORFLOWS_LOSSES = [
    0.7581782,
    0.7477204,
    0.7382278,
]


@pytest.fixture(scope="module")
def trained():
    model = classifier()
    assert_allclose(losses(model), TENSORFLOWS_LOSSES, rtol=1e-5)
    return model


@pytest.mark.parametrize(
    "options", [{"steps_per_execution": 3}, {"run_eagerly": True}, {"jit_compile": True}]
)
def test_every_way_to_run_the_steps_trains_alike(trained, options):
    model = classifier(**options)
    assert_allclose(losses(model), TENSORFLOWS_LOSSES, rtol=1e-5)
    assert_allclose(model.predict(X, batch_size=7, verbose=0), trained(X), atol=1e-5)
    assert_allclose(model.evaluate(X, Y, verbose=0), trained.evaluate(X, Y, verbose=0), rtol=1e-5)


def test_tensors_datasets_and_generators_are_taken_as_arrays_are(trained):
    def batches():
        while True:
            yield from ((X[i : i + 16], Y[i : i + 16]) for i in range(0, 50, 16))

    dataset = tf.data.Dataset.from_tensor_slices((X, Y)).batch(16)
    for x, y, options in (
        (tf.constant(X), tf.constant(Y), {}),
        (dataset, None, {"shuffle": False}),
        (batches(), None, {"shuffle": False, "steps_per_epoch": 4}),
    ):
        losses(model := classifier(), x, y, **options)
        assert_same_weights(model, trained)


def step(model, optimizer, x, y):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(y, model(x)))
    variables = model.trainable_variables
    optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
    return loss


def test_a_custom_train_step_may_branch_on_tensors(trained):
    class Custom(keras.Model):
        metrics = ()

        def train_step(self, data):
            loss = step(self, self.optimizer, *data)
            if loss > 100:
                loss *= 0
            return {"loss": loss}

    losses(model := classifier(kind=Custom))
    assert_same_weights(model, trained)


@pytest.mark.parametrize("adam", [keras.optimizers.Adam, tf.optimizers.Adam])
@pytest.mark.parametrize("run", [step, tf.function(step)], ids=["eager", "traced"])
def test_a_custom_loop_trains_alike_with_either_optimizer(trained, adam, run):
    model, optimizer = classifier(), adam()
    for x, y in tf.data.Dataset.from_tensor_slices((X, Y)).batch(16).repeat(3):
        run(model, optimizer, x, y)
    assert_same_weights(model, trained)


def test_a_models_call_may_be_a_traced_function():
    class Traced(keras.Model):
        def build(self, shape):
            self.dense = keras.layers.Dense(1)

        @tf.function
        def call(self, x, training=False):
            return self.dense(x) if tf.size(x) > 0 else tf.zeros([0, 1])

    model = Traced()
    model.compile("sgd", "mse")
    first, *_, last = losses(model)
    assert last < first


def test_our_optimizers_keep_a_layers_constraint():
    layer = keras.layers.Dense(1, kernel_constraint="non_neg")
    layer.build((None, 2))
    tf.optimizers.SGD(1.0).apply_gradients([(tf.fill((2, 1), 9.0), layer.kernel)])
    assert layer.kernel.numpy().tolist() == [[0], [0]]


def test_callbacks_change_the_rate_save_and_stop(tmp_path):
    model, path = classifier(), tmp_path / "best.keras"
    callbacks = [
        keras.callbacks.LearningRateScheduler(lambda epoch, rate: 0.0 if epoch else 0.1),
        keras.callbacks.ModelCheckpoint(path, save_best_only=True),
        keras.callbacks.EarlyStopping(),
    ]
    history = model.fit(X, Y, epochs=9, validation_split=0.2, callbacks=callbacks, verbose=0)
    assert history.epoch == [0, 1]
    assert_same_weights(keras.saving.load_model(path), model, tolerance=0)


@pytest.mark.filterwarnings("ignore:.*does not support masking")  # It only hands none on.
@pytest.mark.parametrize("is_traced", [False, True])
def test_padding_is_masked(is_traced):
    layers = keras.layers
    model = keras.Sequential(
        [
            layers.Embedding(9, 4, mask_zero=True),
            layers.Dense(3),
            layers.Bidirectional(layers.LSTM(3)),
        ]
    )
    short = model(tf.constant([[1, 2]]))
    padded = (tf.function(model) if is_traced else model)(tf.constant([[1, 2, 0, 0]]))
    assert_allclose(padded, short, atol=1e-6)


def test_a_loss_finds_the_logits_behind_a_softmax():
    probabilities = keras.activations.softmax(tf.constant([[0.0, 100.0]]))
    loss = keras.losses.sparse_categorical_crossentropy(tf.constant([0]), probabilities)
    assert_allclose(loss, [100])


@pytest.mark.parametrize("policy", ["mixed_float16", "mixed_bfloat16"])
def test_mixed_precision_trains_as_float32_does(policy):
    keras.config.set_dtype_policy(policy)
    try:
        model = classifier()
    finally:
        keras.config.set_dtype_policy("float32")
    assert model.get_layer("hidden")(X).dtype == policy.removeprefix("mixed_")
    assert_allclose(losses(model), TENSORFLOWS_LOSSES, rtol=0.02)


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("settings", [{}, {"weight_decay": 0.5, "use_ema": True, "clipnorm": 9}])
def test_replicas_train_as_one_device_does(steps, settings):
    single = classifier(keras.optimizers.Adam(0.01, **settings))
    strategy = tf.distribute.MirroredStrategy()
    assert strategy.num_replicas_in_sync == 2
    with strategy.scope():
        model = classifier(keras.optimizers.Adam(0.01, **settings), steps_per_execution=steps)
    assert_allclose(losses(model), losses(single), rtol=1e-5)
    assert_same_weights(model, single)
    assert int(model.optimizer.iterations) == 12
    assert_allclose(model.evaluate(X, Y, verbose=0), single.evaluate(X, Y, verbose=0), rtol=1e-5)
    assert_allclose(model.predict(X[:49], batch_size=16, verbose=0), single(X[:49]), atol=1e-5)


def test_replicas_share_statistics_embeddings_and_seeds():
    tokens, layers = np.arange(200).reshape(50, 4) % 9, keras.layers
    with tf.distribute.MirroredStrategy().scope():
        model = keras.Sequential(
            [
                layers.Embedding(9, 4),
                layers.GRU(4),
                layers.BatchNormalization(),
                layers.Dropout(0.1),
                layers.Dense(1),
            ]
        )
        model.compile(keras.optimizers.Adam(0.05), "mse")
    first, *_, last = losses(model, tokens, tokens[:, 0] / 9)
    assert last < first
    assert model.layers[2].moving_mean.numpy().any()


@pytest.mark.parametrize("is_eager", [False, True])
def test_an_overflow_on_one_replica_makes_all_skip_the_step(is_eager):
    with tf.distribute.MirroredStrategy().scope():
        optimizer = keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(), initial_scale=8.0)
        model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
        model.compile(optimizer, "mse", run_eagerly=is_eager)
    before = model.get_weights()[0]
    model.fit(np.array([[1], [1e30]]), np.ones(2), batch_size=2, shuffle=False, verbose=0)
    assert (model.get_weights()[0], float(optimizer.dynamic_scale)) == (before, 4)


def test_replicas_count_a_regularizer_once():
    def trained():
        dense = keras.layers.Dense(1, kernel_initializer="ones", kernel_regularizer="l2")
        model = keras.Sequential([keras.Input((4,)), dense])
        model.compile("sgd", "mse")
        return losses(model)

    expected = trained()
    with tf.distribute.MirroredStrategy().scope():
        assert_allclose(trained(), expected, rtol=1e-5)
