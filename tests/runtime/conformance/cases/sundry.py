"""The rarer names that published programs use."""

import numpy as np


def reals(*shape, seed=0):
    return np.random.default_rng(seed).uniform(-1, 1, shape).round(2).astype("float32")


def with_gradients(tf, function, *arrays):
    inputs = [tf.constant(each) for each in arrays]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        y = function(*inputs)
    gradients = tape.gradient(y, inputs, tf.constant(reals(*y.shape, seed=9), y.dtype))
    return [y, *map(tf.convert_to_tensor, gradients)]


def sundry_partition_and_stitch(tf):
    numbers = [1, 0, 1, 2]

    def shuffled(x):
        places = tf.dynamic_partition(tf.range(4), numbers, 3)
        return tf.ensure_shape(tf.dynamic_stitch(places[::-1], [x[:1], x[1:3], x[3:]]), [4, 2])

    return tf.dynamic_partition(reals(4, 2), numbers, 4), with_gradients(tf, shuffled, reals(4, 2))


def sundry_histograms(tf):
    values = [-1.0, 0.0, 1.5, 2.0, 5.0, 15.0]
    return [
        op(values, [0.0, 5.0], 5)
        for op in (tf.histogram_fixed_width, tf.histogram_fixed_width_bins)
    ]


def sundry_confusion_matrix(tf):
    labels, guesses = [1, 2, 4, 1], np.array([2, 2, 4, 2])
    return [
        tf.math.confusion_matrix(labels, guesses),
        tf.math.confusion_matrix(labels, guesses, 6, [0.5, 1, 2, 4], tf.float32),
        tf.math.confusion_matrix(np.array([[0.0], [1.0]]), np.array([True, True])),
    ]


def sundry_unravel_index(tf):
    return tf.unravel_index([2, 5, 7], [3, 3]), tf.unravel_index(17, [2, 3, 4])


def sundry_saturate_cast(tf):
    return [
        tf.saturate_cast([-3.5, 0.9, 254.9, 300.0], tf.uint8),
        tf.saturate_cast([-300, 5, 300], tf.int8),
        tf.saturate_cast([-1e9, 1.5, 1e9], tf.float16),
        tf.saturate_cast(tf.constant([-7.5, 6e4], tf.float16), tf.int32),
        tf.saturate_cast(tf.constant([0, 200], tf.uint8), tf.int8),
        tf.saturate_cast([-1, 70000], tf.float16),
    ]


def sundry_formulas(tf):
    x, m = tf.constant([0.0, 0.25, 2.0, 2.0]), tf.math
    return [
        m.accumulate_n([x, x]),
        m.reciprocal_no_nan(x),
        m.polyval([2.0, x, -1.0], x),
        m.polyval([], x),
        m.lbeta([[1.0, 2.5], [3.0, 0.5]]),
        m.zero_fraction(x),
        m.is_non_decreasing(x),
        m.is_strictly_increasing(x),
        m.unsorted_segment_sqrt_n(x, [0, 2, 2, 2], 4),
        tf.realdiv(x, 4.0),
        tf.tuple([x, x + 1]),
    ]


def sundry_quantiles(tf):
    shares = np.array([1e-9, 0.1, 0.5, 0.75])
    return [with_gradients(tf, op, shares) for op in (tf.math.ndtri, tf.math.erfcinv)]


def sundry_cumulative_logsumexp(tf):
    return [tf.math.cumulative_logsumexp(reals(2, 3), 1, each, each) for each in (False, True)]


def sundry_layers(tf):
    x, weights = reals(3, 4), abs(reals(3, 1, seed=1))
    return [
        tf.nn.crelu(x),
        tf.nn.weighted_moments(x, [0], weights),
        tf.nn.weighted_moments(x, [0, 1], weights, keepdims=True),
        tf.nn.log_poisson_loss([0.0, 1.0, 4.0], x[0, :3], compute_full_loss=True),
        with_gradients(tf, tf.grad_pass_through(tf.round), x),
    ]


def sundry_sampled_losses(tf):
    labels = tf.constant([[0, 3], [4, 1]], tf.int64)
    drawn = (
        tf.constant([3, 2, 5], tf.int64),
        tf.constant(reals(2, 2) + 2),
        tf.constant(reals(3) + 2),
    )
    return [
        with_gradients(
            tf,
            lambda table, biases, x, loss=loss: loss(table, biases, labels, x, 3, 6, 2, drawn),
            *(reals(6, 4), reals(6), reals(2, 4)),
        )
        for loss in (tf.nn.nce_loss, tf.nn.sampled_softmax_loss)
    ]


def sundry_expected_counts_of_candidates(tf):
    samplers = tf.random.log_uniform_candidate_sampler, tf.random.uniform_candidate_sampler
    true = tf.constant([[0], [7]], tf.int64)
    return [each(true, 1, 5, False, 20).true_expected_count for each in samplers]


def sundry_initializers(tf):
    return [
        tf.zeros_initializer()([2]),
        tf.ones_initializer()((1, 2), tf.int32),
        tf.constant_initializer(3)([2]),
        tf.constant_initializer([1, 2, 3, 4])([2, 2], tf.float32),
        sorted(tf.random_uniform_initializer(seed=3).get_config().items()),
    ]


def sundry_eager_seeded_draws(tf):
    tf.random.set_seed(4)
    return [
        tf.random_normal_initializer(1.0, seed=2)([3]),
        tf.random_uniform_initializer()([3]),
        tf.random.gamma([2], [0.5, 3.0], 2.0, seed=1),
    ]


def sundry_eager_assertions(tf):
    x, y, d = tf.zeros([2, 3]), tf.zeros([3]), tf.debugging
    claims = [
        lambda: d.assert_rank(x, 2),
        lambda: d.assert_rank(x, 1),
        lambda: d.assert_rank_at_least(x, 3),
        lambda: d.assert_rank_in(x, [0, 2]),
        lambda: d.assert_rank_in(x, [0, 1]),
        lambda: d.assert_scalar(y),
        lambda: d.assert_type(x, tf.int32),
        lambda: d.assert_integer(x),
        lambda: d.assert_shapes([(x, ("N", "D")), (y, ("D",)), (1.0, (1,)), (x, (..., 3))]),
        lambda: d.assert_shapes([(x, ("N", "D")), (y, ("N",))]),
        lambda: d.assert_shapes([(x, (None, 4))]),
        lambda: d.assert_shapes([(x, "2.")]),
    ]

    def outcome(claim):
        try:
            claim()
        except (TypeError, ValueError) as failure:
            return type(failure).__name__
        return "holds"

    return list(map(outcome, claims))


def sundry_eager_moving_average(tf):
    weight, count = tf.Variable([1.0, 2.0]), tf.Variable(0)
    averages = tf.train.ExponentialMovingAverage(0.5, count)
    for _ in range(12):
        averages.apply([weight])
        weight.assign_add([1.0, -2.0])
        count.assign_add(1)
    return tf.identity(averages.average(weight)), averages.average(tf.Variable(1.0))


def sundry_eager_no_gpu(tf):
    spec = tf.DeviceSpec.from_string("/job:worker/cpu:1")
    return [
        tf.config.get_visible_devices("GPU"),
        tf.test.is_gpu_available(),
        tf.test.gpu_device_name(),
        tf.test.is_built_with_cuda(),
        (spec.job, spec.device_type, spec.device_index, spec.replace(task=2).to_string()),
    ]


def sundry_eager_no_memory_growth(tf):
    tf.config.experimental.set_memory_growth(tf.config.list_physical_devices("CPU")[0], True)


def sundry_eager_no_tpu(tf):
    tf.distribute.cluster_resolver.TPUClusterResolver()


def sundry_edit_distance(tf):
    guesses = tf.sparse.from_dense([[1, 2, 3, 0], [4, 0, 0, 0], [0, 0, 0, 0], [5, 6, 7, 8]])
    truths = tf.sparse.from_dense([[1, 3, 0], [4, 0, 0], [2, 2, 0], [0, 0, 0]])
    return [tf.edit_distance(guesses, truths, each) for each in (False, True)]


def sundry_eager_ragged_layout(tf):
    x = tf.ragged.constant([[1, 2, 3], [], [4]])
    deep = tf.ragged.constant([[[1.0, 2.0], [3.0]], [[4.0]]])
    results = [
        *(tf.tile(x, each) for each in ([1, 2], [2, 1], [0, 3])),
        tf.tile(deep, [2, 2, 2]),
        *(tf.reverse(x, each) for each in ([0], [-1], [0, 1])),
        tf.reverse(deep, [1, 2]),
        tf.zeros_like(x),
        tf.ones_like(deep),
        tf.clip_by_value(x, 2, 3),
        tf.reduce_prod(deep, 2),
        tf.stack([x, x + 1]),
        tf.map_fn(tf.square, x),
    ]
    sums = tf.map_fn(tf.reduce_sum, x, fn_output_signature=tf.int32)
    return [each.to_list() for each in results], sums, tf.size(x), tf.rank(deep)


def sundry_slices_with_other_index_dtypes_from_a_cond(tf):
    def slices(dtype):
        return tf.IndexedSlices(tf.ones([1, 2]), tf.constant([1], dtype), tf.constant([3, 2]))

    choose = tf.function(lambda x: tf.cond(x, lambda: slices(tf.int32), lambda: slices(tf.int64)))
    return choose(tf.constant(True)).indices


def sundry_eager_shapes_change_in_a_loop_over_a_dataset(tf):
    @tf.function
    def gathered(pairs):
        total, seen = tf.constant(0), tf.zeros([0], tf.int32)
        for x, y in pairs:
            total += x * y
            seen = tf.concat([seen, tf.reshape(x, [1])], 0)
        return total, seen

    return gathered(tf.data.Dataset.from_generator(lambda: [(1, 2), (3, 4)], (tf.int32, tf.int32)))


def sundry_sets(tf):
    a, b, sets = tf.constant([[1, 5, 9], [2, 2, 3]]), tf.constant([[5, 6], [3, 2]]), tf.sets
    results = sets.union(a, b), sets.difference(a, b), sets.difference(a, b, aminusb=False)
    return list(map(tf.sparse.to_dense, results))
