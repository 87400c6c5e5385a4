import pytest
from optimizer.kit import checked_ops, configure, floats, only, ops, optimized, traced

import tapeflow as tf

X, THREE, TRUE = floats(4, 4, specials=False), tf.constant(3), tf.constant(True)


@pytest.fixture(autouse=True)
def unfused():
    configure(elementwise_fusion=False, remapping=False)


def repeat(count, body, *start):
    return tf.while_loop(
        lambda i, *_: i < count, lambda i, *values: (i + 1, *body(*values)), (0, *start)
    )[1:]


def test_a_constant_condition_leaves_one_branch():
    def function(x):
        return tf.cond(tf.reduce_sum(tf.range(100)) > 0, lambda: tf.exp(x), lambda: tf.sin(x))

    assert checked_ops(function, X) == ["exp"]


def test_unused_results_of_a_cond_go_with_all_that_feeds_them():
    def function(go, x):
        y = tf.sin(x)
        return tf.cond(go, lambda: (tf.cos(y), tf.exp(x)), lambda: (y, -x))[1]

    assert sorted(checked_ops(function, TRUE, X)) == ["cond", "exp", "negative"]
    node = only(optimized(function, TRUE, X), "cond")
    assert (len(node.inputs), len(node.outputs)) == (2, 1)


def test_a_value_that_only_feeds_itself_is_not_carried():
    def function(count, x):
        return repeat(count, lambda a, b, c: (tf.sin(a) + b, tf.tanh(c), tf.exp(c)), x, x, x)[1]

    left = checked_ops(function, THREE, X)
    assert "sin" not in left
    assert {"tanh", "exp"} <= set(left)
    assert only(optimized(function, THREE, X), "while").attributes == (3,)


def test_a_loop_collects_only_what_its_gradient_reads():
    def gradient(count, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            [y] = repeat(count, lambda h: [tf.tanh(h + x + 1)], x)
        return tape.gradient(y, x)

    forward = next(node for node in optimized(gradient, THREE, X).nodes if node.op == "while")
    collected = forward.graphs[1].outputs[forward.attributes[0] :]
    assert [value.node.op for value in collected if value.dtype.is_floating] == ["tanh"]


def test_a_loop_that_only_has_effects_stays():
    v = tf.Variable(0)

    def function(count):
        repeat(count, lambda step: [step + v.assign_add(step) * 0], 2)

    traced(function, THREE)(THREE)
    assert v == 6


def test_invariants_leave_nested_loops():
    def function(count, x):
        def outer(a, same):
            return *repeat(count, lambda b: [b @ tf.nn.softmax(same)], a), same

        return repeat(count, outer, x, x)

    checked_ops(function, THREE, X)
    assert [node.op for node in optimized(function, THREE, X).nodes if node.op != "constant"] == [
        "softmax",
        "while",
    ]


@pytest.mark.parametrize(
    "failing",
    [
        lambda n: 1 // n,
        lambda n: tf.gather([1], n + 5),
        lambda n: 2 ** (n - 1),
        lambda n: tf.range(2)[n + 5],
    ],
)
def test_what_could_fail_stays_in_a_loop_that_never_runs(failing):
    checked_ops(lambda n: repeat(n, lambda total: [total + failing(n)], 0), tf.constant(0))


def test_a_loop_sees_its_own_writes():
    v = tf.Variable(1)

    def body(total):
        before = v * 2
        v.assign_add(1)
        return [total + before]

    assert traced(lambda count: repeat(count, body, v * 2), THREE)(THREE)[0] == 2 + 2 + 4 + 6


def test_constants_fold_inside_a_branch():
    def function(go, x):
        scale = tf.exp(tf.ones([100]))
        return tf.cond(go, lambda: x * tf.reduce_sum(scale), lambda: x)

    assert ops(optimized(function, TRUE, X)) == ["cond", "multiply"]
