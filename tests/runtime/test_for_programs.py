"""What published programs need around their maths. `conformance/cases/sundry.py` has the ops."""

import json
import logging
import subprocess
import sys
import time

import numpy as np
import pytest

import tapeflow as tf

CASE = tf.test.TestCase
RAGGED = [[1, 2], [3]]


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


@pytest.mark.parametrize(
    ("name", "sound", "unsound"),
    [
        ("assertAllEqual", (tf.Variable([1, 2]), [1, 2]), (tf.constant([1, 1]), 1)),
        ("assertAllEqual", (tf.constant(["é"]), ["é"]), (tf.constant(["a"]), [b"b"])),
        ("assertAllEqual", (tf.ragged.constant(RAGGED), RAGGED), (RAGGED, [[1], [2, 3]])),
        ("assertAllClose", ({"a": tf.ones(2)}, {"a": [1, 1 + 1e-7]}), ({"a": 1}, {"b": 1})),
        ("assertAllClose", ([tf.ones(2), np.nan], [[1, 1], np.nan]), ([[1], 2], [[1], 2.1])),
        ("assertAllCloseAccordingToType", (tf.ones(1, tf.bfloat16), [1.005]), ([1.0], [1.005])),
        ("assertNotAllClose", (1.0, 1.1), (1.0, 1.0)),
        ("assertNotAllEqual", ([1], [[1]]), ([1], [1])),
        ("assertNear", (1, 1.5, 0.5), (1, 1.5, 0.4)),
        ("assertArrayNear", ([1], [1.5], 0.5), ([1], [1.5], 0.4)),
        ("assertNDArrayNear", ([0, 0], [3, 4], 6), ([0, 0], [3, 4], 5)),
        ("assertAllGreater", (tf.range(1, 3), 0), (tf.range(3), 0)),
        ("assertAllLessEqual", ([1, 2], 2), ([1, np.nan], 2)),
        ("assertAllInRange", ([0, 1], 0, 1), ([0, 1], 0, 1, True)),
        ("assertAllInSet", ([1, 3], {1, 3}), ([1, 2], {1, 3})),
        ("assertDTypeEqual", (tf.ones(1), np.float32), (tf.ones(1), tf.int32)),
        ("assertShapeEqual", (np.ones(2), tf.ones(2)), (np.ones(2), tf.ones(3))),
    ],
)
def test_an_assertion_of_the_test_case(name, sound, unsound):
    assertion = getattr(CASE(), name)
    assertion(*sound)
    with pytest.raises(AssertionError):
        assertion(*unsound)


@pytest.mark.parametrize("before", ["", "import sys; sys.modules['absl'] = None"])
def test_main_runs_seeded_cases_with_and_without_abseil(before):
    result = run(f"""{before}
import os, tapeflow as tf
draws = set()
class Case(tf.test.TestCase):
    def test_draw(self):
        draws.add(float(self.evaluate(tf.random.uniform([]))))
        self.assertTrue(len(draws) == 1 and os.path.isdir(self.get_temp_dir()))
    test_again = test_draw
    def test_wrong(self):
        self.assertAllClose(1, 2)
tf.test.main()""")
    assert result.returncode == 1
    assert "Ran 3 tests" in result.stderr
    assert "failures=1)" in result.stderr


def test_our_optimizers_work_without_keras_and_the_others_ask_for_it():
    result = run("""import sys; sys.modules["keras"] = None
import tapeflow as tf
from tapeflow.optimizers import *
print(Adam(0.5).apply_gradients([(1.0, tf.Variable(1.0))]).numpy())
tf.optimizers.RMSprop""")
    assert result.stdout.strip() == "1"
    assert 'pip install "tapeflow[keras]"' in result.stderr


@pytest.mark.parametrize("kind", [tf.optimizers.SGD, tf.optimizers.Adam, tf.optimizers.AdamW])
def test_an_optimizers_config_has_its_settings(kind):
    settings = {"learning_rate": 0.5, "clipvalue": 2.0, "use_ema": True, "ema_momentum": 0.5}
    config = kind(**settings, gradient_accumulation_steps=3).get_config()
    assert config.items() >= settings.items()
    assert kind(**config).get_config() == config


def test_the_logger_is_the_one_that_warns(caplog):
    with caplog.at_level(logging.ERROR, tf.get_logger().name):
        tf.profiler.experimental.start("logs")
    assert not caplog.records
    with tf.profiler.experimental.Profile("logs"):
        assert "writes no profile to logs" in caplog.text


@pytest.mark.parametrize(
    "make",
    [
        lambda d: d.MirroredStrategy(tf.config.list_logical_devices("GPU")),
        lambda d: d.MirroredStrategy(["/gpu:0", "/gpu:1"], d.HierarchicalCopyAllReduce()),
        lambda d: d.OneDeviceStrategy("/gpu:0"),
        lambda d: d.MultiWorkerMirroredStrategy(None, d.experimental.CommunicationOptions()),
        lambda d: d.experimental.CentralStorageStrategy(),
    ],
)
def test_a_strategy_for_gpus_runs_on_the_cpu(make):
    strategy = make(tf.distribute)
    with strategy.scope():
        weight = tf.Variable(3.0)
    assert strategy.reduce("mean", strategy.run(lambda: weight * 2)) == 6


def test_a_cluster_of_processes_is_not_taken_for_one(monkeypatch):
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": {"worker": ["a:1", "b:1"]}}))
    with pytest.raises(NotImplementedError, match="one program drives all"):
        tf.distribute.MultiWorkerMirroredStrategy()


def test_an_optimizer_that_outlives_its_variable_is_restored_for_the_new_one(tmp_path):
    old, new, optimizer = tf.Variable(1.0), tf.Variable(0.0), tf.optimizers.Adam(0.1)
    optimizer.apply_gradients([(2.0, old)])
    options = tf.train.CheckpointOptions(experimental_io_device="/job:localhost")
    path = tf.train.Checkpoint(w=old, optimizer=optimizer).save(tmp_path / "c", options)
    optimizer.apply_gradients([(-1.0, old)])
    tf.train.Checkpoint(w=new, optimizer=optimizer).restore(path, options).assert_consumed()
    optimizer.apply_gradients([(-1.0, new)])
    assert new == old


def test_moving_averages_advance_in_a_graph_and_are_restored(tmp_path):
    def made():
        weight, averages = tf.Variable(0.0), tf.train.ExponentialMovingAverage(0.5)
        return weight, averages, tf.train.Checkpoint(weight=weight, averages=averages)

    weight, averages, checkpoint = made()
    step = tf.function(lambda: (weight.assign_add(4.0), averages.apply([weight])))
    step(), step()
    assert averages.average(weight) == 5
    path = checkpoint.save(tmp_path / "c")
    weight, averages, checkpoint = made()
    averages.apply([weight])
    checkpoint.restore(path)
    assert averages.average(weight) == 5


def test_a_function_with_no_result_is_no_default_signature(tmp_path):
    module = tf.Module()
    module.reset = tf.function(lambda: None, input_signature=[])
    tf.saved_model.save(module, tmp_path, options=tf.saved_model.SaveOptions())
    assert not tf.saved_model.load(tmp_path, options=tf.saved_model.LoadOptions()).signatures


@pytest.mark.parametrize("is_unique", [False, True])
def test_candidates_come_as_often_as_they_are_expected(is_unique):
    tf.random.set_seed(0)
    every = np.arange(200)[:, None]
    draw = tf.function(lambda: tf.random.log_uniform_candidate_sampler(every, 1, 4, is_unique, 200))
    drawn, expected, _ = zip(*(draw() for _ in range(600)), strict=True)
    assert all(len(set(each.numpy())) == 4 for each in drawn) == is_unique
    counts = np.bincount(np.ravel(drawn), minlength=200) / len(drawn)
    np.testing.assert_allclose(counts, np.mean(expected, (0, 2)), atol=0.08)


def test_poisson_draws_have_their_rates():
    draws = tf.random.poisson([2000], [0.5, 7.0], seed=1)
    np.testing.assert_allclose(tf.nn.moments(draws, 0), [[0.5, 7.0]] * 2, rtol=0.15)
    first, second = (tf.random.stateless_poisson([9], [1, 2], 50.0) for _ in range(2))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("seed", range(20))
def test_a_sampled_crop_keeps_its_limits(seed):
    crop = tf.function(tf.image.stateless_sample_distorted_bounding_box)
    begin, size, box = crop([40, 60, 3], [[[0.25, 0.5, 0.5, 1]]], [seed, 0], 0.5, None, (0.1, 0.5))
    marked = np.zeros((40, 60, 3))
    marked[10:20, 30:] = 1
    part = tf.slice(marked, begin, size).numpy()
    assert part.sum() >= marked.sum() / 2
    assert 0.1 <= part.size / marked.size <= 0.5
    np.testing.assert_allclose(
        box[0, 0] * [40, 60, 40, 60], [*begin[:2], *(begin + size)[:2]], 1e-6
    )


def test_a_graph_checks_the_sizes_that_it_did_not_know():
    @tf.function(input_signature=[tf.TensorSpec(None), tf.TensorSpec([None])])
    def check(x, y):
        tf.debugging.assert_shapes([(x, ("N", 2)), (y, ("N",))])

    check(tf.ones([3, 2]), tf.ones(3))
    for shape, claim in (([4, 2], "size 4"), ([3], "rank 2")):
        with pytest.raises(tf.errors.InvalidArgumentError, match=claim):
            check(tf.ones(shape), tf.ones(3))


def test_a_graph_reads_the_clock_each_time(monkeypatch):
    now = tf.function(tf.timestamp)
    now()
    monkeypatch.setattr(time, "time", lambda: 7.0)
    assert now() == 7


def test_a_concrete_function_describes_itself():
    concrete = tf.function(lambda x, n: -x).get_concrete_function(tf.ones(2), 3)
    assert concrete.function_type.parameters["x"].annotation.shape == [2]
    assert [node.input for node in concrete.graph.as_graph_def().node] == [[], ["x"]]


def test_a_variable_with_a_conversion_of_its_own_is_refused_only_when_made():
    class Backed(tf.Variable):
        pass

    tf.register_tensor_conversion_function(Backed, lambda value, **_: tf.ones([]))
    with pytest.raises(TypeError, match="__tf_tensor__"):
        Backed(2.0)


def test_only_a_tensor_with_a_value_has_numpy():
    found = []
    tf.function(lambda x: found.append(hasattr(x, "numpy")))(tf.ones(1))
    assert found == [False]
    assert tf.Tensor.numpy(tf.constant(2)) == tf.constant(2).numpy() == 2


def test_a_function_takes_the_older_arguments_and_shows_its_modules_variables():
    class Scale(tf.Module):
        def __call__(self, x):
            return x * self.weight

    module = Scale()
    module.weight = tf.Variable(2.0)
    traced = tf.function(module, experimental_relax_shapes=True, experimental_compile=True)
    assert [len(traced(tf.ones(n))) for n in (1, 2, 3)] == [1, 2, 3]
    assert traced.experimental_get_tracing_count() == 2
    assert traced.weight is module.weight
    with pytest.raises(TypeError, match="`jit`"):
        tf.function(module, jit=True)


@pytest.mark.parametrize("wrap", [lambda step: step, tf.function])
def test_a_method_with_a_custom_gradient_gives_none_for_self(wrap):
    class Reversal(tf.Module):
        @tf.custom_gradient
        def __call__(self, x):
            return x * 1, lambda upstream: -upstream

    x = tf.Variable(2.0)
    with tf.GradientTape() as tape:
        y = wrap(Reversal())(x)
    assert tape.gradient(y, x) == -1


def test_a_getattribute_that_is_defined_while_tracing_does_not_recurse():
    class Source:
        step = 1.0

    @tf.function
    def doubled(x):
        def doubling(self, name):
            value = object.__getattribute__(self, name)
            return 2 * value if name == "step" else value

        Source.__getattribute__, source = doubling, Source()
        x += source.step
        for _ in tf.range(2):
            x += source.step
        return x

    assert doubled(tf.constant(0.0)) == 6
