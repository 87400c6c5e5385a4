"""Less usual arguments and methods, and the random streams that tapeflow promises to share."""

import numpy as np
from _data import counting, mixed, raises
from _programs import gradients


def options_seeded_streams(tf):
    tf.random.set_seed(7)
    draws = [tf.random.uniform([5]), tf.random.normal([3], dtype=tf.float64)]
    draws += [tf.random.truncated_normal([5], seed=2) for _ in range(2)]
    return draws, tf.random.uniform([4], -9, 9, tf.int64), tf.nn.dropout(tf.ones([8]), 0.5)


def options_stateless_streams(tf):
    seed = tf.random.fold_in(tf.random.split([3, -4])[1], 5)
    return seed, tf.random.stateless_normal([3], seed), tf.random.stateless_uniform([3], seed)


def options_generator_streams(tf):
    generator = tf.random.Generator.from_seed(2**70 + 1)
    draws = generator.normal([3]), generator.uniform_full_int([2]), generator.make_seeds(2)
    twin = tf.random.Generator.from_state(generator.state, "philox")
    return draws, twin.key, twin.split(2)[1].truncated_normal([2]), twin.state


def options_name_scopes(tf):
    class Block(tf.Module):
        @tf.Module.with_name_scope
        def build(self):
            self.gain = tf.Variable(1.0, name="gain", trainable=False)

    with tf.name_scope("outer") as prefix:
        block = Block()
    block.build()
    return prefix, block.name, [each.name for each in block.non_trainable_variables]


def options_variable_scatters(tf):
    v, rows = (
        tf.Variable([1.0, 5.0, 3.0]),
        tf.IndexedSlices(tf.constant([2.0, 4.0]), tf.constant([1, 2])),
    )
    seen = [tf.identity(update(rows)) for update in (v.scatter_max, v.scatter_mul, v.scatter_min)]
    return seen, v.assign_add([1.0, 1.0, 1.0], read_value=False), v


def options_sharded_embedding(tf):
    shards = [mixed(tf, 3, 2), mixed(tf, 2, 2, seed=1)]
    return tf.nn.embedding_lookup(shards, [[4, 0], [2, 1]])


def options_indices_out_of_range_ignored(tf):
    x, places = counting(tf, 3), [[5], [1]]
    return [
        tf.gather_nd(x, places, bad_indices_policy="IGNORE"),
        tf.scatter_nd(places, [7, 8], [3], bad_indices_policy="IGNORE"),
    ]


def options_bincount_by_row(tf):
    x = tf.constant([[1, 1, 3], [0, 2, 2]])
    return tf.math.bincount(x, axis=-1), tf.math.bincount(x, axis=-1, binary_output=True)


def options_grouped_and_channels_first_convolution(tf):
    x, filters = mixed(tf, 1, 3, 4, 4), mixed(tf, 2, 2, 2, 6, seed=1)
    first = tf.nn.conv2d(
        tf.transpose(x, [0, 3, 1, 2]), mixed(tf, 2, 2, 4, 2), [1, 1, 2, 1], "SAME", "NCHW"
    )
    integers = tf.nn.conv2d(counting(tf, 1, 3, 3, 1), counting(tf, 2, 2, 1, 1), 1, "VALID")
    return (
        tf.nn.conv2d(x, filters, 1, "VALID"),
        first,
        integers,
        tf.nn.conv2d(x[None], filters, 2, "SAME"),
    )


def options_other_windows(tf):
    volume = mixed(tf, 1, 3, 2, 4, 2)
    line = tf.nn.conv1d_transpose(mixed(tf, 1, 3, 2), mixed(tf, 2, 1, 2), [1, 6, 1], 2)
    return tf.nn.max_pool3d(volume, 2, 2, "SAME"), tf.nn.avg_pool3d(volume, 2, 1, "VALID"), line


def options_special_functions(tf):
    x, y = np.array([0.0, 0.5, 3.0]), np.array([2.0, 0.25, 9.0])
    pairs = [gradients(tf, op, x, y) for op in (tf.math.xlogy, tf.math.xlog1py)]
    pairs += [tf.math.xdivy(x, x), gradients(tf, tf.math.xdivy, x + 1, y)]
    return pairs, tf.math.digamma(y), tf.math.polygamma(np.array([1.0, 2.0, 3.0]), y)


def options_matrix_norms(tf):
    x = mixed(tf, 2, 3, 3)
    square = tf.matmul(x, x, transpose_a=True) + tf.eye(3)
    return tf.norm(x, 2, (1, 2)), tf.math.reduce_euclidean_norm(x, 1), tf.linalg.logdet(square)


def options_sparse_values_stay_sparse(tf):
    rows = tf.IndexedSlices(tf.constant([[3.0, 4.0]]), tf.constant([1]), tf.constant([2, 2]))
    results = [-rows, tf.identity(rows), tf.scalar_mul(2.0, rows), tf.clip_by_norm(rows, 1.0)]
    parts = tf.nest.flatten(rows, expand_composites=True)
    return [(each.values, tf.convert_to_tensor(each)) for each in results], parts


def options_shape_methods(tf):
    shape = tf.TensorShape([2, None])
    return [
        shape.most_specific_compatible_shape([2, 3]),
        tf.TensorShape(None).with_rank(2),
        raises(ValueError, lambda: shape.with_rank_at_least(3)),
        raises(ValueError, lambda: shape.assert_has_rank(1)),
        raises(ValueError, lambda: tf.ones([2]).set_shape([3])),
    ]


def options_assertions(tf):
    names = ("none_equal", "less", "less_equal", "greater", "greater_equal")
    checks = [getattr(tf.debugging, f"assert_{name}") for name in names]
    invalid = tf.errors.InvalidArgumentError
    return [raises(invalid, lambda check=check: check([1, 2], [1, 3])) for check in checks]


def options_operators(tf):
    flags = tf.constant([True, False])
    return flags * flags[::-1], round(tf.constant(2.5)), bool(tf.constant([]))


def options_mistakes(tf):
    invalid = tf.errors.InvalidArgumentError
    return [
        raises(ValueError, lambda: tf.reshape([1, 2], -1)),
        raises(ValueError, lambda: tf.zeros([None, 2])),
        raises(invalid, lambda: tf.matmul(np.ones((1, 1)), tf.ones([1, 1]))),
        raises(invalid, lambda: tf.random.uniform(2)),
        raises(RuntimeError, lambda: tf.GradientTape().gradient(tf.ones([]), tf.ones([]))),
    ]
