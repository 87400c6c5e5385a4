"""Datasets that are handed out to replicas."""

import pytest

import tapeflow as tf

Dataset = tf.data.Dataset


def shares(strategy, value):
    return [each.numpy().tolist() for each in strategy.experimental_local_results(value)]


def test_each_batch_is_split(strategy):
    dataset = strategy.experimental_distribute_dataset(Dataset.range(6).batch(5))
    assert (dataset.cardinality, dataset.element_spec) == (2, tf.TensorSpec([None], tf.int64))
    assert [shares(strategy, x) for x in dataset] == [[[0, 1, 2], [3, 4]], [[5], []]]


def test_a_function_gives_each_replica_whole_batches(strategy):
    dataset = strategy.distribute_datasets_from_function(
        lambda context: Dataset.range(5).batch(context.get_per_replica_batch_size(4))
    )
    assert [shares(strategy, x) for x in dataset] == [[[0, 1], [2, 3]], [[4], []]]
    assert dataset.cardinality == 2


@pytest.mark.parametrize("splits", [True, False])
def test_loops_and_iterators_reach_every_example(strategy, staged, splits):
    ragged, sparse = tf.ragged.range(range(5)), tf.sparse.from_dense(tf.eye(5, dtype=tf.int32))
    batches = Dataset.from_tensor_slices((tf.range(5), ragged, sparse, None)).batch(2)
    dataset = strategy.distribute_datasets_from_function(lambda _: batches)
    dataset = strategy.experimental_distribute_dataset(batches) if splits else dataset

    def summed(batch):
        def step(dense, ragged, sparse, _):
            return sum(map(tf.reduce_sum, (dense, ragged.values, sparse.values)))

        return strategy.reduce("sum", strategy.run(step, batch))

    @staged
    def by_loop(dataset):
        total = 0
        for batch in dataset:
            total += summed(batch)
        return total

    @staged
    def by_optionals(iterator):
        total, batch = summed(next(iterator)), iterator.get_next_as_optional()
        while batch.has_value():
            total, batch = total + summed(batch.get_value()), iterator.get_next_as_optional()
        return total

    assert by_loop(dataset) == by_optionals(iter(dataset)) == 25


def test_a_pipeline_may_read_a_mirrored_variable_and_be_restored(strategy, tmp_path):
    with strategy.scope():
        scale = tf.Variable(2, dtype=tf.int64)
        dataset = Dataset.range(4).map(lambda x: x * scale).batch(2)
    old, new = (iter(strategy.experimental_distribute_dataset(dataset)) for _ in range(2))
    next(old)
    tf.train.Checkpoint(it=new).restore(tf.train.Checkpoint(it=old).save(tmp_path / "run"))
    assert shares(strategy, next(new)) == [[4], [6]]
