"""Feature columns, Keras's text layers and tables."""

from pathlib import Path

import numpy as np
from conformance.cases._examples import example

from tensorflow_samples.data import floats

RECORDS = [
    example(age=[3.0], word=[b"the", b"zz"], weight=[1.0, 2.0])
    + example(tag=[b"tape", b"q"], id=[1, 9]),
    example(age=[30.0]),
    example(age=[50.0], word=[b"b"], weight=[0.5], tag=[b"the"], id=[2]),
]


class FeatureColumns:
    """What an estimator of TensorFlow 1 exports, wide and deep."""

    def save(tf, path):
        v1, columns = tf.compat.v1, tf.feature_column
        Path("tags.txt").write_text("the\ntape\n")
        age = columns.numeric_column("age")
        ages = columns.bucketized_column(age, [10, 40])
        word = columns.categorical_column_with_vocabulary_list(
            "word", ["the", "b"], num_oov_buckets=2
        )
        categories = [
            columns.categorical_column_with_vocabulary_file("tag", "tags.txt", 2),
            columns.categorical_column_with_hash_bucket("id", 7, tf.int64),
            columns.crossed_column([ages, word], 13),
            columns.weighted_categorical_column(word, "weight"),
        ]
        deep = [age, ages, *map(columns.indicator_column, categories)]
        deep += map(columns.embedding_column, categories, [2] * 4, ["mean", "sum", "sqrtn", "mean"])
        with v1.Graph().as_default(), v1.Session() as session:
            records = v1.placeholder(tf.string, [None])
            features = tf.io.parse_example(records, columns.make_parse_example_spec(deep))
            outputs = {
                "deep": v1.feature_column.input_layer(features, deep),
                "wide": v1.feature_column.linear_model(features, [age, ages, *categories]),
            }
            session.run([each.assign(floats(*each.shape)) for each in v1.global_variables()])
            v1.saved_model.simple_save(
                session, path, {"x": records}, outputs, v1.tables_initializer()
            )

    def use(tf, path):
        model = tf.saved_model.load(path)
        serve = model.signatures["serving_default"]
        return [serve(x=tf.constant(each)) for each in (RECORDS, RECORDS[1:2])]


class TextLayers:
    def save(tf, path):
        from tf_keras import layers

        root = tf.Module()
        root.vectorizers = [
            layers.TextVectorization(ngrams=2, output_sequence_length=8),
            layers.TextVectorization(split="character", ragged=True),
            layers.TextVectorization(output_mode="count", sparse=True),
            layers.TextVectorization(output_mode="tf_idf"),
        ]
        for each in root.vectorizers:
            each.adapt(["the wheel builds", "a broken release", "the tape records ops"])
        root.hashing = layers.Hashing(7, mask_value="", salt=5)
        root.serve = tf.function(
            lambda x: [each(x) for each in (*root.vectorizers, root.hashing)],
            [tf.TensorSpec([None], tf.string)],
        )
        tf.saved_model.save(root, path)

    def use(tf, path):
        model = tf.saved_model.load(path)
        return [model.serve(each) for each in (["The wheel, the tape!", "", "café"], [""])]


class MutableTables:
    def save(tf, path):
        root, lookup = tf.Module(), tf.lookup.experimental
        root.plain = lookup.MutableHashTable(tf.string, tf.float32, [0.0, 1.0])
        root.plain.insert(["a", "b"], floats(2, 2))
        root.dense = lookup.DenseHashTable(tf.int64, tf.int64, -1, -2, -3, 8)
        root.dense.insert(np.array([4, 5]), np.array([6, 7]))
        root.dense.remove(np.array([4]))
        root.serve = tf.function(
            lambda x: (root.dense.lookup(x), root.dense.size()), [tf.TensorSpec([None], tf.int64)]
        )
        tf.saved_model.save(root, path)
        tf.train.Checkpoint(table=root.plain).write(f"{path}/state")

    def use(tf, path):
        table = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, [0.0, 1.0])
        tf.train.Checkpoint(table=table).read(f"{path}/state").assert_consumed()
        model = tf.saved_model.load(path)
        return table.lookup(tf.constant(["b", "c"])), model.serve([4, 5])
