"""Strings, ragged and sparse tensors, tables and parsing. The op table's cases test the kernels."""

import functools

import numpy as np
from _examples import EXAMPLES


def plain(tf, x):
    if isinstance(x, (list, tuple, dict)):
        return [plain(tf, each) for each in (x.values() if isinstance(x, dict) else x)]
    if isinstance(x, tf.RaggedTensor):
        return "ragged", x.dtype, x.ragged_rank, x.row_splits.dtype, x.to_list()
    if isinstance(x, tf.SparseTensor):
        return "sparse", plain(tf, [x.indices, x.values, x.dense_shape])
    if isinstance(x, tf.Tensor) and x.dtype == tf.string:
        return "strings", x.shape, np.asarray(x.numpy(), object).tolist()
    return x


def shown(case):
    eagerly = functools.wraps(case)(lambda tf: plain(tf, case(tf)))
    eagerly.traced = lambda tf: plain(tf, tf.function(lambda: case(tf), autograph=False)())
    return eagerly


def numbers(tf):
    return tf.ragged.constant([[3.0, 1.0, 4.0], [], [5.0, 9.0], [2.0]])


def nested(tf):
    return tf.ragged.constant([[[1, 2], [3]], [], [[], [4, 5, 6], [7]]])


def matrix(tf):
    return tf.SparseTensor([[0, 1], [0, 3], [2, 0]], [1.5, -2.0, 3.0], [4, 4])


def vocabulary(tf, keys=("a", "b", "c")):
    return tf.lookup.KeyValueTensorInitializer(keys, tf.range(len(keys), dtype=tf.int64))


@shown
def text_splitting(tf):
    s, words = tf.strings, tf.strings.split(["a b c", "", "dé"])
    return [
        *(s.split("a b"), words, s.split([["a,b", "c"], ["", ","]], ","), s.split(words, "b")),
        *(s.bytes_split("ab"), s.bytes_split(words), s.ngrams(words, [1, 2])),
        s.ngrams(["a", "b", "c"], 2, "-", ("<", ">")),
        s.ngrams([["a", "b"], ["c", "d"]], 3, pad_values="_", padding_width=1),
        s.ngrams(words, 4, preserve_short_sequences=True),
    ]


@shown
def text_ops_keep_ragged_rows(tf):
    s, words = tf.strings, tf.strings.split(["A b1 C", "", "12"])
    return [
        *(s.lower(words), s.upper(words), s.strip(words), s.length(words), s.substr(words, 0, 1)),
        *(s.regex_replace(words, r"\d", "#"), s.regex_full_match(words, r"\d+")),
        *(s.to_hash_bucket_fast(words, 10), s.to_hash_bucket(words, 10)),
        *(s.to_hash_bucket_strong(words, 10, [1, 2]), s.join([words, "!", words], "-")),
        *(s.to_number(s.as_string(nested(tf)), tf.int32), tf.as_string(7), words == "12"),
        tf.io.decode_base64(tf.io.encode_base64(words)),
    ]


@shown
def text_joining(tf):
    s, table = tf.strings, [["a", "b"], ["c", "d"]]
    words = s.split(s.split(["a-b c", "", "d"]), "-")
    return [
        *(s.reduce_join(table), s.reduce_join(table, 0, True, " "), s.reduce_join("a")),
        *(s.reduce_join(words, axis, separator="+") for axis in (None, -1, 1, [1, 2])),
        s.unsorted_segment_join(["a", "b", "c"], [1, 0, 1], 2, " "),
        s.format("{} and {}", [tf.range(10), tf.constant("x")], summarize=2),
    ]


@shown
def text_unicode(tf):
    s, texts = tf.strings, ["né☃", ""]
    return [
        *(s.unicode_decode(each, "UTF-8") for each in ("né", texts, [texts])),
        s.unicode_decode_with_offsets(texts, "UTF-8"),
        s.unicode_split_with_offsets(texts, "UTF-8"),
        s.unicode_split("né", "UTF-8"),
        *(s.unicode_encode(each, "UTF-8") for each in ([110, 233], [[[65]], [[66]]], nested(tf))),
        s.unicode_transcode([texts], "UTF-8", "UTF-16-BE"),
    ]


@shown
def text_making_ragged(tf):
    rows, values, table = tf.RaggedTensor, tf.range(6), [[1, 0, 2], [3, 0, 0]]
    return [
        *(rows.from_row_splits(values, [0, 4, 4, 6]), rows.from_row_lengths(values, [0, 6])),
        *(rows.from_value_rowids(values, [0, 0, 2, 2, 2, 3], n) for n in (None, 5)),
        *(rows.from_uniform_row_length(values, 2), rows.from_tensor(table)),
        rows.from_nested_row_splits(values, [[0, 2], [0, 1, 6]]),
        *(rows.from_tensor(table, padding=0), rows.from_tensor(table, [9, 1])),
        *(rows.from_tensor([table], ragged_rank=2), rows.from_sparse(numbers(tf).to_sparse())),
        *(tf.ragged.constant(each) for each in ([], [[], []], [1, 2], [["a"], []], [[1], [2.5]])),
        tf.ragged.constant([table, []], ragged_rank=1, row_splits_dtype=tf.int32),
        *(tf.ragged.range([3, 0, 2]), tf.ragged.range([0, 5], 6, 2)),
    ]


@shown
def text_ragged_parts(tf):
    x, wide = nested(tf), tf.ragged.constant([[[1, 2]], [[3, 4], [5, 6]]], ragged_rank=1)
    return [
        *(x.values, x.flat_values, x.nested_row_splits, x.nrows(), x.value_rowids()),
        *(x.row_starts(), x.row_limits(), x.row_lengths(), x.row_lengths(2), wide.row_lengths(2)),
        *(x.bounding_shape(), x.bounding_shape(1), wide.bounding_shape([0, 2])),
        *(x.merge_dims(*axes) for axes in ((0, 1), (1, 2), (0, -1))),
        *(wide.merge_dims(1, 2), x.to_tensor(), x.to_tensor(9, shape=[2, None, 4])),
        *(wide.to_tensor([7, 8]), wide.to_sparse(), x.to_sparse()),
    ]


def text_ragged_shapes(tf):
    rows = tf.RaggedTensor.from_tensor(tf.zeros([2, 3, 4]))
    split = tf.strings.split([["a b", "c"]])
    return [nested(tf).shape, rows.shape, rows[:, 1:].shape, split.shape, matrix(tf).shape]


@shown
def text_ragged_indexing(tf):
    x, deep = numbers(tf), nested(tf)
    return [
        *(x[0], x[-2], x[2, 1], x[1:3], x[::-2], x[:, :2], x[:, -2:], x[:, ::-1], x[:, 2:0:-1]),
        *(x[None], x[..., None], x[tf.constant(2)], x[:, : tf.constant(1)]),
        *(deep[2], deep[2, 1], deep[:, 1:, :1], deep[..., -1:]),
        *(tf.gather(x, [2, 0, 2]), tf.gather(x, 2), tf.gather(tf.range(8) * 2, deep)),
        *(tf.gather(x, tf.ragged.constant([[0], [3, 2]])), tf.expand_dims(x, -1)),
        *(tf.ragged.boolean_mask(x, x > 2), tf.ragged.boolean_mask(x, [True, True, False, False])),
        tf.ragged.boolean_mask([[1, 2], [3, 4]], [[True, False], [True, True]]),
    ]


@shown
def text_ragged_joining(tf):
    x, deep = numbers(tf), nested(tf)
    return [
        *(tf.concat([x, [[7.0]]], 0), tf.concat([tf.zeros([4, 1]), x, x], -1)),
        *(tf.concat([deep, deep], axis) for axis in (0, 1, 2)),
        *(
            tf.ragged.stack([[1, 2], [3]]).to_tensor(),
            tf.ragged.stack([x, x]),
            tf.ragged.stack([x, x], 1),
        ),
        *(tf.ragged.cross([[["a"], ["b"]], tf.ragged.constant([[1, 2], []], tf.int64)]),),
        tf.ragged.cross_hashed([[["a"], ["b"]], tf.ragged.constant([["c", "d"], ["e"]])], 100),
    ]


@shown
def text_ragged_maths(tf):
    x, deep = numbers(tf), nested(tf)
    reductions = tf.reduce_sum, tf.reduce_max, tf.reduce_min, tf.reduce_mean
    return [
        *(x + 1, 2 - x, x * x, -x, x / [[1.0], [2.0], [4.0], [8.0]], (x > 2) & (x < 5), deep % 2),
        *(tf.where(x > 2, x, 0.0), tf.cast(x, tf.int32), tf.equal(deep, 3), tf.identity(x)),
        tf.ragged.map_flat_values(tf.maximum, x, y=x * x - 5),
        *(reduce(x, axis) for reduce in reductions for axis in (None, 0, 1)),
        *(tf.reduce_sum(deep, axis) for axis in (0, 1, 2, [1, 2])),
        *(tf.reduce_sum(x, 1, True), tf.reduce_any(x > 4, 1), tf.reduce_all(x > 1, 1)),
        tf.reduce_mean(deep, 2),
        *(
            tf.constant(2.0) * x,
            tf.constant(3.0) < x,
            tf.add(x, 1),
            tf.maximum(2.0, x),
            tf.exp(x - x),
        ),
        *(tf.nn.relu(x - 3), ~(x > 2), tf.not_equal(tf.as_string(deep), "3")),
    ]


@shown
def text_sparse(tf):
    s, x, dense = tf.sparse, matrix(tf), tf.reshape(tf.range(8.0), [4, 2])
    ids, letters = tf.cast(s.map_values(tf.abs, x), tf.int64), tf.constant([["a"]] * 4)
    return [
        *(s.to_dense(x, 7.0), s.from_dense([["", "a"], ["b", ""]]), s.reshape(x, [-1, 8])),
        *(s.transpose(x), s.expand_dims(x, 1), s.slice(x, [0, 1], [2, 3]), s.concat(1, [x, x])),
        *(s.retain(x, x.values > 0), s.fill_empty_rows(x, 9.0), s.to_indicator(ids, 5)),
        *(s.reorder(tf.SparseTensor([[2], [0]], ["a", "b"], [3])), x * 2.0, x / dense[:, 1:]),
        *(s.add(x, s.transpose(x)), s.add(tf.ones([4, 4]), x), s.reduce_sum(x), tf.shape(x)),
        *(s.reduce_sum(x, 1, True), s.reduce_max(x, 0, output_is_sparse=True)),
        *(s.sparse_dense_matmul(x, dense), s.sparse_dense_matmul(dense, x, adjoint_a=True)),
        *(s.cross([ids, letters], separator="-"), s.cross_hashed([letters, ids], 100)),
    ]


@shown
def text_embeddings(tf):
    table = tf.reshape(tf.range(12.0), [6, 2])
    ids = tf.SparseTensor([[0, 0], [0, 1], [2, 0]], tf.constant([1, 5, 2], tf.int64), [3, 2])
    weights, odd = ids.with_values([2.0, 0.5, 3.0]), ids.with_values(ids.values - 2)
    look_up, safely = tf.nn.embedding_lookup_sparse, tf.nn.safe_embedding_lookup_sparse
    return [
        *(look_up(table, ids, w, way) for w in (None, weights) for way in ("sum", "mean", "sqrtn")),
        look_up(table, tf.ragged.constant([[1, 2], [3]]), None, max_norm=5.0),
        *(safely(table, odd, weights), safely(table, tf.sparse.expand_dims(odd, 0), default_id=4)),
        tf.nn.embedding_lookup(table, tf.ragged.constant([[1, 2], []])),
    ]


@shown
def text_gradients(tf):
    table, values = tf.reshape(tf.range(12.0), [6, 2]), tf.constant([1.0, 2.0, 3.0])
    with tf.GradientTape() as tape:
        tape.watch([table, values])
        x, rows = matrix(tf).with_values(values), tf.RaggedTensor.from_row_lengths(values, [2, 1])
        parts = [
            tf.reduce_mean(tf.gather(table, tf.ragged.constant([[1, 2], [1]])), 1),
            tf.nn.embedding_lookup_sparse(table, x.with_values([0, 1, 5]), x),
            tf.sparse.sparse_dense_matmul(x, table[:4]),
            tf.sparse.to_dense(tf.sparse.fill_empty_rows(x, values[0])[0]),
            tf.concat([rows, rows[:, :1]], 1).to_tensor(values[2]),
        ]
        loss = tf.add_n([tf.reduce_sum(each * each) for each in parts])
    return [tf.convert_to_tensor(each) for each in tape.gradient(loss, [table, values])]


@shown
def text_static_tables(tf):
    table = tf.lookup.StaticHashTable(vocabulary(tf), -1)
    hashing = tf.lookup.StaticVocabularyTable(vocabulary(tf), 5)
    by_number = tf.lookup.StaticVocabularyTable(vocabulary(tf, tf.constant([7, 9], tf.int64)), 5)
    words = tf.strings.split(["c x a", "", "yy"])
    return [
        *(each.lookup(keys) for each in (table, hashing) for keys in (words, words.to_sparse())),
        *(table[tf.constant("b")], table.size(), hashing.size()),
        by_number[tf.constant([[9, -4, 11]], tf.int64)],
    ]


def text_mutable_table(tf):
    table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, [0.5, 1.5])
    keys = tf.constant([4, 7, 4, 9], tf.int64)
    table.insert(keys, tf.reshape(tf.range(8.0), [4, 2]))
    table.remove(keys[3:])
    return table.lookup(keys), table.size(), table.lookup(keys[3:], tf.constant([[8.0, 9.0]]))


@shown
def text_parsing(tf):
    features = {
        "age": tf.io.FixedLenFeature([], tf.int64),
        "ids": tf.io.FixedLenSequenceFeature([2], tf.int64, True, 9),
        "point": tf.io.FixedLenFeature([1, 2], tf.float32, [7, 8]),
        "words": tf.io.VarLenFeature(tf.string),
    }
    ragged = {"tokens": tf.io.RaggedFeature(tf.string, "words")}
    parsed = [
        parse(records, each)
        for each in (features, ragged)
        for parse, records in (
            (tf.io.parse_example, EXAMPLES),
            (tf.io.parse_single_example, EXAMPLES[0]),
        )
    ]
    return [
        *(dict(sorted(each.items())) for each in parsed),
        tf.io.decode_csv(["1,a", ",b"], [0.5, tf.constant([], tf.string)]),
        tf.io.decode_raw(["ab", "c"], tf.uint8, fixed_length=3),
    ]


def text_mistakes(tf):
    s, io, x = tf.strings, tf.io, numbers(tf)
    twice = tf.lookup.KeyValueTensorInitializer(["a", "a"], [1, 2])
    calls = [
        *(functools.partial(s.to_number, each) for each in ("", "1_0", "1 2", "1.0f")),
        *(functools.partial(s.to_number, each, tf.int32) for each in ("1.0", "2147483648", "0x1")),
        *(lambda: s.substr("a", 2, 1), lambda: s.regex_replace("a", "(", "")),
        *(lambda: s.regex_full_match("a", r"(a)\1"), lambda: s.join([["a"], ["b", "c"]])),
        *(lambda: s.unicode_decode(b"\xff", "UTF-8", "strict"), lambda: s.ngrams(["a"], 0)),
        *(lambda: io.decode_base64("a+/="), lambda: io.decode_raw(["ab", "c"], tf.uint8)),
        *(
            functools.partial(io.decode_csv, each, [0, ""])
            for each in ("1", 'x,"a"', '1,a"b', '1,"a')
        ),
        lambda: io.parse_example(EXAMPLES, {"point": io.FixedLenFeature([2], tf.float32)}),
        lambda: io.parse_example(EXAMPLES, {"age": io.FixedLenFeature([2], tf.int64)}),
        lambda: io.parse_example(EXAMPLES, {"age": io.VarLenFeature(tf.string)}),
        *(lambda: tf.RaggedTensor.from_row_splits([1, 2], [0, 3]), lambda: x[:, 0], lambda: x[9]),
        *(lambda: tf.ragged.constant([[1], 2]), lambda: bool(x), lambda: x + x[::-1]),
        lambda: tf.sparse.to_dense(tf.SparseTensor([[1], [0]], [1, 2], [2])),
        lambda: tf.sparse.to_dense(tf.SparseTensor([[2]], [1], [2])),
        lambda: tf.lookup.StaticHashTable(twice, 0),
        lambda: tf.lookup.StaticHashTable(vocabulary(tf), 0).lookup(tf.constant([1])),
    ]

    def outcome(call):
        try:
            call()
        except (tf.errors.OpError, ValueError, TypeError, IndexError) as mistake:
            return type(mistake).__name__
        return None

    return [*map(outcome, calls)]
