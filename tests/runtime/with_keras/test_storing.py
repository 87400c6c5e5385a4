import keras
import numpy as np
import pytest
import tensorflow as tf
from keras_kit import X, assert_same_weights, classifier, losses
from numpy.testing import assert_allclose


def test_training_goes_on_from_a_checkpoint_whose_slots_are_made_later(tmp_path):
    losses(model := classifier())
    path = tf.train.Checkpoint(model=model).save(tmp_path / "checkpoint")
    resumed = classifier()
    status = tf.train.Checkpoint(model=resumed).restore(path)
    assert_allclose(losses(resumed), losses(model), rtol=1e-6)
    status.assert_consumed()


def test_a_checkpoint_restores_a_layer_that_is_built_later(tmp_path):
    layer, unbuilt = keras.layers.Dense(2), keras.layers.Dense(2)
    expected = layer(X)
    path = tf.train.Checkpoint(layer=layer).save(tmp_path / "layer")
    tf.train.Checkpoint(layer=unbuilt).restore(path)
    assert_allclose(unbuilt(X), expected)


def test_a_layers_checkpoint_holds_nothing_of_the_models_that_it_is_in(tmp_path):
    path = tf.train.Checkpoint(layer=classifier().get_layer("hidden")).write(tmp_path / "layer")
    assert sorted(shape for _, shape in tf.train.list_variables(path)) == [[], [4, 8], [8]]


def test_a_module_has_the_variables_of_its_layers():
    module = tf.Module()
    module.layers = [keras.layers.Dense(2), keras.layers.BatchNormalization()]
    module.layers[1](module.layers[0](X))
    assert (len(module.variables), len(module.trainable_variables)) == (6, 4)
    module.layers[0].trainable = False
    assert {each.name for each in module.trainable_variables} == {"gamma", "beta"}


@pytest.mark.parametrize("name", ["model.keras", "model.h5"])
def test_kerass_own_files_load(name, tmp_path):
    losses(model := classifier())
    model.save(tmp_path / name)
    assert_same_weights(keras.saving.load_model(tmp_path / name), model, tolerance=0)


def test_an_export_serves_and_can_be_a_layer_again(tmp_path):
    losses(model := classifier())
    model.export(tmp_path, verbose=False)
    loaded = tf.saved_model.load(tmp_path)
    assert_allclose(loaded.serve(X), model(X), atol=1e-6)
    assert len(loaded.trainable_variables) == 4
    assert_allclose(keras.layers.TFSMLayer(str(tmp_path))(X), model(X), atol=1e-6)


def test_a_trained_model_is_saved_with_a_signature_for_any_batch(tmp_path):
    model = keras.Sequential([keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    losses(model)
    tf.saved_model.save(model, tmp_path)
    (result,) = tf.saved_model.load(tmp_path).signatures["serving_default"](X).values()
    assert_allclose(result, model(X), atol=1e-6)


def test_an_archive_takes_tables_and_functions_that_have_been_called(tmp_path):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a"], [7]), -1)
    (find := tf.function(table.lookup))(tf.constant("a"))
    archive = keras.export.ExportArchive()
    archive.track(table)
    archive.add_endpoint("find", find)
    archive.write_out(tmp_path, verbose=False)
    assert tf.saved_model.load(tmp_path).find(tf.constant("a")) == 7


def test_a_model_of_text_is_exported_with_its_vocabulary(tmp_path):
    texts = np.array(["The cat sat.", "the dog", "a cat, a dog"], object)
    vectorize = keras.layers.TextVectorization(output_sequence_length=4)
    vectorize.adapt(texts)
    model = keras.Sequential([keras.Input((), dtype="string"), vectorize])
    words = np.array(vectorize.get_vocabulary())[model(tf.constant(texts))[0]]
    assert words.tolist() == ["the", "cat", "sat", ""]
    model.export(tmp_path / "export", verbose=False)
    model.save(tmp_path / "model.keras")
    for loaded in (
        tf.saved_model.load(tmp_path / "export").serve,
        keras.saving.load_model(tmp_path / "model.keras"),
    ):
        assert_allclose(loaded(tf.constant(texts)), model(tf.constant(texts)))


def test_a_sequential_that_is_built_after_its_restore_gets_each_layers_own_weights(tmp_path):
    saved, restored = (keras.Sequential([keras.layers.Dense(4) for _ in range(3)]) for _ in "ab")
    expected = saved(X)
    path = tf.train.Checkpoint(model=saved).save(tmp_path / "c")
    status = tf.train.Checkpoint(model=restored).restore(path)
    np.testing.assert_array_equal(restored(X), expected)
    status.assert_consumed()
