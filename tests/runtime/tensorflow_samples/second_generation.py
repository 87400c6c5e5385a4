"""SavedModels of TensorFlow 2."""

import collections
from pathlib import Path

import numpy as np

from tensorflow_samples.data import floats

Pair = collections.namedtuple("Pair", ["left", "right"])


class Objects:
    @staticmethod
    def save(tf, path):
        root = tf.Module()
        root.child = tf.Module()
        root.child.parent = root
        root.child.scale = tf.Variable(2.0, name="scale")
        root.listed = [tf.Variable([1, 2]), "not saved", (tf.Variable(True, trainable=False),)]
        root.named = {
            "text": tf.Variable([b"", b"caf\xc3\xa9", b"x" * 200]),
            "half": tf.Variable([0.5, -3], dtype=tf.bfloat16),
            "complex": tf.Variable(1 + 2j),
            "open": tf.Variable(floats(2, 3), shape=[None, 3]),
            "empty": tf.Variable(tf.zeros([0, 2], tf.uint8)),
        }
        offset = tf.constant([10.0, 20.0])

        @tf.function
        def nested(inputs, flag=False, *more, power=2, **named):
            total = inputs["pair"].left * root.child.scale + inputs["list"][0] + offset
            total = -total if flag else total**power
            return {"pair": Pair(total, None), "more": [x + 1 for x in (*more, *named.values())]}

        vector = tf.TensorSpec([None])
        inputs = {"pair": Pair(vector, "text"), "list": [tf.TensorSpec([])]}
        nested.get_concrete_function(inputs)
        nested.get_concrete_function(inputs, True, vector, z=vector, a=tf.TensorSpec([], tf.int32))
        nested.get_concrete_function(inputs, power=-3)

        @tf.function(input_signature=[])
        def constants():
            kinds = (tf.float16, tf.float64, tf.int8, tf.uint16, tf.int64, tf.uint64, tf.complex64)
            lone = [tf.constant(3, kind, [2]) for kind in kinds]
            return lone, tf.constant([1.5, -2], tf.float16), -5, [True, False], [b"\xff", b""]

        root.slices = tf.function(lambda x: tf.IndexedSlices(x, tf.range(2), tf.shape(x)), [vector])
        root.nested, root.constants = nested, constants
        root.__call__ = tf.function(lambda x: x * root.child.scale, [tf.TensorSpec(None)])
        root.concrete = tf.function(lambda a, b: a - b).get_concrete_function(vector, vector)
        odd = [tf.TensorSpec([None], name=name) for name in ("b/c", "A-1")]
        signatures = {"odd": tf.function(lambda x, y: {"x:y": x - y}, odd)}
        signatures["one"] = tf.function(lambda x: x * root.child.scale, [vector])
        tf.saved_model.save(root, path, signatures)

    @staticmethod
    def use(tf, path):
        root, x = tf.saved_model.load(path), tf.constant([1.0, 2.0])
        inputs = {"pair": Pair(x, "text"), "list": [tf.constant(0.5)]}
        root.child.parent.child.scale.assign(3.0)
        root.named["open"].assign(floats(1, 3))
        return [
            root.nested(inputs)["pair"].left,
            root.nested(inputs, power=-3)["pair"][0],
            root.nested(inputs, True, x, a=tf.constant(4), z=2 * x)["more"],
            root.constants(),
            root.slices(x),
            root(floats(2, 2)),
            root.concrete(x, b=x * x),
            root.signatures["one"](x),
            sorted(root.signatures["odd"].structured_input_signature[1]),
            [root.child.scale.name, root.listed[2][0].trainable, root.listed[1] is None],
            [root.listed[0].read_value(), tf.cast(root.named["half"], tf.float32)],
            [root.named[key].read_value() for key in ("text", "complex", "open", "empty")],
        ]


class ControlFlow:
    @staticmethod
    def save(tf, path):
        root = tf.Module()
        root.weight, root.count = tf.Variable(floats(2, 2)), tf.Variable(0)
        root.generator = tf.random.Generator.from_seed(3)
        rows = [tf.TensorSpec([None, 2])]

        def recurrent(rows):
            state, kept = tf.zeros([1, 2]), tf.TensorArray(tf.float32, 0, dynamic_size=True)
            for row in rows:
                for _ in tf.range(2):
                    state = tf.tanh(state @ root.weight + row)
                if row[0] > 0:
                    state *= row[1]
                kept = kept.write(kept.size(), state)
            return tf.reduce_sum(kept.concat() ** 2)

        @tf.function(input_signature=rows)
        def gradients(rows):
            with tf.GradientTape() as tape:
                tape.watch(rows)
                loss = root.recurrent(rows)
            return tape.gradient(loss, [rows, root.weight])

        @tf.function(input_signature=[*rows, tf.TensorSpec([], tf.int32)])
        def others(rows, choice):
            tf.debugging.assert_non_negative(choice, message="no such branch")
            before = root.count.read_value()
            picked = tf.switch_case(choice, [lambda: root.count.assign_add(1), lambda: -before])
            grown = tf.while_loop(
                lambda x: tf.size(x) < 9,
                lambda x: [tf.concat([x, x], 0)],
                [tf.ones([1, 2])],
                [tf.TensorShape([None, 2])],
            )
            scanned = tf.scan(lambda total, row: total * row, rows), tf.map_fn(tf.norm, rows)
            return before, picked, root.count + 0, grown, scanned, root.generator.normal([2])

        @tf.custom_gradient
        def rounded(x):
            slope = tf.cos(x)
            return tf.round(x), lambda g: g * slope * x

        root.recurrent, root.gradients, root.others = (
            tf.function(recurrent, rows),
            gradients,
            others,
        )
        root.rounded = tf.function(lambda x: 2 * rounded(x @ root.weight), rows)
        tf.saved_model.save(root, path)

    @staticmethod
    def use(tf, path):
        root, rows = tf.saved_model.load(path), tf.constant(floats(4, 2, seed=1))
        results = [root.gradients(rows), root.gradients(rows[:1])]
        # TensorFlow wrongly gives zeros for the variable in the nested loops that it has loaded.
        for function, sources in ((root.recurrent, rows), (root.rounded, [rows, root.weight])):
            with tf.GradientTape() as tape:
                tape.watch(rows)
                value = function(rows)
            results += [value, tape.gradient(value, sources)]
        return results, [root.others(rows, choice) for choice in (0, 0, 5)]


class Tables:
    @staticmethod
    def save(tf, path):
        Path("words.txt").write_text("wheel\ntape\n")
        root, lookup = tf.Module(), tf.lookup
        lines = lookup.TextFileInitializer("words.txt", tf.string, -2, tf.int64, -1)
        root.words, root.file = lookup.StaticHashTable(lines, -1), tf.saved_model.Asset("words.txt")
        root.seen = lookup.experimental.MutableHashTable(tf.string, tf.int64, 0)
        root.seen.insert(["tape"], tf.constant([7], tf.int64))

        @tf.function(input_signature=[tf.TensorSpec([None], tf.string)])
        def count(words):
            root.seen.insert(words, root.seen.lookup(words) + 1)
            return root.words.lookup(words), root.seen.lookup(words)

        root.count, root.read = count, tf.function(lambda: tf.io.read_file(root.file), [])
        ragged, sparse = tf.RaggedTensorSpec([None, None]), tf.SparseTensorSpec([None, 3])
        root.composites = tf.function(lambda a, b: (a * 2, b), [ragged, sparse])
        tf.saved_model.save(root, path, {"serving_default": count})
        Path("words.txt").unlink()

    @staticmethod
    def use(tf, path):
        root, words = tf.saved_model.load(path), tf.constant(["tape", "zip"])
        ragged = tf.RaggedTensor.from_row_splits([1.0, 2.0], [0, 0, 2])
        sparse = tf.SparseTensor([[0, 2]], [5.0], [1, 3])
        counts = [root.count(words), root.signatures["serving_default"](words=words)]
        return counts, root.read(), root.composites(ragged, sparse)


class Unwelcome:
    """Each function but `harmless` does what a stranger's model must not."""

    @staticmethod
    def save(tf, path):
        def function(code):
            return tf.function(code, [tf.TensorSpec([], tf.string, "x")], autograph=False)

        root = tf.Module()
        root.harmless = function(lambda x: x + x)
        root.python = function(lambda x: tf.numpy_function(len, [x], tf.int64))
        root.writes = function(lambda x: (tf.io.write_file("written", x), x)[1])
        root.reads = function(lambda x: tf.io.read_file("secret"))
        root.reads_input = function(tf.io.read_file)
        root.prints = function(lambda x: (tf.print(x, output_stream="file://written"), x)[1])
        tf.saved_model.save(root, f"{path}/unused", {"serving_default": root.harmless})
        both = function(lambda x: (root.python(x), root.writes(x), tf.raw_ops.Fact()))
        tf.saved_model.save(tf.Module(), f"{path}/used", {"serving_default": both})


class Sharded:
    @staticmethod
    def save(tf, path):
        root = tf.Module()
        root.table = tf.Variable(np.arange(600, dtype=np.int16).reshape(200, 3))
        root.wide = tf.Variable(floats(1, 90))
        policy = tf.train.experimental.MaxShardSizePolicy(300)
        options = tf.saved_model.SaveOptions(experimental_sharding_callback=policy)
        tf.saved_model.save(root, path, options=options)

    @staticmethod
    def use(tf, path):
        root, prefix = tf.saved_model.load(path), f"{path}/variables/variables"
        again = tf.train.Checkpoint(table=tf.Variable(root.table * 0))
        again.restore(prefix).expect_partial()
        wide = tf.train.load_variable(prefix, "wide/.ATTRIBUTES/VARIABLE_VALUE")
        return root.table.read_value(), root.wide.read_value(), again.table.read_value(), wide
