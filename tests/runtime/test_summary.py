"""tf.summary. TensorBoard's own reader judges the files in the tests that are marked `peer`."""

import json
import subprocess
import sys

import fsspec
import numpy as np
import pytest

import tapeflow as tf
from tapeflow._src.io.protobuf import Message
from tapeflow._src.tensorflow_formats.attributes import tensor_of


def logged(folder):
    """The step, the tag and the value of each summary."""
    files = tf.data.Dataset.list_files(f"{folder}/events.out.tfevents.*", shuffle=False)
    events = map(Message, tf.data.TFRecordDataset(files).as_numpy_iterator())
    return [
        (event.integer(2), value.text(1), np.asarray(tensor_of(value.message(8))).tolist())
        for event in events
        for value in event.message(5).messages(1)
    ]


@pytest.fixture
def writer(tmp_path):
    writer = tf.summary.create_file_writer(tmp_path)
    yield writer
    writer.close()


def test_a_summary_needs_a_writer_a_step_and_its_condition(writer, tmp_path):
    assert not tf.summary.scalar("nowhere", 1, step=0)
    with writer.as_default():
        with pytest.raises(ValueError, match="no step is set"):
            tf.summary.scalar("a", 1)
        with tf.summary.record_if(lambda: False):
            assert not tf.summary.write("never", pytest.fail, step=0)
        with writer.as_default(step=7), tf.name_scope("part"):
            assert tf.summary.scalar("a b", np.int64(2))
        with tf.summary.create_noop_writer().as_default():
            assert not tf.summary.text("noop", "a", step=0)
        assert tf.summary.experimental.get_step() is None
    assert logged(tmp_path) == [(7, "part/a b", 2.0)]


def test_a_graph_follows_the_settings_of_each_call(tmp_path):
    step = tf.Variable(0, dtype=tf.int64)

    @tf.function
    def train(x):
        step.assign_add(1)
        return tf.summary.scalar("x", x)

    assert not train(tf.constant(0.0))  # It is traced before there is any writer.
    for name in ("one", "two"):
        writer = tf.summary.create_file_writer(tmp_path / name)
        with writer.as_default(step), tf.summary.record_if(lambda: step % 2 == 0):
            assert [bool(train(tf.constant(x))) for x in (1.0, 2.0)] == [True, False]
        writer.close()
    assert not train(tf.constant(0.0))
    assert (logged(tmp_path / "one"), logged(tmp_path / "two")) == ([(2, "x", 1)], [(4, "x", 1)])


def test_a_graph_may_make_its_own_settings(writer, tmp_path):
    @tf.function
    def train():
        with writer.as_default():
            for i in tf.range(5):
                with tf.summary.record_if(i % 2 == 0), writer.as_default(step=i):
                    tf.summary.scalar("a", i * i)
                    tf.summary.text("b", tf.strings.as_string(i), step=9)
            writer.flush()

    train()
    assert logged(tmp_path) == [
        each for i in (0, 2, 4) for each in [(i, "a", i * i), (9, "b", b"%d" % i)]
    ]


def test_an_inner_function_follows_the_settings_of_each_traced_caller(writer, tmp_path):
    inner = tf.function(lambda: tf.summary.scalar("a", 1))

    @tf.function
    def outer(step):
        with writer.as_default(step):
            inner()

    assert not inner()
    for step in (1, 2, tf.constant(3)):
        outer(step)
    assert not inner()
    assert [step for step, _, _ in logged(tmp_path)] == [1, 2, 3]


def test_a_model_with_summaries_can_be_saved_if_no_writer_was_open(tmp_path):
    module = tf.Module()
    module.run = tf.function(lambda x: [tf.summary.histogram("x", x, step=0), x + 1][1])
    tf.summary.create_file_writer(tmp_path / "logs").close()
    module.run(tf.ones(2))
    tf.saved_model.save(module, tmp_path / "model")
    assert tf.saved_model.load(tmp_path / "model").run(tf.ones(2)).numpy().tolist() == [2, 2]


@pytest.mark.parametrize("stage", [lambda function: function, tf.function])
def test_only_the_first_replica_records(writer, tmp_path, stage):
    (cpu,) = tf.config.list_physical_devices()
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    try:
        strategy = tf.distribute.MirroredStrategy()
        (x,) = strategy.experimental_distribute_dataset([tf.constant([3.0, 4.0])])
        with writer.as_default(step=1):
            stage(lambda x: strategy.run(lambda x: tf.summary.scalar("x", x[0]), (x,)))(x)
    finally:
        tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()])
    assert logged(tmp_path) == [(1, "x", 3)]


def test_histograms_count_what_is_finite(writer, tmp_path):
    with writer.as_default(step=0):
        for data in ([0, 1, 1, 4, np.nan, np.inf], [5, 5], [], [-1e308, 1e308]):
            tf.summary.histogram("h", np.array(data, np.float64), buckets=2)
    assert [value for _, _, value in logged(tmp_path)] == [
        [[0, 2, 3], [2, 4, 1]],
        [[5, 5, 0], [5, 5, 2]],
        [[0, 0, 0], [0, 0, 0]],
        [[-1e308, 0, 1], [0, 1e308, 1]],
    ]


def test_a_flush_shows_the_events_on_a_remote_filesystem():
    tf.io.gfile.register_filesystem("logs", fsspec.filesystem("memory"))
    writer = tf.summary.create_file_writer("logs://summaries/run")
    with writer.as_default():
        for step in range(2):
            tf.summary.scalar("a", 1, step)
            tf.summary.flush()
            assert len(logged("logs://summaries/run")) == step + 1
    writer.close()
    with pytest.raises(RuntimeError, match="closed"):
        writer.set_as_default()


def read_by_tensorboard(folder):
    """Through the provider that its server uses, which knows each plugin's data."""
    from tensorboard import context
    from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer

    events = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory(str(folder)).Reload()
    provider = data_provider.MultiplexerDataProvider(events, str(folder))

    def read(kind, plugin):
        given = {"experiment_id": "", "plugin_name": plugin, "downsample": 100}
        return getattr(provider, f"read_{kind}")(context.RequestContext(), **given)

    def blobs(plugin, run, tag):
        keys = (each.blob_key for each in read("blob_sequences", plugin)[run][tag][-1].values)
        return [provider.read_blob(context.RequestContext(), blob_key=key) for key in keys]

    return read, blobs


@pytest.mark.peer
def test_tensorboard_reads_every_kind(writer, tmp_path):
    from tensorboard.compat.proto import config_pb2, graph_pb2

    pictures, sound = np.random.default_rng(0).random((4, 2, 5, 3)), tf.zeros([1, 8, 2])
    doubled = tf.function(lambda x: x * 2)
    with writer.as_default(step=3):
        tf.summary.scalar("s", 0.5, description="é")
        tf.summary.text("t", [["a", "b"]])
        tf.summary.image("i", pictures, max_outputs=2)
        tf.summary.audio("a", sound, 8000)
        tf.summary.trace_on()
        doubled(sound)
        tf.summary.trace_export("call")
        tf.summary.graph(doubled.get_concrete_function(sound).graph)
    read, blobs = read_by_tensorboard(tmp_path)
    assert [(x.step, x.value) for x in read("scalars", "scalars")["."]["s"]] == [(3, 0.5)]
    assert read("tensors", "text")["."]["t"][0].numpy.tolist() == [[b"a", b"b"]]
    width, height, *images = blobs("images", ".", "i")
    assert (width, height, len(images)) == (b"5", b"2", 2)
    np.testing.assert_allclose(tf.io.decode_png(images[1]), pictures[1] * 255, atol=1)
    assert tf.audio.decode_wav(*blobs("audio", ".", "a")).audio.shape == (8, 2)
    run = config_pb2.RunMetadata.FromString(*blobs("graph_run_metadata_graph", ".", "call"))
    graph = graph_pb2.GraphDef.FromString(*blobs("graphs", ".", "__run_graph__"))
    assert run.function_graphs[0].pre_optimization_graph == graph
    assert {name for node in graph.node for name in node.input} < {x.name for x in graph.node}


FIT = """
import json, sys
import tapeflow.as_tensorflow
import keras, numpy as np

model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, name="layer")])
model.compile("sgd", "mse")
data = np.ones((8, 3)), np.ones((8, 2))
board = keras.callbacks.TensorBoard(sys.argv[1], 1, write_images=True, update_freq=1)
fit = model.fit(*data, 4, epochs=2, verbose=0, validation_data=data, callbacks=[board])
print(json.dumps(fit.history))
"""


@pytest.mark.peer
def test_tensorboard_reads_what_the_keras_callback_wrote(tmp_path):
    history = json.loads(subprocess.check_output([sys.executable, "-c", FIT, tmp_path]))
    read, blobs = read_by_tensorboard(tmp_path)
    scalars = read("scalars", "scalars")
    for run, key in (("train", "loss"), ("validation", "val_loss")):
        assert [x.value for x in scalars[run]["epoch_loss"]] == pytest.approx(history[key])
    assert len(scalars["train"]["batch_loss"]) == 4
    histograms = read("tensors", "histograms")["train"].values()
    assert sorted(each[-1].numpy[:, 2].sum() for each in histograms) == [2, 6]
    assert len(read("blob_sequences", "images")["train"]) == 2
    assert json.loads(*blobs("graph_keras_model", "train", "keras"))["class_name"] == "Sequential"
