"""More traced programs: decoding, training loops, state, and the edges of control flow."""

import collections

import numpy as np
from _programs import dense, derivative, descend, gradients, value_and_gradients, values

State = collections.namedtuple("State", ["position", "speed"])


def on_each(tf, function, *inputs, **options):
    traced = tf.function(function, **options)
    return [traced(tf.constant(x)) for x in inputs]


def traced_greedy_decoding_with_a_growing_sequence(tf):
    table = tf.constant(values(1, 6, 6))

    def decode(tokens):
        while tf.shape(tokens)[0] < 7 and tokens[-1] != 0:
            tf.autograph.experimental.set_loop_options(
                shape_invariants=[(tokens, tf.TensorShape([None]))]
            )
            scores = tf.reduce_sum(tf.gather(table, tokens), 0)
            scores = tf.where(tf.range(6) == tokens[-1], -np.inf, scores)
            tokens = tf.concat([tokens, [tf.argmax(scores, output_type=tf.int32)]], 0)
        return tokens

    return on_each(tf, decode, [1], [3, 2], [0])


def traced_beam_step_on_unknown_sizes(tf):
    @tf.function(input_signature=[tf.TensorSpec([None, None]), tf.TensorSpec([], tf.int32)])
    def step(scores, width):
        best, flat = tf.math.top_k(tf.reshape(tf.nn.log_softmax(scores), [-1]), width)
        words = tf.shape(scores)[1]
        return best, flat // words, tf.one_hot(flat % words, words)

    return step(values(2, 2, 4), 3), step(values(3, 3, 2), 1)


def traced_viterbi(tf):
    moves = tf.constant(values(4, 3, 3))

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def best_path(emissions):
        length = tf.shape(emissions)[0]
        score, back = emissions[0], tf.TensorArray(tf.int32, length - 1, element_shape=[3])
        for t in tf.range(1, length):
            options = score[:, None] + moves
            back = back.write(t - 1, tf.argmax(options, 0, tf.int32))
            score = tf.reduce_max(options, 0) + emissions[t]
        last = tf.argmax(score, output_type=tf.int32)
        path = tf.scan(lambda state, row: row[state], back.stack(), last, reverse=True)
        return tf.concat([path, [last]], 0), tf.reduce_max(score)

    return best_path(values(5, 5, 3)), best_path(values(6, 2, 3))


def traced_whole_training_loop_in_one_call(tf):
    x, y = tf.constant(values(7, 12, 2)), tf.constant(values(8, 12, 1))
    weight = tf.Variable(tf.zeros([2, 1]))

    def step(rows):
        return descend(tf, lambda: tf.reduce_mean((x[rows] @ weight - y[rows]) ** 2), [weight], 0.3)

    @tf.function
    def fit(epochs):
        history = tf.TensorArray(tf.float32, 0, dynamic_size=True)
        for _ in tf.range(epochs):
            for start in tf.range(0, 12, 5):
                history = history.write(history.size(), step(slice(start, start + 5)))
        return history.stack()

    return fit(tf.constant(3)), weight


def traced_meta_gradient_through_inner_steps(tf):
    x, y = tf.constant(values(9, 5, 2)), tf.constant(values(10, 5, 1))

    @tf.function
    def adapted_loss(start, rate):
        weight = start
        for _ in tf.range(3):
            with tf.GradientTape() as tape:
                tape.watch(weight)
                loss = tf.reduce_mean((tf.tanh(x @ weight) - y) ** 2)
            weight -= rate * tape.gradient(loss, weight)
        return tf.reduce_mean((tf.tanh(x @ weight) - y) ** 2)

    return value_and_gradients(tf, adapted_loss, values(11, 2, 1), 0.5)


def traced_conjugate_gradients(tf):
    root = values(12, 4, 4, dtype="float64")
    matrix = tf.constant(root @ root.T + np.eye(4))

    def solve(b):
        x, residual, direction, steps = tf.zeros_like(b), b, b, 0
        while tf.norm(residual) > 1e-6:
            image = tf.linalg.matvec(matrix, direction)
            size = tf.tensordot(residual, residual, 1)
            rate = size / tf.tensordot(direction, image, 1)
            x, residual = x + rate * direction, residual - rate * image
            direction = residual + tf.tensordot(residual, residual, 1) / size * direction
            steps += 1
        return x, steps

    return on_each(tf, solve, values(13, 4, dtype="float64"), np.zeros(4))


def traced_batch_norm_with_a_tensor_flag(tf):
    class Norm(tf.Module):
        def __init__(self):
            super().__init__()
            self.mean = tf.Variable(tf.zeros([2]), trainable=False)
            self.gain = tf.Variable(tf.ones([2]))

        @tf.function
        def __call__(self, x, training):
            if training:
                mean, variance = tf.nn.moments(x, [0])
                self.mean.assign_add(0.5 * (mean - self.mean))
            else:
                mean, variance = self.mean, tf.ones([2])
            return tf.nn.batch_normalization(x, mean, variance, None, self.gain, 1e-3)

    norm, x, results = Norm(), tf.constant(values(14, 4, 2)), []
    for flag in (True, tf.constant(True), tf.constant(False), False):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(norm(x, flag) ** 3)
        results.append((loss, tape.gradient(loss, norm.gain)))
    return results, norm.mean


def traced_accumulating_gradients_over_calls(tf):
    weight, total, step = tf.Variable([1.0, -1.0]), tf.Variable([0.0, 0.0]), tf.Variable(0)

    def train(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.sin(weight * x))
        total.assign_add(tape.gradient(loss, weight))
        if step.assign_add(1) % 2 == 0:
            weight.assign_sub(0.1 * total)
            total.assign(tf.zeros_like(total))
        return loss

    return on_each(tf, train, *values(15, 5, 2)), weight, total


def traced_ring_buffer_in_a_variable(tf):
    buffer, count = tf.Variable(tf.zeros([3, 2])), tf.Variable(0)

    def push(row):
        buffer[count % 3].assign(row)
        count.assign_add(1)
        buffer.scatter_nd_add([[0, 0]], [1.0])
        return tf.reduce_mean(buffer[: tf.minimum(count, 3)], 0)

    return on_each(tf, push, *values(16, 4, 2)), buffer


def traced_masked_rnn_with_lengths(tf):
    kernel = tf.Variable(values(17, 4, 2))

    @tf.function(input_signature=[tf.TensorSpec([None, None, 2]), tf.TensorSpec([None], tf.int32)])
    def encode(batch, lengths):
        mask = tf.sequence_mask(lengths, tf.shape(batch)[1])
        steps = (tf.transpose(batch, [1, 0, 2]), tf.transpose(mask))

        def cell(state, step):
            return tf.where(
                step[1][:, None], tf.tanh(tf.concat([step[0], state], 1) @ kernel), state
            )

        return tf.scan(cell, steps, tf.zeros([tf.shape(batch)[0], 2]))[-1]

    with tf.GradientTape() as tape:
        final = encode(values(18, 3, 4, 2), [4, 0, 2])
    return final, tape.gradient(final, kernel)


def traced_loop_over_named_tuples_and_dicts(tf):
    def simulate(steps):
        state, log = State(tf.constant(1.0), tf.constant(0.0)), {"bounces": 0, "lowest": 1.0}
        for _ in tf.range(steps):
            state = State(state.position + 0.2 * state.speed, state.speed - 1.0)
            if state.position < 0:
                state = state._replace(speed=-state.speed)
                log["bounces"] += 1
            log["lowest"] = tf.minimum(log["lowest"], state.position)
        return state, log

    return on_each(tf, simulate, 0, 12)


def traced_search_that_breaks_out_of_nested_loops(tf):
    def factor(n):
        found = tf.constant([1, 1])
        for a in tf.range(2, n):
            for b in tf.range(a, n):
                if a * b == n:
                    found = tf.stack([a, b])
                    break
            if found[0] > 1:
                break
        return found

    return on_each(tf, factor, 15, 7, 1)


def traced_enumerate_over_python_lists_of_tensors(tf):
    layers = [tf.constant(values(i, 2, 2)) for i in range(3)]

    def forward(x):
        outputs = []
        for i, (layer, scale) in enumerate(zip(layers, (1.0, 2.0, 3.0), strict=True)):
            x = x @ layer * scale if i % 2 or tf.reduce_sum(x) > 0 else -x
            outputs.append(x)
        return outputs

    return on_each(tf, forward, values(19, 1, 2), -values(19, 1, 2))


def traced_jacobians_inside(tf):
    @tf.function(input_signature=[tf.TensorSpec([None, 2])])
    def slopes(x):
        with tf.GradientTape(persistent=True) as tape:
            tape.watch(x)
            y = tf.nn.softmax(x * x)
        return tape.batch_jacobian(y, x), tape.jacobian(y, x)

    return slopes(values(20, 3, 2))


def traced_jacobian_from_outside(tf):
    function, x = tf.function(lambda x: tf.cumsum(x * x)), tf.constant(values(21, 3))
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = function(x)
    return tape.jacobian(y, x)


def traced_hessian_vector_product(tf):
    def product(x):
        with tf.autodiff.ForwardAccumulator(x, tf.ones_like(x)) as forward:
            slope = derivative(tf, lambda t: tf.reduce_logsumexp(t * t))(x)
        return forward.jvp(slope)

    return on_each(tf, product, values(22, 3))


def traced_custom_gradient_with_variables(tf):
    scale = tf.Variable(2.0)

    @tf.custom_gradient
    def scaled(x):
        def backward(upstream, variables):
            return upstream * 7.0, [tf.reduce_sum(upstream * x) * 3.0]

        return x * scale, backward

    x = tf.constant([1.0, 2.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.function(lambda t: scaled(t) ** 2)(x)
    return y, tape.gradient(y, [x, scale])


def traced_recompute_grad(tf):
    block = tf.recompute_grad(lambda x: tf.tanh(x) * x)
    inside = tf.function(derivative(tf, lambda x: block(block(x))))
    return inside(tf.constant([0.5, -1.0])), gradients(tf, tf.function(block), [0.5, -1.0])


def traced_sparse_update_of_an_embedding(tf):
    table = tf.Variable(values(23, 5, 2))

    @tf.function(input_signature=[tf.TensorSpec([None, None], tf.int64)])
    def train(ids):
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.nn.embedding_lookup(table, ids) ** 2)
        slices = tape.gradient(loss, table)
        table.scatter_sub(tf.IndexedSlices(0.1 * slices.values, slices.indices))
        return dense(tf, [slices])

    return train([[1, 3], [1, 0]]), train([[4]]), table


def traced_results_sized_by_the_data(tf):
    def summarise(x):
        kept = tf.boolean_mask(x, x > 0)
        found, groups, counts = tf.unique_with_counts(tf.cast(kept * 3, tf.int32))
        sums = tf.math.unsorted_segment_sum(kept, groups, tf.size(found))
        return (
            kept.shape.as_list()[0] is None,
            tf.sort(sums),
            tf.repeat(found, counts),
            tf.where(x > 0),
        )

    return on_each(tf, summarise, values(24, 9), -np.ones(9, "float32"))


def traced_convolution_of_any_image_size(tf):
    filters = tf.Variable(values(25, 3, 3, 1, 2))

    @tf.function(input_signature=[tf.TensorSpec([None, None, None, 1])])
    def slopes(images):
        with tf.GradientTape() as tape:
            tape.watch(images)
            features = tf.nn.conv2d(
                tf.pad(images, [[0, 0], [1, 0], [0, 1], [0, 0]]), filters, 2, "SAME"
            )
            pooled = tf.nn.avg_pool2d(tf.nn.max_pool2d(features, 2, 1, "SAME"), 2, 2, "SAME")
            loss = tf.reduce_sum(pooled**2)
        return tape.gradient(loss, [images, filters])

    return slopes(values(26, 1, 4, 5, 1)), slopes(values(27, 2, 3, 3, 1))


def traced_function_of_unknown_rank_with_gradient(tf):
    @tf.function(input_signature=[tf.TensorSpec(None), tf.TensorSpec(None)])
    def loss(x, y):
        return tf.reduce_mean(tf.square(tf.nn.softmax(x) - y)) + tf.reduce_max(x, -1)

    return [value_and_gradients(tf, loss, x, 0.5) for x in (values(28, 3), values(29, 2, 2))]


def traced_map_fn_nested_and_empty(tf):
    @tf.function(input_signature=[tf.TensorSpec([None, 2])])
    def distances(points):
        return tf.map_fn(lambda a: tf.map_fn(lambda b: tf.reduce_sum((a - b) ** 2), points), points)

    doubled = tf.function(lambda rows: tf.map_fn(lambda row: row * 2, rows))
    return value_and_gradients(tf, distances, values(30, 3, 2)), doubled(tf.zeros([0, 3]))


def traced_case_and_switch_case(tf):
    def choose(x):
        pairs = [(x < 0, lambda: -x), (x < 2, lambda: x * x)]
        branches = {0: lambda: x, 1: lambda: x + 10}
        chosen = tf.switch_case(tf.cast(x, tf.int32), branches, default=lambda: x * 100)
        return tf.case(pairs, default=lambda: tf.sqrt(x)) + chosen

    return on_each(tf, choose, -1.5, 0.5, 1.5, 4.0), on_each(tf, derivative(tf, choose), 1.5, 4.0)


def traced_folds(tf):
    def digits(x):
        return tf.foldl(lambda a, d: a * 10 + d, x), tf.foldr(lambda a, d: a * 10 + d, x, 7)

    return on_each(tf, digits, [1, 2, 3])


def traced_array_pieces(tf):
    def rearrange(x):
        array = tf.TensorArray(tf.float32, 2, infer_shape=False).split(x, [1, 2])
        swapped = array.write(0, array.read(1) * 2).concat()
        return tf.TensorArray(tf.float32, 5).scatter([4, 0, 2, 1], swapped).stack()

    return on_each(tf, rearrange, [1.0, 2.0, 3.0])


def traced_array_written_in_one_branch(tf):
    def positives(x):
        kept = tf.TensorArray(x.dtype, 0, dynamic_size=True, element_shape=[])
        for item in x:
            if item > 0:
                kept = kept.write(kept.size(), item * item)
        return kept.stack()

    traced = tf.function(positives)
    return value_and_gradients(tf, traced, [1.0, -2.0, 3.0]), traced(tf.constant([-1.0]))


def traced_static_shapes_of_control_flow(tf):
    seen = []

    @tf.function(input_signature=[tf.TensorSpec([None, 3]), tf.TensorSpec([4, 3])])
    def inspect(x, y):
        results = [
            tf.cond(x[0, 0] > 0, lambda: x, lambda: y),
            tf.cond(x[0, 0] > 0, lambda: y[0], lambda: y),
            tf.map_fn(lambda row: row[:2], x),
            tf.map_fn(lambda row: row[:2], y),
            tf.scan(tf.add, y),
            tf.while_loop(lambda t: t[0, 0] < 0, lambda t: [t + 1], [y])[0],
            tf.TensorArray(tf.float32, 2).write(0, y).stack(),
            tf.zeros(tf.shape(x)),
            tf.range(tf.shape(y)[0]),
        ]
        seen.extend(each.shape for each in results)

    inspect(tf.ones([1, 3]), tf.ones([4, 3]))
    return seen


def traced_results_of_every_kind(tf):
    variable = tf.Variable(2)
    function = tf.function(lambda: ([], {}, variable, np.float64(1), np.arange(2), 2**40, (None,)))
    return function()


def traced_stacked_decorators_and_class_members(tf):
    class Maths:
        offset = 2.0

        @staticmethod
        @tf.function
        def double(x):
            return 2 * x

        @classmethod
        @tf.function
        def shifted(cls, x):
            return x + cls.offset

        @property
        @tf.function
        def constant(self):
            return tf.constant(self.offset)

    class Child(Maths):
        @tf.function
        def both(self, x):
            return self.double(x) + self.shifted(x)

    one, child = tf.constant(1.0), Child()
    return (
        Maths.double(one),
        Maths().double(one),
        Maths.shifted(one),
        child.constant,
        child.both(one),
    )


def traced_random_numbers_repeat_after_set_seed(tf):
    draw = tf.function(lambda: tf.random.normal([4]))
    generator = tf.random.Generator.from_seed(1)
    from_generator = tf.function(lambda: generator.normal([2]))
    tf.random.set_seed(3)
    first = [draw().numpy(), draw().numpy()]
    tf.random.set_seed(3)
    repeats = [bool(np.array_equal(draw(), each)) for each in first]
    return repeats, from_generator(), from_generator()


def traced_assertion_in_the_branch_not_taken(tf):
    def checked(x):
        if x > 0:
            tf.debugging.Assert(x > 10, [x])
            x = x // 0
        return x

    return on_each(tf, checked, -1)


def traced_variable_made_on_a_later_trace_raises(tf):
    made = []

    def late(x):
        if x.shape.rank and not made:
            made.append(tf.Variable(1.0))
        return x

    return on_each(tf, late, 1.0, [1.0])


def traced_concrete_function_with_another_dtype_raises(tf):
    return tf.function(tf.abs).get_concrete_function(tf.TensorSpec([]))(tf.constant(1))


def traced_list_filled_in_a_loop_raises(tf):
    def collect(n):
        items = []
        for i in tf.range(n):
            items.append(i * 2)
        return items[-1] + 1

    try:
        return on_each(tf, collect, 2)
    except (TypeError, ValueError):
        return "refused"


def traced_branches_with_other_keys_raise(tf):
    return on_each(tf, lambda x: tf.cond(x, lambda: {"a": x}, lambda: {"b": x}), True)


def traced_map_fn_with_another_dtype_raises(tf):
    return on_each(tf, lambda x: tf.map_fn(lambda item: item > 0, x), [1.0])
