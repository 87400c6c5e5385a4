"""A variable of a strategy has one value, whatever its replicas write."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tapeflow as tf
from tapeflow._src.devices import synchronizing

from .replicas import FORMS, in_form, local_lists, per_replica

NONE, SUM, MEAN, FIRST = tf.VariableAggregation
ON_READ = tf.VariableSynchronization.ON_READ


def row(x, index=0):
    return tf.IndexedSlices(x[None], tf.reshape(index, [1]))


# What each makes of [4, 4] when the replicas give 2 and 6, with SUM, MEAN and ONLY_FIRST_REPLICA.
WRITES = {
    "assign": (lambda v, x: v.assign([x, x]), [8, 8], [4, 4], [2, 2]),
    "assign_add": (lambda v, x: v.assign_add([x, x]), [12, 12], [8, 8], [6, 6]),
    "assign_sub": (lambda v, x: v.assign_sub([x, x]), [-4, -4], [0, 0], [2, 2]),
    "slice": (lambda v, x: v[1:].assign([x]), [4, 8], [4, 4], [4, 2]),
    "scatter_update": (lambda v, x: v.scatter_update(row(x)), [8, 4], [4, 4], [2, 4]),
    "scatter_add": (lambda v, x: v.scatter_add(row(x)), [12, 4], [8, 4], [6, 4]),
    "scatter_nd_sub": (lambda v, x: v.scatter_nd_sub([[1]], [x]), [4, -4], [4, 0], [4, 2]),
    "scatter_mul": (lambda v, x: v.scatter_mul(row(x)), [48, 4], None, [8, 4]),
    "scatter_max": (lambda v, x: v.scatter_max(row(x)), [6, 4], None, [4, 4]),
}


@pytest.fixture
def local_strategy():
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def shared(strategy, value, **options):
    with strategy.scope():
        return tf.Variable(value, name="shared", **options)


def replica_id():
    return tf.distribute.get_replica_context().replica_id_in_sync_group


@pytest.mark.parametrize("name", WRITES)
def test_writes_are_aggregated_or_refused(strategy, staged, name):
    write, *results = WRITES[name]
    values = per_replica(strategy, [2.0, 6.0])
    for aggregation, expected in zip(tf.VariableAggregation, [None, *results], strict=True):
        v = shared(strategy, [4.0, 4.0], aggregation=aggregation)
        step = staged(lambda x, v=v: write(v, x).read_value())
        if expected is None:
            with pytest.raises(ValueError, match="each replica has its own value for shared:0"):
                strategy.run(step, args=(values,))
        else:
            assert local_lists(strategy, strategy.run(step, args=(values,))) == [expected] * 2
        assert local_lists(strategy, v) == [expected or [4, 4]] * 2


def test_equal_values_need_no_aggregation_but_are_summed_with_one(strategy, staged):
    counts = [shared(strategy, 0, aggregation=each) for each in tf.VariableAggregation]

    def step(x):
        for count in counts:
            count.assign_add(1)
            count.assign_add(x)

    strategy.run(staged(step), args=(per_replica(strategy, [10, 10]),))
    assert [local_lists(strategy, x) for x in counts] == [[11, 11], [22, 22], [11, 11], [11, 11]]


def test_replicas_may_add_to_rows_of_their_own_but_not_replace_them(local_strategy, staged):
    v = shared(local_strategy, [0.0, 0.0], aggregation=SUM)
    local_strategy.run(staged(lambda: v.scatter_add(row(tf.ones([]), replica_id()))))
    with pytest.raises(ValueError, match="other shapes or places"):
        local_strategy.run(staged(lambda: v.scatter_update(row(tf.zeros([]), replica_id()))))
    assert local_lists(local_strategy, v) == [[1, 1]] * 2


@pytest.mark.parametrize("where", ["concrete", "nested", "branch", "loop", "whole run"])
@pytest.mark.parametrize("aggregation", [NONE, SUM])
def test_writes_are_found_inside_any_graph(strategy, where, aggregation):
    v = shared(strategy, 0.0, aggregation=aggregation)
    add = tf.function(lambda x: v.assign_add(x).read_value())
    concrete = add.get_concrete_function(tf.TensorSpec([]))
    step = {
        "concrete": concrete,
        "branch": tf.function(lambda x: tf.cond(x > 0, lambda: add(x), lambda: x)),
        "loop": tf.function(lambda x: tf.while_loop(lambda _: v < 1, lambda _: [add(x)], [x])),
    }.get(where, tf.function(lambda x: concrete(x) + 0))

    def run(x):
        return strategy.run(step, args=(x,))

    run = tf.function(run) if where == "whole run" else run
    if aggregation is NONE:
        with pytest.raises(ValueError, match="make it with aggregation="):
            run(per_replica(strategy, [1.0, 100.0]))
    else:
        run(per_replica(strategy, [1.0, 100.0]))
    assert local_lists(strategy, v) == [0 if aggregation is NONE else 101] * 2


def test_a_write_that_only_some_replicas_reach_is_refused(strategy, staged):
    v = shared(strategy, 0)
    step = staged(lambda: tf.cond(replica_id() > 0, lambda: v.assign_add(1) + 0, lambda: v + 0))
    with pytest.raises(ValueError, match="same way through code that writes shared:0"):
        strategy.run(step)
    assert local_lists(strategy, v) == [0, 0]


@pytest.mark.parametrize("failing", [0, 1])
def test_a_failure_on_one_replica_leaves_the_copies_equal(strategy, failing):
    count, weight = shared(strategy, 0), shared(strategy, 1.0)
    with strategy.scope():
        optimizer = tf.optimizers.SGD(0.5)

    @tf.function
    def step():
        gradient = tf.gather([1.0], tf.cast(tf.equal(replica_id(), failing), tf.int32))
        count.assign_add(1)
        optimizer.apply([gradient], [weight])

    with pytest.raises(tf.errors.InvalidArgumentError):
        strategy.run(step)
    assert_array_equal(*local_lists(strategy, count))
    assert (local_lists(strategy, weight), int(optimizer.iterations)) == ([1, 1], 0)


@pytest.mark.parametrize("aggregation", tf.VariableAggregation)
def test_an_optimizer_applies_the_sum_of_the_gradients_once(strategy, staged, aggregation):
    v = shared(strategy, 10.0, aggregation=aggregation)
    with strategy.scope():
        optimizer = tf.optimizers.SGD(1.0)
    step = staged(lambda gradient: optimizer.apply([gradient], [v]))
    strategy.run(step, args=(per_replica(strategy, [1.0, 2.0]),))
    assert local_lists(strategy, v) == [7, 7]


def test_an_optimizers_step_compares_no_values(local_strategy, staged, monkeypatch):
    v = shared(local_strategy, [1.0, 2.0])
    with local_strategy.scope():
        optimizer = tf.optimizers.Adam(0.1, global_clipnorm=1.0, gradient_accumulation_steps=2)
    monkeypatch.setattr(synchronizing, "agreed", None)
    step = staged(lambda x: optimizer.apply([v * x], [v]))
    for _ in range(2):
        local_strategy.run(step, args=(per_replica(local_strategy, [1.0, 2.0]),))
    np.testing.assert_allclose(local_lists(local_strategy, v), [[0.9, 1.9]] * 2, rtol=1e-4)


def test_a_variable_from_outside_the_scope_is_aggregated_too(local_strategy, staged):
    total = tf.Variable(0, aggregation=SUM, synchronization=ON_READ)
    local_strategy.run(staged(lambda: total.assign_add(replica_id() + 1)))
    assert int(total) == 3


@pytest.mark.parametrize(("aggregation", "expected"), [(SUM, 9), (MEAN, 5), (FIRST, 3)])
def test_a_metric_is_combined_when_it_is_read(strategy, staged, aggregation, expected):
    metric = shared(strategy, 1.0, aggregation=aggregation, synchronization=ON_READ)
    assert (float(metric), metric.trainable) == (1, False)
    strategy.run(staged(metric.assign_add), args=(per_replica(strategy, [2.0, 6.0]),))
    assert local_lists(strategy, metric) == [3, 6 if aggregation is SUM else 7]
    assert float(staged(lambda: metric + 0)()) == metric.numpy() == expected
    assert float(staged(lambda: metric.assign_add(1.0) + 0)()) == expected + 1
    assert float(staged(lambda: metric.assign(0.1) + 0)()) == np.float32(0.1)


def test_replicas_may_go_their_own_ways_with_a_metric_in_a_traced_loop(strategy):
    metric = shared(strategy, 0, aggregation=SUM, synchronization=ON_READ)

    def step():
        if replica_id() == 1:
            metric.assign_add(5)

    @tf.function
    def epoch():
        while metric < 12:
            strategy.run(step)
        return metric + 0

    assert int(epoch()) == 15
    assert local_lists(strategy, metric) == [0, 15]


def test_a_metric_with_no_aggregation_has_no_one_value(local_strategy):
    metric = shared(local_strategy, 0, synchronization=ON_READ)
    local_strategy.run(lambda: metric.assign(replica_id()))
    assert "PerReplica" in repr(metric)
    with pytest.raises(ValueError, match="make it with aggregation="):
        metric.numpy()


def test_a_metric_is_stored_as_its_one_value(strategy, tmp_path):
    def model():
        module = tf.Module()
        module.total = tf.Variable(0, aggregation=SUM, synchronization=ON_READ)
        module.add = tf.function(
            lambda x: module.total.assign_add(x), [tf.TensorSpec([], tf.int32)]
        )
        return module

    values = per_replica(strategy, [3, 4])
    with strategy.scope():
        saved, restored = model(), model()
    strategy.run(saved.add, args=(values,))
    alone, path = model(), tf.train.Checkpoint(m=saved).save(tmp_path / "ckpt")
    tf.train.Checkpoint(m=alone).restore(path)
    tf.train.Checkpoint(m=restored).restore(path)
    tf.saved_model.save(saved, tmp_path / "model")
    with strategy.scope():
        loaded = tf.saved_model.load(tmp_path / "model")
        copies = [pickle.loads(pickle.dumps(saved.total)), copy.deepcopy(saved.total)]
    assert [int(x) for x in (alone.total, restored.total, loaded.total, *copies)] == [7] * 5
    strategy.run(loaded.add, args=(values,))
    assert local_lists(strategy, loaded.total) == [10, 4]


def test_threads_that_write_at_once_leave_the_copies_equal(local_strategy, staged):
    v = shared(local_strategy, tf.zeros(100_000))
    negate = staged(lambda: v.scatter_mul(tf.IndexedSlices(tf.constant(-1.0), tf.range(100_000))))
    add = staged(lambda x: v.assign_add(x, read_value=False))

    def write(number):
        for _ in range(20):
            negate()
            add(tf.fill([100_000], float(number)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(4)))
    assert_array_equal(*local_strategy.experimental_local_results(v))


def test_a_callback_adds_to_a_metric_for_each_replica(local_strategy):
    metric = shared(local_strategy, 0.0, aggregation=SUM, synchronization=ON_READ)
    step = tf.function(
        lambda x: tf.py_function(lambda x: metric.assign_add(x) * 0, [x], tf.float32)
    )
    local_strategy.run(step, args=(per_replica(local_strategy, [1.0, 10.0]),))
    assert float(metric) == 11


def test_wrong_choices_are_refused(local_strategy):
    with pytest.raises(ValueError, match=r"one of tf\.VariableAggregation\.NONE.* not 'total'"):
        tf.Variable(0, aggregation="total")
    with pytest.raises(ValueError, match="synchronization other than NONE"):
        shared(local_strategy, 0, synchronization=tf.VariableSynchronization.NONE)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("aggregation", [NONE, MEAN, FIRST])
@pytest.mark.parametrize("gradients", [[2.0, 2.0], [1.0, 3.0]])
def test_any_step_sums_the_gradients(local_strategy, form, aggregation, gradients, tmp_path):
    with local_strategy.scope():
        v, optimizer = tf.Variable(0.0, aggregation=aggregation), tf.optimizers.SGD(1.0)

        def step(gradient):
            optimizer.apply([gradient], [v])
            return v + 0

        step = in_form(form, step, tmp_path, tf.TensorSpec([]), [v, optimizer])
    after = local_strategy.run(step, args=(per_replica(local_strategy, gradients),))
    assert local_lists(local_strategy, after) == [-4, -4]


@pytest.mark.parametrize(("aggregation", "is_sparse"), [(NONE, True), (SUM, False)])
def test_a_step_that_cannot_be_made_to_sum_is_refused(local_strategy, aggregation, is_sparse):
    with local_strategy.scope():
        v, optimizer = tf.Variable([0.0], aggregation=aggregation), tf.optimizers.SGD(1.0)
    step = tf.function(lambda: optimizer.apply([row(tf.ones([])) if is_sparse else [1.0]], [v]))
    with pytest.raises(ValueError, match="was traced outside strategy"):
        local_strategy.run(step.get_concrete_function())
    local_strategy.run(step)
    assert local_lists(local_strategy, v) == [[-2], [-2]]


def test_a_step_in_a_merge_call_is_not_summed_again(local_strategy):
    with local_strategy.scope():
        v, optimizer = tf.Variable(0.0), tf.optimizers.SGD(1.0)

    def apply_once(strategy, gradient):
        optimizer.apply([strategy.reduce("sum", gradient, None)], [v])

    @tf.function
    def step(gradient):
        tf.distribute.get_replica_context().merge_call(apply_once, (gradient,))

    local_strategy.run(step, args=(per_replica(local_strategy, [1.0, 3.0]),))
    assert local_lists(local_strategy, v) == [-4, -4]


def test_a_step_in_the_first_format_is_refused_as_its_gradients_cannot_be_found(
    local_strategy, tmp_path
):
    sample = Path(__file__).parents[1] / "files" / "samples" / "step-1"
    tf.saved_model.save(tf.saved_model.load(sample), tmp_path)
    for directory in (sample, tmp_path):
        with local_strategy.scope():
            loaded = tf.saved_model.load(directory)
        with pytest.raises(ValueError, match="save the model again"):
            local_strategy.run(loaded.step, args=(1.0,))
        loaded.step(1.0)
        assert local_lists(local_strategy, local_strategy.run(loaded.predict, (2.0,))) == [-2, -2]
