"""Autograph and unknown shapes, on the installed wheel and its Python's own syntax trees."""

import tapeflow as tf


def test_python_control_flow_becomes_a_graph():
    @tf.function(input_signature=[tf.TensorSpec([None], tf.int32)])
    def first_prime(numbers):
        for position, n in enumerate(numbers):
            for divisor in range(2, n):
                tf.autograph.experimental.set_loop_options(maximum_iterations=100)
                if n % divisor == 0:
                    break
            else:
                if 1 < n < 100:
                    return position
        return -1

    assert [int(first_prime(x)) for x in ([1, 9, 7, 5], [4], [])] == [2, -1, -1]
    assert "ag__.for_" in tf.autograph.to_code(first_prime)


def test_a_traced_step_draws_and_descends_for_any_batch():
    weight, optimizer = tf.Variable(tf.zeros([3])), tf.optimizers.Adam(0.1)

    @tf.function(input_signature=[tf.TensorSpec([None, 3])])
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.dropout((x - weight) ** 2, 0.25))
        optimizer.apply_gradients([(tape.gradient(loss, weight), weight)])

    tf.random.set_seed(0)
    for rows in range(20, 120):
        step(tf.ones([rows, 3]))
    assert tf.reduce_max(abs(weight - 1)) < 0.1
