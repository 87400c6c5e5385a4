"""MirroredStrategy, on local devices and on remote ones."""

import contextlib

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tapeflow as tf

from .replicas import FORMS, in_form, local_lists, per_replica

OPTIMIZERS = {
    "sgd": lambda: tf.optimizers.SGD(0.1),
    "adam": lambda: tf.optimizers.Adam(0.01, global_clipnorm=0.5, gradient_accumulation_steps=2),
}


class Model(tf.Module):
    """Its table gets a sparse gradient."""

    def __init__(self):
        super().__init__()
        self.table = tf.Variable(tf.random.stateless_normal([20, 8], [0, 1]))
        self.weight = tf.Variable(tf.random.stateless_normal([8, 3], [0, 2]))
        self.bias = tf.Variable(tf.zeros(3))

    def __call__(self, words):
        return tf.tanh(tf.gather(self.table, words)) @ self.weight + self.bias


def step_of(model, optimizer):
    def step(batch, size):
        with tf.GradientTape() as tape:
            each = tf.nn.sparse_softmax_cross_entropy_with_logits(batch["y"], model(batch["x"]))
            loss = tf.nn.compute_average_loss(each, global_batch_size=size)
        variables = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
        return loss

    return step


def batches(*sizes):
    random = np.random.default_rng(0)
    return [{"x": random.integers(20, size=n), "y": random.integers(3, size=n)} for n in sizes]


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("traced", ["nothing", "the step", "the whole run"])
def test_two_replicas_train_as_one_device_does_on_the_joined_batch(strategy, optimizer, traced):
    sizes = (8, 8, 5, 1)  # The last leaves a replica with no example.
    alone = Model()
    step = step_of(alone, OPTIMIZERS[optimizer]())
    expected_losses = [step(batch, n) for batch, n in zip(batches(*sizes), sizes, strict=True)]

    with strategy.scope():
        model = Model()
        step = step_of(model, OPTIMIZERS[optimizer]())
    step = tf.function(step) if traced == "the step" else step

    def train(batch, size):
        return strategy.reduce("sum", strategy.run(step, args=(batch, size)), axis=None)

    train = tf.function(train) if traced == "the whole run" else train
    dataset = strategy.experimental_distribute_dataset(batches(*sizes))
    losses = [train(batch, n) for batch, n in zip(dataset, sizes, strict=True)]

    assert_allclose(losses, expected_losses, rtol=1e-5)
    for variable, expected in zip(model.variables, alone.variables, strict=True):
        first, second = strategy.experimental_local_results(variable)
        assert_array_equal(first, second)
        assert_allclose(first, expected, atol=1e-5)


def test_a_mirrored_variable_acts_as_one_outside_run(strategy, pair, staged):
    with strategy.scope():
        v = tf.Variable(tf.random.normal([2]))
    first, second = local_lists(strategy, v)
    assert first == second
    staged(lambda: v.assign(v * 0 + [1.0, 2.0]))()
    assert (v.device, v.numpy().tolist()) == (pair[0], [1, 2])
    assert local_lists(strategy, v) == [[1, 2]] * 2
    assert len(strategy.experimental_local_results(v + 1)) == 1


def test_variables_that_the_first_step_makes_are_mirrored(strategy, staged):
    made = []

    @staged
    def step():
        if not made:
            made.append(tf.Variable(tf.random.normal([3])))
        return made[0] + 0

    first, second = local_lists(strategy, strategy.run(step))
    assert first == second


def test_the_replica_context(strategy, staged):
    @staged
    def step():
        context = tf.distribute.get_replica_context()
        own = context.replica_id_in_sync_group + 1
        merged = context.merge_call(lambda s, x: s.reduce("sum", x, None) * 10, args=(own,))
        assert context.strategy is strategy
        gathered = context.all_gather(own[None], 0)
        return (
            own * context.num_replicas_in_sync,
            context.all_reduce("sum", own),
            gathered,
            merged + own,
        )

    results = [local_lists(strategy, each) for each in strategy.run(step)]
    assert results == [[2, 4], [3, 3], [[1, 2], [1, 2]], [31, 32]]


def test_a_tensor_that_replicas_share_counts_for_each(strategy, staged):
    shared = tf.constant(3.0)
    step = staged(lambda: tf.distribute.get_replica_context().all_reduce("sum", shared))

    assert local_lists(strategy, strategy.run(step)) == [6, 6]


def test_reduce_and_gather_weigh_examples_equally(strategy, staged):
    rows = strategy.experimental_distribute_values_from_function(
        lambda context: tf.fill([n := context.replica_id_in_sync_group + 1, 2], float(n))
    )

    @staged
    def summaries(rows):
        sums = strategy.run(tf.reduce_sum, args=(rows,))
        return (
            strategy.reduce(tf.distribute.ReduceOp.SUM, rows, axis=0),
            strategy.reduce("MEAN", rows, axis=0),
            strategy.reduce("mean", {"sums": sums}, axis=None)["sums"],
            strategy.gather(rows, axis=0),
        )

    assert [each.shape for each in rows.values] == [(1, 2), (2, 2)]
    assert not strategy.run(hasattr, args=(rows, "values"))
    results = summaries(rows)
    expected = [5, 5], [5 / 3, 5 / 3], 5, [[1, 1], [2, 2], [2, 2]]
    for found, wanted in zip(results, expected, strict=True):
        assert found.device == tf.zeros(1).device
        assert_allclose(found, wanted, rtol=1e-6)


def test_a_function_that_was_traced_alone_is_traced_again_for_the_replicas(strategy):
    with strategy.scope():
        v, optimizer = tf.Variable(0.0), tf.optimizers.SGD(1.0)
    step = tf.function(lambda: optimizer.apply_gradients([(tf.constant(1.0), v)]))
    step()
    strategy.run(step)
    assert local_lists(strategy, v) == [-3, -3]


def test_a_checkpoint_passes_between_a_strategy_and_one_device(strategy, tmp_path):
    def fresh():
        model, optimizer = Model(), tf.optimizers.Adam(0.1)
        return tf.train.Checkpoint(model=model, optimizer=optimizer), step_of(model, optimizer)

    (batch,) = batches(6)
    (split,) = strategy.experimental_distribute_dataset([batch])
    alone, step_alone = fresh()
    with strategy.scope():
        mirrored, step = fresh()
    step_alone(batch, 6)
    mirrored.restore(alone.save(tmp_path / "alone"))
    strategy.run(step, args=(split, 6))
    step_alone(batch, 6)
    restored, step_restored = fresh()
    restored.restore(mirrored.save(tmp_path / "mirrored"))
    assert_allclose(step_restored(batch, 6), step_alone(batch, 6), rtol=1e-5)
    assert_allclose(restored.model.weight, alone.model.weight, atol=1e-5)


def test_the_default_devices_are_the_workers(cluster):
    strategy = tf.distribute.MirroredStrategy()
    ids = strategy.experimental_local_results(strategy.run(tf.zeros, args=([],)))
    assert [each.device for each in ids] == cluster.devices


def test_contexts_inside_and_outside_a_scope():
    strategy, default = (
        tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]),
        tf.distribute.get_strategy(),
    )
    context = tf.distribute.get_replica_context()
    assert (context.num_replicas_in_sync, int(context.replica_id_in_sync_group)) == (1, 0)
    assert float(default.reduce("sum", default.run(tf.add, args=(1.0, 2.0)), None)) == 3
    assert not tf.distribute.has_strategy()
    with strategy.scope():
        assert tf.distribute.get_strategy() is strategy
        assert tf.distribute.get_replica_context() is None
        assert tf.distribute.in_cross_replica_context()
        assert not strategy.run(tf.distribute.in_cross_replica_context)
        with pytest.raises(RuntimeError, match="inside another's"):
            tf.distribute.MirroredStrategy(["CPU:2"]).run(int)
    with pytest.raises(RuntimeError, match=r"reduce cannot be called inside strategy\.run"):
        strategy.run(lambda: strategy.reduce("sum", 1.0, None))
    with pytest.raises(ValueError, match="args must be"):
        strategy.run(tf.abs, args=tf.ones(2))


def test_losses_are_scaled_for_the_replicas():
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    average = strategy.run(tf.nn.compute_average_loss, args=([[1.0], [3.0]], [1.0, 5.0]))
    penalty = strategy.run(tf.nn.scale_regularization_loss, args=([1.0, 2.0],))
    assert (local_lists(strategy, average), local_lists(strategy, penalty)) == ([4, 4], [1.5, 1.5])
    assert float(tf.nn.compute_average_loss(tf.zeros(0))) == 0


@pytest.mark.parametrize("parts", [[[0.0, 3.0], [9.0]], [[], [1.0, 3.0, 8.0]], [[2.0], [6.0]]])
@pytest.mark.parametrize("form", FORMS)
def test_losses_of_uneven_batches_add_up_to_those_of_the_whole(strategy, form, parts, tmp_path):
    def losses(each):
        weighted = tf.nn.compute_average_loss(each, sample_weight=tf.ones_like(each) * 3)
        return tf.nn.compute_average_loss(each), weighted, tf.nn.scale_regularization_loss(5.0)

    step = in_form(form, losses, tmp_path, tf.TensorSpec([None]))
    batch = per_replica(strategy, parts)
    with tf.GradientTape() as tape:
        tape.watch(batch)
        results = strategy.reduce("sum", strategy.run(step, args=(batch,)), None)
    assert_allclose(results, [4, 12, 5], rtol=1e-6)
    slopes = strategy.gather(tape.gradient(results[0], batch), 0)
    assert_allclose(slopes, 1 / len(slopes), rtol=1e-6)


@pytest.mark.parametrize(
    ("losses", "weights"), [((2, 2), (2, 2, 1)), ((2, 2, 1), (2, 2)), ((2, 2, 2), (2,))]
)
def test_sample_weights_line_up_with_the_examples(losses, weights):
    def by_example(shape, values):
        return np.broadcast_to(np.float32(values), shape[::-1]).T

    found = tf.nn.compute_average_loss(by_example(losses, [1, 10]), by_example(weights, [1, 0]))
    assert float(found) == np.prod(losses[1:]) / 2


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16, tf.int8])
def test_means_do_not_overflow_narrow_dtypes(dtype, staged):
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    (rows,) = strategy.experimental_distribute_dataset([tf.cast(tf.fill([70_001], 96), dtype)])
    means = staged(lambda x: [strategy.reduce("mean", x, 0), strategy.reduce("mean", x[0], None)])
    assert [float(each) for each in means(rows)] == [96, 96]
    averages = strategy.run(staged(tf.nn.compute_average_loss), args=(rows,))
    assert float(strategy.reduce("sum", averages, None)) == 96


def test_a_write_that_would_part_the_copies_is_refused_outside_run(strategy, staged):
    with strategy.scope():
        v = tf.Variable(0)
    ids = strategy.run(lambda: tf.distribute.get_replica_context().replica_id_in_sync_group)
    add = staged(lambda x: v.assign_add(x, read_value=False))
    with pytest.raises(tf.errors.InvalidArgumentError, match="each replica has its own"):
        add(ids)
    add(ids * 0 + 5)
    assert local_lists(strategy, v) == [5, 5]


def test_a_traced_loop_of_steps_that_branch(strategy):
    def step(x):
        if tf.distribute.get_replica_context().replica_id_in_sync_group == 1:
            x *= 10
        return x

    @tf.function
    def repeated(x):
        for _ in tf.range(2):
            x = strategy.reduce("sum", strategy.run(step, args=(x,)), None)
        return x

    assert int(repeated(tf.constant(1))) == 121


def test_dropout_on_an_uneven_batch(strategy, staged):
    with strategy.scope():
        generator = tf.random.Generator.from_seed(0)
    (batch,) = strategy.experimental_distribute_dataset([tf.ones([3, 100])])
    draws = staged(lambda x: (tf.nn.dropout(x, 0.5, seed=1), generator.normal(tf.shape(x))))
    twice = [*strategy.run(draws, args=(batch,)), *strategy.run(draws, args=(batch,))]
    rows = [tuple(row) for each in twice for row in strategy.gather(each, 0).numpy()]
    assert len(set(rows)) == 12
    first, second = local_lists(strategy, generator.state)
    assert first == second


@pytest.mark.parametrize("sizes", [(2, 2), (1, 3), (0, 2)])
@pytest.mark.parametrize("form", FORMS)
def test_each_replica_draws_its_own_numbers(strategy, form, sizes, tmp_path):
    with strategy.scope():
        mirrored = tf.random.Generator.from_seed(0)
    ordinary = tf.random.Generator.from_seed(2**128)

    def draws(x):
        shape = tf.shape(x)
        in_a_branch = tf.cond(
            tf.reduce_sum(x) >= 0, lambda: tf.random.uniform(shape), lambda: tf.zeros(shape)
        )
        own = [tf.random.normal(shape), tf.nn.dropout(x, 0.5, seed=1), in_a_branch]
        own += [mirrored.normal(shape), ordinary.uniform(shape)]
        return own, tf.random.stateless_normal([4], [1, 2])

    with strategy.scope() if form == "loaded" else contextlib.nullcontext():
        step = in_form(form, draws, tmp_path, tf.TensorSpec([None, 64]), [mirrored, ordinary])
    batch = per_replica(strategy, [tf.ones([size, 64]) for size in sizes])
    (first, stateless), (second, _) = (strategy.run(step, args=(batch,)) for _ in range(2))
    rows = [tuple(row) for each in first + second for row in strategy.gather(each, 0).numpy()]
    assert len(set(rows)) == 10 * sum(sizes)
    assert_array_equal(*local_lists(strategy, stateless))
    assert_array_equal(*local_lists(strategy, mirrored.state))


@pytest.mark.parametrize("form", FORMS)
def test_a_recomputed_gradient_has_the_draws_of_its_replica(form, tmp_path):
    strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
    generator = tf.random.Generator.from_seed(0)

    def noisy(x):
        return tf.recompute_grad(lambda x: tf.nn.dropout(x, 0.5) * generator.normal([64]))(x)

    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x)
        return y, tape.gradient(y, x)

    layer = in_form(form, noisy, tmp_path, tf.TensorSpec([64]), [generator])
    values, slopes = (local_lists(strategy, x) for x in strategy.run(step, args=(tf.ones(64),)))
    assert values[0] != values[1]
    assert_allclose(slopes, values, rtol=1e-6)
