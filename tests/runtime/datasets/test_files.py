"""Records, tables and stored datasets, beyond the cases recorded from TensorFlow."""

import gzip
import pickle
import random

import fsspec
import pytest

import tapeflow as tf

Dataset = tf.data.Dataset


def test_examples_are_written_read_and_parsed_on_any_filesystem():
    tf.io.gfile.register_filesystem("records", fsspec.filesystem("memory"))
    for shard in range(2):
        with tf.io.TFRecordWriter(f"records://bucket/é {shard}.tfrecord", "GZIP") as writer:
            example = tf.train.Example()
            example.features.feature["n"].int64_list.value.extend([shard, -7])
            writer.write(pickle.loads(pickle.dumps(example)).SerializeToString())
    paths = Dataset.list_files("records://bucket/*.tfrecord", shuffle=False)
    records = paths.interleave(lambda path: tf.data.TFRecordDataset(path, "GZIP")).batch(2)
    parsed = records.map(lambda x: tf.io.parse_example(x, {"n": tf.io.FixedLenFeature(2, "int64")}))
    assert parsed.get_single_element()["n"].numpy().tolist() == [[0, -7], [1, -7]]


def test_a_writer_that_is_dropped_finishes_its_file(tmp_path):
    tf.io.TFRecordWriter(tmp_path / "file", "ZLIB").write("é")
    assert list(tf.data.TFRecordDataset(tmp_path / "file", "ZLIB")) == ["é"]


def test_a_wrong_compression_and_a_cut_file_are_named(tmp_path):
    (tmp_path / "cut").write_bytes(gzip.compress(b"line\n" * 99)[:-9])
    for dataset, reason in [
        (tf.data.TFRecordDataset(tmp_path / "cut"), "check the compression_type"),
        (tf.data.TextLineDataset(tmp_path / "cut", "ZLIB"), "check the compression_type"),
        (tf.data.TextLineDataset(tmp_path / "cut", "GZIP"), "cut short"),
    ]:
        with pytest.raises(tf.errors.DataLossError, match=f"cut: .*{reason}"):
            list(dataset)


def test_a_spreadsheets_csv_reads_as_a_clean_one(tmp_path):
    (tmp_path / "a.csv").write_bytes(b'\xef\xbb\xbf"n",s\r\n1,a\r\n\r\n2,"b"\r\n\r\n')
    batches = tf.data.experimental.make_csv_dataset(
        tmp_path / "a.csv", 9, num_epochs=1, shuffle=False
    )
    (batch,) = batches.as_numpy_iterator()
    assert {key: x.tolist() for key, x in batch.items()} == {"n": [1, 2], "s": [b"a", b"b"]}


def test_a_stray_quote_spoils_only_its_row(tmp_path):
    (tmp_path / "a.csv").write_bytes(b'1,a\n2,5" nail\n3,c\n')
    rows = tf.data.experimental.CsvDataset(tmp_path / "a.csv", [0, ""])
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"a\.csv: at byte 4, field 1"):
        list(rows)
    assert [n for n, _ in rows.ignore_errors()] == [1, 3]


def mixed():
    ragged, sparse = tf.ragged.constant([["a"], []]), tf.sparse.from_dense([[0, 1], [2, 0]])
    return Dataset.from_tensor_slices({"r": ragged, "rest": (sparse, [True, False], None)})


def test_a_saved_dataset_loads_with_its_specs(tmp_path):
    mixed().save(tmp_path / "new folder")
    loaded = Dataset.load(tmp_path / "new folder")
    assert loaded.element_spec == mixed().element_spec
    assert repr(list(loaded.batch(2))) == repr(list(mixed().batch(2)))


def test_a_cache_file_serves_another_pipeline_only_if_that_fits(tmp_path):
    list(Dataset.range(2).cache(tmp_path / "cache"))
    assert list(Dataset.range(9).cache(tmp_path / "cache")) == [0, 1]
    with pytest.raises(tf.errors.InvalidArgumentError, match="delete it"):
        list(Dataset.from_tensors("a").cache(tmp_path / "cache"))


def test_damage_to_a_saved_dataset_is_always_noticed(tmp_path):
    mixed().save(tmp_path)
    (path,) = tmp_path.iterdir()
    whole, chance = path.read_bytes(), random.Random(0)
    for place in [len(whole) - 21, *chance.sample(range(len(whole)), 30)]:
        flipped = whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :]
        for damaged in (whole[:place], flipped):
            path.write_bytes(damaged)
            with pytest.raises(tf.errors.DataLossError):
                list(Dataset.load(tmp_path))


def test_a_large_tensor_is_parsed_without_harm_to_its_string():
    x = tf.range(50_000, dtype=tf.float64)
    text = tf.io.serialize_tensor(x)
    assert all(tf.reduce_all(tf.io.parse_tensor(text, tf.float64) == x) for _ in range(2))
    with pytest.raises(tf.errors.InvalidArgumentError, match="no serialized tensor"):
        tf.io.parse_tensor(text.numpy()[:-1], tf.float64)
