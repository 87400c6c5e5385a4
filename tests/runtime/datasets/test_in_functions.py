"""Datasets and iterators inside tf.function."""

import gc
import weakref

import pytest

import tapeflow as tf
from tapeflow._src.data import iterator as iterators
from tapeflow._src.data import tracing

Dataset = tf.data.Dataset


def test_a_loop_trains_and_may_define_its_result():
    weight, optimizer = tf.Variable(0.0), tf.optimizers.SGD(0.25)

    @tf.function
    def train(dataset):
        for x, y in dataset:
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean((weight * x - y) ** 2)
            optimizer.apply([tape.gradient(loss, weight)], [weight])
        return loss

    assert train(Dataset.from_tensors((1.0, 3.0)).repeat(40).batch(2)) < 1e-8
    assert float(weight) == pytest.approx(3, abs=1e-4)


def test_a_break_takes_no_further_element():
    @tf.function
    def first_above(iterator, limit):
        for x in iterator:
            if x > limit:
                return x
        return tf.constant(-1, tf.int64)

    iterator = iter(Dataset.range(6))
    assert [int(first_above(iterator, 1)) for _ in range(5)] == [2, 3, 4, 5, -1]
    assert first_above.experimental_get_tracing_count() == 1


def test_a_captured_dataset_starts_anew_and_a_captured_iterator_goes_on():
    dataset = Dataset.range(1, 4)
    iterator = iter(dataset.repeat())

    @tf.function
    def products():
        total = tf.constant(0, tf.int64)
        for a, b in zip(dataset, tf.range(10, 12, dtype=tf.int64), strict=False):
            for c in Dataset.range(a):
                total += b + c
        return total, next(iterator)

    assert [tuple(map(int, products())) for _ in range(2)] == [(33, 1), (33, 2)]


def test_len_and_next_with_a_default_are_converted():
    @tf.function
    def described(dataset):
        iterator, default = iter(dataset), tf.constant(-1, tf.int64)
        return len(dataset), next(iterator, default), next(iterator, default)

    assert described(Dataset.range(7, 8)) == (1, 7, -1)
    with pytest.raises(tf.errors.InvalidArgumentError, match="no length"):
        described(Dataset.counter())


def test_a_branch_may_choose_a_dataset():
    @tf.function
    def chosen(flag):
        dataset = Dataset.range(4)
        if flag:
            dataset = dataset.skip(3)
        return dataset.cardinality(), dataset

    count, dataset = chosen(tf.constant(True))
    assert (count, list(dataset)) == (1, [3])


def test_a_function_lets_go_of_its_argument():
    def generator():
        yield from range(5)

    step = tf.function(lambda iterator: next(iterator))
    iterator, reference = iter(Dataset.from_generator(generator, tf.int32)), weakref.ref(generator)
    assert [step(iterator), step(iterator)] == [0, 1]
    del iterator, generator
    gc.collect()
    assert reference() is None


def test_pythons_own_iteration_is_refused_rather_than_endless(monkeypatch):
    monkeypatch.setattr(iterators, "_MOST_TRACED_STEPS", 20)
    for gather in (list, lambda dataset: [x + 1 for x in dataset]):
        with pytest.raises(TypeError, match="only a `for` statement"):
            tf.function(gather)(Dataset.range(3))


def test_a_tape_sees_nothing_of_the_pipeline():
    weight = tf.Variable(2.0)
    with tf.GradientTape() as tape:
        (x,) = Dataset.from_tensor_slices([3.0]).map(lambda x: x * weight)
        y = x * weight
    assert tape.gradient(y, weight) == 6


def test_debug_mode_calls_python_for_each_element(monkeypatch):
    monkeypatch.setattr(tracing, "_is_debugging", False)
    tf.data.experimental.enable_debug_mode()
    seen = []
    dataset = Dataset.range(2).map(lambda x: seen.append(tf.executing_eagerly()) or x + 1)
    assert (list(dataset), seen) == ([1, 2], [False, True, True])
