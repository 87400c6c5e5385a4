import json
import subprocess
import sys
import types

import numpy as np
import pytest
from files import models

import tapeflow as tf
from tapeflow._src.passes.lowering import optimize
from tapeflow._src.plain.reader import from_plain
from tapeflow._src.plain.writer import to_plain

save, load = tf.saved_model.save, tf.saved_model.load
VECTOR = tf.TensorSpec([None])


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """The directory of a model, and what the model did after it was saved."""
    directory, model = tmp_path_factory.mktemp("model é"), models.traced_model()
    save(model, directory, signatures={"run": model.__call__})
    return directory, models.observations(model)


def holding(**attributes):
    module = tf.Module()
    vars(module).update(attributes)
    return module


def round_trip(module, tmp_path, **options):
    save(module, tmp_path, **options)
    return load(tmp_path)


def test_a_loaded_model_computes_differentiates_and_trains_alike(saved, tmp_path):
    directory, expected = saved
    for model in (load(directory), round_trip(load(directory), tmp_path)):
        for got, wanted in zip(models.observations(model), expected, strict=True):
            np.testing.assert_array_equal(got, wanted, strict=True)


def test_it_trains_in_a_process_without_its_code(saved, tmp_path):
    program = f"""
import sys, tapeflow as tf
model, words = tf.saved_model.load(sys.argv[1]), {models.WORDS.tolist()}
print(float(model.train(words)))
optimizer = tf.optimizers.SGD(0.05)
for _ in range(20):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(model(words)["last"] ** 2)
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
    print(float(loss))
"""
    output = subprocess.check_output([sys.executable, "-c", program, saved[0]], cwd=tmp_path)
    first, *losses = map(float, output.split())
    assert first == saved[1][-5]
    assert losses[-1] < losses[0] / 2


def test_objects_keep_their_places_and_properties(saved):
    model = load(saved[0])
    empty, (cell,) = model.parts["cells"]
    assert empty is None
    assert (cell.kernel.name, cell.kernel.trainable) == ("kernel:0", True)
    assert (model.marks[3].dtype, model.marks[3].trainable) == (tf.bfloat16, False)
    counter = model.random.state.numpy()[0]
    model.random.normal([2])
    assert model.random.state.numpy()[0] > counter > 1
    assert model.optimizer.iterations == 1
    with pytest.raises(
        AttributeError, match="'other' was not saved; this object has marks, optimizer"
    ):
        _ = model.other
    with pytest.raises(TypeError, match="no `__call__`"):
        cell(1)


def test_a_call_finds_its_trace(saved, capsys):
    model = load(saved[0])
    scores = model.score({"a": [1.0, -2.0]}, 10.0, mode="each")
    assert scores.total.numpy().tolist() == [11.5, 10]
    assert scores.rows[0].dense_shape.numpy().tolist() == [5, 2]
    assert scores.rows[1] is None
    assert model.score(x={"a": np.ones(4, "float32")}, scale=1.5).total == 6
    assert capsys.readouterr().err == "scoring each {'a': [1 -2]}\nscoring sum {'a': [1 1 1 1]}\n"
    for options in ({"scale": 2.0}, {"mode": "each"}, {"activation": tf.tanh}):
        with pytest.raises(ValueError, match=r"was not saved for.*traces are:\n.*mode='sum'"):
            model.score({"a": [1.0]}, **options)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"rows: 100(.|\n)*models\.py"):
        model(np.zeros([100, 1], "int32"))


def test_signatures_take_and_give_tensors_by_name(saved, tmp_path):
    results = load(saved[0]).signatures["run"](words=models.WORDS)
    assert sorted(results) == ["all", "last"]
    np.testing.assert_array_equal(results["last"], saved[1][0])
    many = tf.function(lambda x: [x + i for i in range(11)], [tf.TensorSpec([], name="my input")])
    serve = round_trip(holding(f=many), tmp_path).signatures["serving_default"]
    assert {key: int(x) for key, x in serve(my_input=0.0).items()} == {
        f"output_{i}": i for i in range(11)
    }
    with pytest.raises(ValueError, match="input_signature"):
        save(holding(), tmp_path, signatures=tf.function(tf.abs))


def test_variables_that_only_a_function_holds_or_takes(tmp_path):
    hidden, given = tf.Variable([1.0], shape=[None]), tf.Variable(2.0)
    grow = tf.function(lambda v: hidden.assign(tf.concat([hidden, [v]], 0)))
    grow(given)
    loaded = round_trip(holding(grow=grow, given=given), tmp_path)
    assert loaded.grow(loaded.given).numpy().tolist() == [1, 2, 2]
    assert hidden.numpy().tolist() == [1, 2]


def test_random_ops_follow_the_seed_of_the_process_that_loads(tmp_path):
    draw = tf.function(lambda: tf.random.uniform([4]), [])
    loaded = round_trip(holding(draw=draw), tmp_path)
    assert loaded.draw().numpy().tolist() != load(tmp_path).draw().numpy().tolist()
    tf.random.set_seed(3)
    expected = draw()
    tf.random.set_seed(3)
    np.testing.assert_array_equal(loaded.draw(), expected)


def test_a_method_with_a_name_scope_keeps_its_control_flow(tmp_path):
    class Sign(tf.Module):
        @tf.function(input_signature=[tf.TensorSpec([])])
        @tf.Module.with_name_scope
        def __call__(self, x):
            return 1 if x > 0 else -1

    assert [int(round_trip(Sign(), tmp_path)(x)) for x in (2.0, -2.0)] == [1, -1]


def test_arguments_and_defaults_of_every_kind(tmp_path):
    weights = np.array([1, 2], "float32")

    @tf.function
    def f(pair, weights=weights, *, dtype=tf.int32, steps=range(2), tag=b"\0", **rest):
        return tf.cast(pair.total * weights * rest["by"][1] * len(steps), dtype)

    pair = models.Scores(tf.constant(3.0), None)
    expected = f(pair, by={1: -0.5})
    loaded = round_trip(holding(f=f), tmp_path)
    np.testing.assert_array_equal(loaded.f(pair, by={1: -0.5}), expected, strict=True)
    with pytest.raises(ValueError, match="was not saved for"):
        loaded.f(pair, dtype=tf.int64, by={1: -0.5})


def test_a_model_that_was_traced_for_replicas_loads_without_them(tmp_path):
    program = """
import sys, tapeflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy, model = tf.distribute.MirroredStrategy(), tf.Module()
with strategy.scope():
    model.weight = tf.Variable(2.0)
model.f = tf.function(lambda x: tf.nn.dropout(x, 0.5) * model.weight)
strategy.run(model.f, [tf.ones([100])])
tf.saved_model.save(model, sys.argv[1])
"""
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
    assert set(load(tmp_path).f(tf.ones([100])).numpy()) == {0, 4}


def test_a_large_variable_and_a_concrete_function(tmp_path):
    table = tf.Variable(tf.reshape(tf.range(3_000_000), [-1, 3]))
    row = tf.function(lambda i, shift: table[i] + shift).get_concrete_function(
        tf.TensorSpec([], tf.int32), 1
    )
    assert round_trip(holding(row=row), tmp_path).row(999_999).numpy()[-1] == 3_000_000


def test_a_loaded_function_can_be_traced_into_another(saved):
    model = load(saved[0])
    doubled = tf.function(lambda words: model(words)["last"] * 2)
    np.testing.assert_array_equal(doubled(models.WORDS), saved[1][0] * 2)


def test_saving_anywhere_replaces_the_old_model(anywhere):
    for factor in (2.0, 3.0):
        save(holding(f=tf.function(lambda x, by=factor: x * by, [VECTOR])), f"{anywhere}/model")
    assert load(f"{anywhere}/model").f([1.0]).numpy() == [3]
    assert len(tf.io.gfile.listdir(f"{anywhere}/model")) == 2


def test_only_unoptimized_primitives_and_no_paths_are_stored(tmp_path):
    weights = tf.Variable(tf.ones([64, 64]))
    f = tf.function(lambda x: tf.nn.relu(x @ weights + 1) * 2 + 3, [tf.TensorSpec([64, 64])])
    f(weights)
    save(holding(f=f), tmp_path)
    text = (tmp_path / "saved_model.json").read_text()
    ops = {node["op"] for graph in json.loads(text)["content"]["graphs"] for node in graph["nodes"]}
    assert ops == {"read_variable", "constant", "matmul", "add", "relu", "multiply"}
    with pytest.raises(ValueError, match="optimized graph"):
        to_plain(optimize(f.get_concrete_function()._graph))
    assert '"file":"test_saved_model.py"' in text


def test_what_cannot_be_saved_is_named_and_spoils_nothing(tmp_path, caplog):
    save(holding(v=tf.Variable(1)), tmp_path)
    calls_python = tf.function(lambda x: tf.numpy_function(np.abs, [x], tf.float32), [VECTOR])
    with pytest.raises(ValueError, match=r"line \d+, runs Python code"):
        save(holding(f=calls_python), tmp_path)
    for root in (1, [tf.Variable(1)], calls_python):
        with pytest.raises(ValueError, match=r"expected a tf\.Module"):
            save(root, tmp_path)
    with pytest.raises(RuntimeError, match=r"inside a tf\.function"):
        tf.function(lambda: save(holding(), tmp_path))()
    assert load(tmp_path).v == 1

    apply = tf.function(lambda f, x: f(x))
    apply(tf.abs, tf.constant(1))
    loaded = round_trip(holding(apply=apply, unused=tf.function(tf.abs)), tmp_path)
    assert "is not saved, as it takes or gives a function" in caplog.text
    assert "abs() cannot be called after loading" in caplog.text.replace("abs_", "abs")
    with pytest.raises(ValueError, match="none"):
        loaded.unused(1.0)


def test_constraints_go_with_their_variables(tmp_path):
    limit = tf.Variable(1.0, trainable=False)

    def within_limit(value):
        return value / tf.norm(value) * limit if tf.norm(value) > limit else value

    model = holding(weight=tf.Variable([0.0, 0.0], constraint=within_limit))
    for name in "ab":
        model = round_trip(model, tmp_path / name)
    tf.optimizers.SGD(1.0).apply([[-3.0, -4.0]], [model.weight])
    np.testing.assert_allclose(model.weight, [0.6, 0.8])


def test_a_constraint_that_cannot_be_stored_stops_only_training(tmp_path, caplog):
    weight = tf.Variable(1.0, constraint=lambda value: np.abs(value.numpy()))
    loaded = round_trip(holding(weight=weight), tmp_path)
    assert "the constraint of weight is not saved" in caplog.text
    assert float(loaded.weight) == 1
    with pytest.raises(ValueError, match="constraint could not be saved"):
        tf.optimizers.SGD().apply([1.0], [loaded.weight])


def test_plain_objects_and_the_tensors_in_containers_are_stored(tmp_path):
    plain = types.SimpleNamespace(weight=tf.Variable(3.0))
    model = holding(layer=plain, tables=[tf.constant([1, 2]), {"mean": np.array([0.1])}])
    loaded = round_trip(model, tmp_path)
    assert [float(each) for each in loaded.trainable_variables] == [3]
    assert loaded.trainable_variables[0] is loaded.layer.weight
    assert loaded.tables[0].numpy().tolist() == [1, 2]
    np.testing.assert_array_equal(loaded.tables[1]["mean"], np.array([0.1]), strict=True)


def test_other_directories_say_what_they_are(tmp_path):
    with pytest.raises(OSError, match=r"no saved_model\.json"):
        load(tmp_path)
    (tmp_path / "saved_model.pb").touch()
    with pytest.raises(tf.errors.DataLossError, match="it has no graph"):
        load(tmp_path)
    save(holding(), tmp_path)
    manifest = tmp_path / "saved_model.json"
    manifest.write_text(manifest.read_text().replace('"version":2', '"version":3'))
    with pytest.raises(tf.errors.UnimplementedError, match=r"version 3.*Upgrade tapeflow"):
        load(tmp_path)


def test_a_graph_survives_json():
    model = models.Model()
    graph = model.train.get_concrete_function()._graph
    data, constants, variables = to_plain(graph)
    again = to_plain(from_plain(json.loads(json.dumps(data)), constants, variables))[0]
    for one, other in zip(data, again, strict=True):
        for record in (*one["nodes"], *other["nodes"]):
            record["outputs"] = [dtype for dtype, _ in record["outputs"]]  # Reading may learn more.
        assert one == other
