"""What a library of layers asks of TensorFlow, beyond the usual ops."""

import numpy as np
from _data import raises


def with_gradients(tf, function, *xs):
    xs = [tf.constant(x, tf.float32) for x in xs]
    with tf.GradientTape() as tape:
        tape.watch(xs)
        y = function(*xs)
        loss = tf.reduce_sum(tf.sin(y))
    return y, tape.gradient(loss, xs)


def parts(x):
    return x.indices, x.values, x.dense_shape


def logits(*shape):
    return np.sin(np.arange(np.prod(shape)) ** 2).reshape(shape).astype("float32") * 2


def backend_special_functions(tf):
    x = [-0.9, 0.0, 0.3]
    return [
        *(with_gradients(tf, f, x) for f in (tf.math.erfinv, tf.math.bessel_i0, tf.math.bessel_i1)),
        with_gradients(tf, tf.math.igamma, [[0.5], [3.0], [40.0]], [0.2, 2.0, 38.0]),
        with_gradients(tf, tf.math.igammac, 2.0, [0.2, 2.0]),
        tf.bitcast(tf.math.nextafter([1.0, 1.0, 1.0], [2.0, 0.0, 1.0]), tf.int32),
    ]


def backend_small_ops(tf):
    x, y = tf.constant([7, -7, 7, -7]), tf.constant([2, 2, -2, -2])
    return [
        tf.truncatediv(x, y),
        tf.truncatemod(x, y),
        tf.math.invert_permutation([2, 0, 1]),
        tf.math.segment_prod(x, [0, 0, 2, 2]),
        tf.math.unsorted_segment_prod(x, [1, -1, 0, 1], 3),
        tf.reverse_sequence(logits(2, 3), [2, 0, 1], seq_axis=0, batch_axis=1),
        tf.required_space_to_batch_paddings([5, 4], [3, 2], [[1, 1], [0, 1]]),
        tf.broadcast_static_shape(
            tf.TensorShape([None, 1, None]), tf.TensorShape([3, 1])
        ).as_list(),
        tf.quantization.fake_quant_with_min_max_args(logits(4), -1, 1.5, 3),
        tf.quantization.fake_quant_with_min_max_vars_per_channel(logits(2, 2), [-1, 0], [1, 3]),
        tf.compat.as_text("é".encode()),
        tf.compat.as_bytes("é"),
    ]


def backend_mistakes(tf):
    return [
        raises(lambda: tf.math.invert_permutation([0, 0])),
        raises(lambda: tf.reverse_sequence(tf.ones([1, 2]), [3], 1, 0)),
        raises(lambda: tf.broadcast_static_shape(tf.TensorShape([2]), tf.TensorShape([3]))),
        raises(lambda: tf.gradients(tf.ones([]), tf.ones([]))),
        raises(lambda: tf.compat.as_text(1)),
        raises(lambda: tf.register_tensor_conversion_function(int, print)),
    ]


def backend_seeded_draws(tf):
    return [
        tf.nn.experimental.stateless_dropout(tf.ones([2, 5]), 0.5, [1, 2], noise_shape=[1, None]),
        tf.random.stateless_gamma([2, 3], [1, 2], [0.5, 1.0, 4.0], [[1.0], [2.0]]),
    ]


def backend_ctc_loss(tf):
    labels, counts, steps = [[1, 1, 3], [2, 3, 0], [0, 0, 0]], [3, 2, 0], [5, 4, 2]

    def dense(x):
        return tf.nn.ctc_loss(tf.constant(labels), x, counts, steps, logits_time_major=False)

    def sparse(x):
        given = tf.sparse.from_dense([*labels[:2], [3, 0, 0]])
        return tf.nn.ctc_loss(given, x, None, steps, blank_index=-1)

    return with_gradients(tf, dense, logits(3, 5, 4)), with_gradients(tf, sparse, logits(5, 3, 5))


def backend_ctc_decoders(tf):
    x, steps = tf.constant(logits(6, 2, 4)), tf.constant([6, 4])
    return [
        (list(map(parts, paths)), scores)
        for paths, scores in (
            tf.nn.ctc_greedy_decoder(x, steps),
            tf.nn.ctc_greedy_decoder(x, steps, merge_repeated=False, blank_index=0),
            tf.nn.ctc_beam_search_decoder(x, steps, top_paths=3),
            tf.nn.ctc_beam_search_decoder(x, steps, beam_width=2, top_paths=2),
        )
    ]


def backend_sparse_ops(tf):
    a, b = (
        tf.sparse.from_dense([[1, 0, -2], [0, 4, 4]]),
        tf.sparse.from_dense([[0, 3, 1], [0, 4, 0]]),
    )
    found = [
        tf.sparse.maximum(a, b),
        tf.sparse.minimum(a, b),
        tf.sparse.bincount(b, axis=-1, minlength=6),
        tf.sparse.bincount(tf.constant([[1, 1], [0, 2]]), binary_output=True),
        tf.sets.intersection(a, b),
        tf.sets.intersection(tf.constant([[3, 1, 3], [1, 2, 2]]), tf.constant([[1, 3], [5, 6]])),
    ]
    return list(map(parts, found))


def backend_ragged_counts(tf):
    x = tf.ragged.constant([[1, 1, 3], [], [2]])
    return [
        tf.math.bincount(x),
        tf.math.bincount(x, axis=-1, maxlength=9, binary_output=True),
        tf.math.bincount(x, tf.cast(x, tf.float32), minlength=5, axis=-1),
        tf.one_hot(x, 3).to_tensor(),
        tf.cast(tf.shape(x)[0], tf.int32),
    ]


def backend_vectorized_map(tf):
    w = tf.Variable(logits(3, 2))

    def per_example(row):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.tanh(row["x"][None] @ w) * row["scale"])
        return tape.gradient(loss, w), {"loss": loss}

    rows = {"x": tf.constant(logits(4, 3)), "scale": tf.constant([2.0])}
    outer = with_gradients(tf, lambda x: tf.vectorized_map(lambda r: r * r[0], x), logits(2, 3))
    return tf.vectorized_map(per_example, rows), outer


def backend_gradients(tf):
    v, calls = tf.Variable(2.0), tf.Variable(0)

    @tf.function
    def slopes(x):
        a = tf.constant(3.0)
        b = a * tf.sin(x)
        calls.assign_add(1)
        y = tf.cond(x > 0, lambda: b * v, lambda: b) + a * b
        first = tf.gradients(y, [x, a, b, v])
        return [
            y,
            first,
            tf.gradients(first[0], x),
            tf.gradients(y, [a, b], stop_gradients=[b]),
            tf.gradients([y, b], x, grad_ys=[2.0, 0.5]),
            tf.gradients(a, x, unconnected_gradients="zero"),
            tf.gradients(a, x)[0] is None,
        ]

    return slopes(tf.constant(0.5)), calls


def backend_creators(tf):
    def halved(next_creator, **options):
        return next_creator(**options | {"initial_value": options["initial_value"] / 2})

    def raised(next_creator, **options):
        return next_creator(**options | {"initial_value": options["initial_value"] + 1})

    with tf.variable_creator_scope(halved), tf.variable_creator_scope(raised):
        inside = tf.Variable(3.0, False)
    with tf.variable_creator_scope(lambda _, **options: options["name"]):
        return inside, inside.trainable, tf.Variable(1.0, name="other")


def backend_registered_conversions(tf):
    class Metres:
        def __init__(self, value):
            self.value = value

    def convert(value, dtype=None, name=None, as_ref=False):
        return tf.convert_to_tensor(value.value, dtype)

    tf.register_tensor_conversion_function(Metres, convert)
    tf.register_tensor_conversion_function(Metres, lambda *_, **__: NotImplemented, priority=1)
    x = tf.constant(2.0)
    return tf.square(Metres(x)), x * Metres(3.0), tf.stack([Metres(x), x]), tf.is_tensor(Metres(x))


def backend_specs(tf):
    values = [tf.ones([2]), [1, 2], tf.ragged.constant([[1], []]), tf.data.Dataset.range(2)]
    specs = list(map(tf.type_spec_from_value, values))
    return [(type(x).__name__, isinstance(x, tf.TypeSpec)) for x in (*specs, None)]
