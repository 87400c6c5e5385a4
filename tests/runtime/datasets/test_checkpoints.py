"""An iterator that is restored gives what the saved one would have given."""

from pathlib import Path

import numpy as np
import pytest

import tapeflow as tf
from tapeflow._src.data.stages import workers

Dataset = tf.data.Dataset
SAMPLES = Path(__file__).parents[1] / "files" / "samples"


def stream():
    return Dataset.range(12).map(lambda x: x)


def lines(folder):
    with tf.io.TFRecordWriter(folder / "records", "GZIP") as writer:
        for i in range(9):
            writer.write(b"%d" % i)
    (folder / "text").write_text("h\n" + "".join(f"{i}\n" for i in range(9)))
    return Dataset.zip(
        tf.data.TFRecordDataset([folder / "records"] * 2, "GZIP", num_parallel_reads=2),
        tf.data.experimental.CsvDataset([folder / "text"] * 2, [0], header=True),
        tf.data.FixedLengthRecordDataset([folder / "text"] * 2, 2, 1, 1),
    )


PIPELINES = {
    "gathered": lambda _: Dataset.range(9).shuffle(5).repeat(3).skip(1).batch(2),
    "shuffled": lambda _: stream().map(tf.strings.as_string).shuffle(5).repeat(2).prefetch(3),
    "random": lambda _: stream().map(lambda _: tf.random.uniform([]), 3).repeat(2),
    "cached": lambda _: stream().cache().shuffle(4).batch(4).repeat(4),
    "cached in a file": lambda folder: stream().take(4).cache(folder / "cache").repeat(4),
    "windows": lambda _: stream().window(3, 2).shuffle(2).interleave(lambda x: x, 2, 1, 2),
    "groups": lambda _: stream().group_by_window(lambda x: x % 3, lambda _, window: window, 3),
    "scanned": lambda _: stream().scan(np.int64(0), lambda s, x: (s + x, s)).batch(5).unbatch(),
    "sampled": lambda _: Dataset.sample_from_datasets([stream(), stream()]).unique(),
    "joined": lambda _: stream().take(3).concatenate(stream()).take_while(lambda x: x < 9),
    "generated": lambda _: Dataset.from_generator(lambda: range(12), tf.bfloat16).prefetch(2),
    "files": lines,
}


def rest(iterator):
    return [[np.asarray(x).tolist() for x in tf.nest.flatten(each)] for each in iterator]


@pytest.mark.parametrize("taken", [0, 2, 7])
@pytest.mark.parametrize("name", PIPELINES)
def test_a_new_pipeline_goes_on_from_there(name, taken, tmp_path, monkeypatch):
    monkeypatch.setattr(workers.Pace, "is_slow", lambda self, seconds: True)
    old, new = (iter(PIPELINES[name](tmp_path)) for _ in range(2))
    for _ in range(taken):
        next(old)
    path = tf.train.Checkpoint(iterator=old).save(tmp_path / "run")
    expected = rest(old)
    tf.train.Checkpoint(iterator=new).restore(path).assert_consumed()
    assert rest(new) == expected != []


def test_a_traced_function_follows_a_restore(tmp_path):
    module = tf.Module()
    module.iterator = iter(stream())
    step, checkpoint = tf.function(lambda: next(module.iterator)), tf.train.Checkpoint(m=module)
    step()
    path = checkpoint.save(tmp_path / "run")
    assert len(list(module.iterator)) == 11
    checkpoint.restore(path)
    assert step() == 1


def test_an_error_that_was_waiting_is_raised_after_the_restore(tmp_path):
    def iterator():
        return iter(Dataset.from_generator(lambda: [0, "a", 2], tf.int32).prefetch(3))

    old, new = iterator(), iterator()
    next(old)
    tf.train.Checkpoint(it=new).restore(tf.train.Checkpoint(it=old).save(tmp_path / "run"))
    with pytest.raises(tf.errors.InvalidArgumentError, match="does not fit its signature"):
        next(new)
    assert list(new) == [2]


@pytest.mark.parametrize("other", [lambda: stream().batch(2), lambda: stream().repeat()])
def test_another_pipeline_is_refused_before_anything_changes(other, tmp_path):
    variable = tf.Variable(1)
    path = tf.train.Checkpoint(it=iter(stream()), v=variable).save(tmp_path / "run")
    variable.assign(2)
    with pytest.raises(ValueError, match="it is an iterator, but another dataset was saved"):
        tf.train.Checkpoint(it=iter(other()), v=variable).restore(path)
    assert variable == 2


def sample_pipeline():
    rows = Dataset.range(6).shuffle(4, seed=1).batch(2).unbatch().repeat(2)
    return rows.map(tf.strings.as_string).shuffle(3, seed=2).prefetch(1)


def test_the_stored_samples_open():
    iterator = sample_pipeline().as_numpy_iterator()
    tf.train.Checkpoint(it=iterator).read(SAMPLES / "dataset-1" / "iterator").assert_consumed()
    assert list(iterator) == list(sample_pipeline().skip(3).as_numpy_iterator())
    assert rest(Dataset.load(SAMPLES / "dataset-1")) == [[b"a", 1.5], [b"b", 2.5]]
