"""SavedModels, checkpoints and frozen graphs of TensorFlow 1."""

import contextlib
from pathlib import Path

import numpy as np

from tensorflow_samples.data import floats


@contextlib.contextmanager
def _session(tf):
    v1 = tf.compat.v1
    v1.disable_control_flow_v2()
    with v1.Graph().as_default(), v1.Session() as session:
        yield v1, session
    v1.enable_control_flow_v2()


def _signature(v1, inputs, outputs):
    return v1.saved_model.predict_signature_def(inputs, outputs)


def _run(tf, path, calls):
    """TensorFlow 2's `load` cannot open all that a session can."""
    if tf.__name__ != "tensorflow":
        signatures = tf.saved_model.load(path, tags="serve").signatures
        return [signatures[key](**inputs) for key, inputs in calls]
    with _session(tf) as (v1, session):
        stored = v1.saved_model.load(session, ["serve"], path).signature_def
        return [
            session.run(
                {name: each.name for name, each in stored[key].outputs.items()},
                {stored[key].inputs[name].name: value for name, value in inputs.items()},
            )
            for key, inputs in calls
        ]


class OldVariables:
    @staticmethod
    def save(tf, path):
        with _session(tf) as (v1, session):
            ids = v1.placeholder(tf.int32, [None])
            parts = v1.fixed_size_partitioner(3)
            table = v1.get_variable("embedding", [100, 2], partitioner=parts, use_resource=False)
            bias = v1.Variable(floats(2), name="dense/bias", use_resource=True)
            calls = v1.Variable(5, trainable=False, name="calls", use_resource=False)
            local = v1.Variable(7.0, collections=[v1.GraphKeys.LOCAL_VARIABLES], use_resource=False)
            with tf.control_dependencies([v1.assign_add(calls, 1)]):
                count = calls + 0
            rows = v1.nn.embedding_lookup(table, ids) + bias * local
            session.run(v1.global_variables_initializer())
            builder = v1.saved_model.Builder(path)
            builder.add_meta_graph_and_variables(
                session,
                ["serve"],
                {"rows": _signature(v1, {"the ids": ids}, {"rows": rows, "count": count})},
                main_op=v1.local_variables_initializer(),
                strip_default_attrs=True,
            )
            builder.add_meta_graph(
                ["train", "cpu"], {"other": _signature(v1, {"x": ids}, {"y": ids})}
            )
            builder.save()

    @staticmethod
    def use(tf, path):
        prefix, ids = f"{path}/variables/variables", np.int32([99, 0, 40])
        reader = tf.train.load_checkpoint(prefix)
        dtypes = reader.get_variable_to_dtype_map()
        return [
            _run(tf, path, [("rows", {"the ids": ids})] * 2),
            [
                f"{name} {shape} {dtypes[name].name}"
                for name, shape in tf.train.list_variables(prefix)
            ],
            [reader.get_tensor("embedding"), reader.has_tensor("embedding/part_0")],
        ]


class OldControlFlow:
    @staticmethod
    def save(tf, path):
        with _session(tf) as (v1, session):
            x, flag = v1.placeholder(tf.float32, [None, 2]), v1.placeholder(tf.bool, [])
            is_training = v1.placeholder_with_default(False, [])
            weight = v1.Variable(floats(2, 2), use_resource=False)
            count = v1.Variable(0, use_resource=False)

            def inner():
                return tf.cond(x[0, 0] > 0, lambda: tf.reshape(x, [-1]), lambda: x[0] * 2)

            def step(i, state):
                twice = tf.while_loop(
                    lambda j, y: j < i, lambda j, y: (j + 1, y @ weight), (0, state)
                )
                return i + 1, tf.cond(flag, lambda: tf.tanh(twice[1]), lambda: twice[1] / 2)

            def counted():
                with tf.control_dependencies([v1.assign_add(count, 1)]):
                    return tf.while_loop(lambda n: n < 5, lambda n: [n + 2], [count + 0])[0]

            outputs = {
                "nested": tf.cond(flag, inner, lambda: tf.zeros([1])),
                "loop": tf.while_loop(lambda i, _: i < 3, step, (0, x))[1],
                "mapped": tf.map_fn(lambda row: row[::-1] * row[0], x),
                "counted": tf.cond(flag, counted, lambda: -count),
                "dropped": tf.cond(is_training, lambda: tf.nn.dropout(x, 0.5), lambda: x),
            }
            outputs["gradient"] = tf.gradients(outputs["nested"], x)[0]
            session.run(v1.global_variables_initializer())
            v1.saved_model.simple_save(session, path, {"x": x, "flag": flag}, outputs)

    @staticmethod
    def use(tf, path):
        inputs = [(floats(3, 2), True), (floats(0, 2), False), (-floats(1, 2), True)]
        return _run(tf, path, [("serving_default", {"x": x, "flag": flag}) for x, flag in inputs])


class Resaved:
    """As the models on TensorFlow Hub that began in TensorFlow 1."""

    @staticmethod
    def save(tf, path):
        with _session(tf) as (v1, session):
            words = v1.placeholder(tf.string, [None])
            entries = tf.lookup.KeyValueTensorInitializer(["a", "b"], [1, 2])
            ids = tf.lookup.StaticHashTable(entries, 0).lookup(words)
            rows = tf.gather(v1.Variable(floats(3, 2)), ids)
            session.run(v1.global_variables_initializer())
            tables = v1.tables_initializer()
            v1.saved_model.simple_save(session, f"{path}/1", {"words": words}, {"y": rows}, tables)
        old = tf.saved_model.load(f"{path}/1")
        root = tf.Module()
        root.old, root.part = old, old.prune(words.name, [rows.name])
        tf.saved_model.save(root, f"{path}/2", old.signatures["serving_default"])

    @staticmethod
    def use(tf, path):
        words, (old, new) = (
            tf.constant(["b", "z"]),
            (tf.saved_model.load(f"{path}/{n}") for n in "12"),
        )
        return [x.signatures["serving_default"](words=words) for x in (old, new)], new.part(words)


class Frozen:
    @staticmethod
    def save(tf, path):
        with _session(tf) as (v1, session):
            x = v1.placeholder(tf.float32, [None, 3], "net/input")
            hidden = tf.nn.relu(x @ v1.Variable(floats(3, 4)), "net/hidden")
            tf.nn.softmax(hidden, name="scores")
            session.run(v1.global_variables_initializer())
            frozen = v1.graph_util.convert_variables_to_constants(
                session, session.graph_def, ["scores"]
            )
        Path(path).mkdir()
        Path(path, "frozen.pb").write_bytes(frozen.SerializeToString())

    @staticmethod
    def use(tf, path):
        if tf.__name__ == "tensorflow":
            stored = tf.compat.v1.GraphDef.FromString(Path(path, "frozen.pb").read_bytes())
            graph = tf.compat.v1.wrap_function(lambda: tf.import_graph_def(stored, name=""), [])
        else:
            graph = tf.saved_model.load(Path(path, "frozen.pb"))
        first = graph.prune("net/input:0", ["net/hidden:0", "scores:0"])
        second = graph.prune(["net/hidden:0"], {"y": "scores:0"})
        return first(tf.constant(floats(2, 3))), second(tf.constant(floats(1, 4)))
