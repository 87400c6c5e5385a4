"""TensorFlow's checkpoints. The samples' own programs check that each run goes on alike."""

import shutil

import numpy as np
import pytest
from tensorflow_samples import SAMPLES
from tensorflow_samples import writing as w

import tapeflow as tf
from tapeflow._native import crc32c
from tapeflow._src.io.fields import Malformed
from tapeflow._src.saving.tensorflow.snappy import decompressed

RUN = SAMPLES["Keras3Adam"]


@pytest.fixture
def directory(samples, tmp_path):
    return shutil.copytree(samples / "Keras3Adam", tmp_path / "run")


def test_the_checksum_is_castagnolis(isa):
    text = b"123456789"
    assert crc32c(text, 0) == crc32c(text[2:], crc32c(text[:2], 0)) == 0xE3069283


def test_snappy_is_undone():
    literals = b"\x04ab" + b"\xf0\x45" + b"c" * 70
    copies = b"\x05\x48" + b"\x16\x04\x00" + b"\x07\x53\x00\x00\x00"
    whole = b"ab" + b"c" * 70 + b"abccc" + b"bcccbc" + b"ab"
    packed = bytes([len(whole)]) + literals + copies
    assert decompressed(packed) == whole
    for damaged in (packed[:-1], packed + b"\0a", b"\x09\x05\x01", w.varint(1 << 40)):
        with pytest.raises(Malformed):
            decompressed(damaged)


def test_a_manager_goes_on_in_tensorflows_directory_and_leaves_its_files(directory):
    theirs = {path: path.read_bytes() for path in directory.glob("ckpt-1.*")}
    run, again = RUN.parts(tf), RUN.parts(tf)
    manager = tf.train.CheckpointManager(run, directory, 1)
    run.restore(manager.latest_checkpoint)
    RUN.steps(tf, run)
    assert [manager.save()[-6:] for _ in range(2)] == ["ckpt-2", "ckpt-3"]
    assert {path: path.read_bytes() for path in theirs} == theirs
    again.restore(tf.train.latest_checkpoint(directory)).assert_consumed()
    np.testing.assert_equal(*([x.numpy() for x in RUN.steps(tf, each)] for each in (run, again)))


def test_values_wait_for_variables_that_are_made_later(directory):
    model, whole = tf.Module(), RUN.parts(tf)
    whole.restore(directory / "ckpt-1")
    status = tf.train.Checkpoint(model=model).restore(directory / "ckpt-1").expect_partial()
    shutil.rmtree(directory)
    model.layers = [tf.Variable(tf.zeros([2, 2]))]
    status.assert_nontrivial_match()
    np.testing.assert_array_equal(model.layers[0], whole.model.layers[0])


def test_a_checkpoint_of_tensorflow_1_is_restored_by_its_names(samples):
    prefix, bias = samples / "OldVariables/variables/variables", tf.Variable([0.0, 0.0])
    tf.train.Checkpoint(dense={"bias": bias}).restore(prefix, allow_extra=True)
    np.testing.assert_array_equal(bias, tf.train.load_variable(prefix, "dense/bias:0"))


def test_a_loaded_model_takes_a_checkpoint_of_the_same_model(samples):
    model = tf.saved_model.load(samples / "Keras2")
    kernel = model.trainable_variables[0]
    saved = kernel.numpy()
    kernel.assign(kernel * 0)
    prefix = samples / "Keras2/variables/variables"
    tf.train.Checkpoint(model).restore(prefix, allow_missing=True).expect_partial()
    np.testing.assert_array_equal(kernel, saved)


@pytest.mark.parametrize("listed", ["/gone/caf\\303\\251/ckpt-1", "C:\\\\runs\\\\ckpt-1", "ckpt-1"])
def test_the_latest_is_found_after_the_directory_has_moved(listed, directory):
    (directory / "checkpoint").write_bytes(f'model_checkpoint_path: "{listed}"\r\n'.encode())
    assert tf.train.latest_checkpoint(directory) == str(directory / "ckpt-1")


def test_a_damaged_value_changes_nothing(directory):
    data = directory / "ckpt-1.data-00000-of-00001"
    first = tf.train.load_variable(directory, "save_counter/.ATTRIBUTES/VARIABLE_VALUE")
    rate = np.float32(0.05).tobytes()
    data.write_bytes(data.read_bytes().replace(rate, bytes(4)))
    run = RUN.parts(tf)
    before = run.model.layers[0].numpy()
    with pytest.raises(tf.errors.DataLossError, match=r"checksum is wrong for .*learning_rate"):
        run.restore(directory / "ckpt-1")
    assert first == 1
    np.testing.assert_array_equal(run.model.layers[0], before)


def test_a_large_variable_is_restored_in_parts(tmp_path):
    values = np.arange(3_000_000, dtype=np.float32).reshape(1000, -1)
    values.tofile(tmp_path / "c.data-00000-of-00001")
    (tmp_path / "c.index").write_bytes(w.index(w.HEADER | {b"table": w.entry(values)}))
    checkpoint = tf.train.Checkpoint(table=tf.Variable(tf.zeros(values.shape)))
    checkpoint.restore(tmp_path / "c")
    np.testing.assert_array_equal(checkpoint.table, values)


def test_a_reader_reads_our_checkpoints_too(tmp_path):
    reader = tf.train.load_checkpoint(
        tf.train.Checkpoint(x=tf.Variable([1, 2])).write(tmp_path / "c")
    )
    assert reader.get_tensor("x").tolist() == [1, 2]
    assert reader.get_variable_to_dtype_map()["x"] is tf.int32
    with pytest.raises(tf.errors.NotFoundError, match="no variable 'y'"):
        reader.get_tensor("y")
