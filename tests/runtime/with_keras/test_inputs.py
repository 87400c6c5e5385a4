import pickle

import keras
import numpy as np
import tensorflow as tf
from numpy.testing import assert_allclose


def test_images_are_read_from_a_folder_and_augmented(tmp_path):
    for label, level in (("dark", 10), ("light", 200)):
        (tmp_path / label).mkdir()
        keras.utils.save_img(tmp_path / label / "0.png", np.full((9, 9, 3), level), scale=False)
    dataset = keras.utils.image_dataset_from_directory(tmp_path, image_size=(6, 6), verbose=False)
    layers = keras.layers
    augment = keras.Sequential([layers.RandomFlip(), layers.RandomRotation(0.2)])
    ((images, labels),) = dataset.map(lambda x, y: (augment(x, training=True), y))
    assert_allclose(tf.reduce_mean(images, (1, 2, 3)), np.array([10, 200])[labels], rtol=1e-5)


def test_an_application_predicts_as_it_does_eagerly():
    model = keras.applications.MobileNet((32, 32, 3), alpha=0.25, weights=None, classes=3)
    images = np.random.default_rng(0).uniform(size=(2, 32, 32, 3))
    assert_allclose(model.predict(images, verbose=0), model(images), atol=1e-6)


def test_shapes_are_inferred_through_tensorflows_ops():
    layer = keras.layers.Lambda(lambda x: tf.concat([x, tf.ones_like(x)[:, :1]], 1))
    assert layer(keras.Input((3, None))).shape == (None, 4, None)


def test_ragged_and_sparse_inputs_are_batched():
    ragged = tf.ragged.constant([[1, 2], [3], [1, 1, 4]])
    model = keras.Sequential([keras.layers.IntegerLookup(vocabulary=[1, 3])])
    assert model.predict(ragged, batch_size=2, verbose=0).to_list() == [[1, 0], [2], [1, 1, 0]]
    dense, model = np.eye(5, dtype="float32"), keras.Sequential([keras.layers.Dense(2)])
    found = model.predict(tf.sparse.from_dense(dense), batch_size=2, verbose=0)
    assert_allclose(found, model(dense))


def test_their_pickles_do_not_need_the_stand_in():
    stored = pickle.dumps([tf.ragged.constant([[1], []]), tf.sparse.from_dense([0, 2])])
    ragged, sparse = pickle.loads(stored)
    assert (ragged.to_list(), tf.sparse.to_dense(sparse).numpy().tolist()) == ([[1], []], [0, 2])
    assert b"tensorflow" not in stored
