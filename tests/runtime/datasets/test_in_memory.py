"""Batches of data in memory take one gather, and give what a step for each row gives."""

import random
import sys
import tracemalloc

import numpy as np
import pytest

import tapeflow as tf

Dataset = tf.data.Dataset


def python_calls(action):
    count = 0

    def note(frame, event, argument):
        nonlocal count
        count += event in ("call", "c_call")

    sys.setprofile(note)
    try:
        action()
    finally:
        sys.setprofile(None)
    return count


def filled_cache(rows):
    cached = rows.map(lambda x, y: (x + 1, y)).cache()
    list(cached)
    return cached.shuffle(100)


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows,
        lambda rows: rows.shuffle(10_000),
        lambda rows: rows.cache().shuffle(100).repeat(2).skip(5).shard(2, 1).prefetch(1),
        lambda rows: Dataset.zip(rows, rows).enumerate().shuffle(50),
        filled_cache,
    ],
)
def test_python_takes_no_step_for_each_row(change):
    batches = change(Dataset.from_tensor_slices((np.ones((8000, 3)), ["a"] * 8000))).batch(2000)
    assert python_calls(lambda: list(batches)) < 2000


@pytest.mark.parametrize("seed", range(20))
def test_gathered_batches_equal_stacked_ones(seed):
    def batches(dataset):
        chance = random.Random(seed)
        for _ in range(4):
            size = chance.choice([1, 2, 7, 300, 2000])
            steps = [("shuffle", size, seed), ("shuffle", size, seed, False), ("repeat", 2)]
            steps += [("skip", size % 9), ("take", 3 * size), ("shard", 3, size % 3)]
            method, *arguments = chance.choice(steps)
            dataset = getattr(dataset, method)(*arguments)
        dataset = dataset.batch(chance.choice([5, 64]), drop_remainder=seed % 2 == 1)
        return len(dataset), [[x.numpy().tolist() for x in dataset] for _ in range(2)]

    assert batches(Dataset.range(700)) == batches(Dataset.range(700).map(lambda x: x))


@pytest.mark.parametrize("is_mapped", [False, True])
def test_memory_does_not_grow_with_the_elements_read(is_mapped):
    numbers = Dataset.range(10**15).map(lambda x: x) if is_mapped else Dataset.range(10**15)
    iterator = iter(numbers.shuffle(50).window(4).flat_map(lambda window: window.batch(4)))
    next(iterator)
    tracemalloc.start()
    try:
        for _ in range(1000):
            next(iterator)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 100_000


def test_a_pass_that_is_given_up_or_fails_is_not_cached(tmp_path):
    divisor = tf.Variable(0, dtype=tf.int64)
    for name in ("", tmp_path / "cache"):
        divisor.assign(1)
        cached = Dataset.range(3).map(lambda x: 6 // (x - divisor)).cache(name)
        next(iter(cached))
        assert list(cached.ignore_errors().as_numpy_iterator()) == [-6, 6]
        assert list(tmp_path.iterdir()) == []
        for value in (-1, 1):
            divisor.assign(value)
            assert list(cached.as_numpy_iterator()) == [6, 3, 2]


def test_a_cache_of_known_length_is_whole_at_its_last_element(tmp_path):
    for name in ("", tmp_path / "cache"):
        cached = Dataset.range(3).map(lambda _: tf.random.uniform([])).cache(name)
        assert list(cached.take(3)) == list(cached)


def test_sizes_may_be_whole_floats_and_a_generator_may_give_what_converts():
    assert len(Dataset.range(10).take(np.floor(4.5)).batch(2.0)) == 2
    with pytest.raises(TypeError):
        Dataset.range(10).take(1.5)
    assert list(Dataset.from_generator(lambda: [tf.constant(1)], tf.float64)) == [1.0]
    spec = tf.RaggedTensorSpec([None, None], tf.int64)
    rows = Dataset.from_generator(lambda: [[[1], []], np.ones((1, 1), int)], output_signature=spec)
    assert [each.to_list() for each in rows] == [[[1], []], [[1]]]


def test_the_dataset_keeps_what_the_array_held():
    array = np.zeros(2)
    dataset = Dataset.from_tensor_slices(array)
    array += 1
    assert list(dataset.as_numpy_iterator()) == [0, 0]


def test_rejection_resampling_balances_classes():
    labels = Dataset.range(4000).map(lambda x: tf.cast(x % 10 == 0, tf.int32))
    for initial in ([0.9, 0.1], None):
        pairs = labels.rejection_resample(lambda x: x, [0.5, 0.5], initial, seed=1)
        assert np.mean([x for _, x in pairs.as_numpy_iterator()]) == pytest.approx(0.5, abs=0.07)


def test_options_merge_and_refuse_unknown_names():
    first, second = tf.data.Options(), tf.data.Options()
    first.deterministic, second.threading.private_threadpool_size = False, 3
    merged = Dataset.range(1).with_options(first).batch(1).with_options(second).options()
    assert (merged.deterministic, merged.threading.private_threadpool_size) == (False, 3)
    with pytest.raises(AttributeError, match="no option `determinstic`"):
        first.determinstic = True
