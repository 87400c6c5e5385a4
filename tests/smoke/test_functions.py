"""Tracing and the native executor, on the installed wheel."""

import tapeflow as tf


def test_a_traced_loop_trains_a_variable():
    weight = tf.Variable(0.0)

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def fit(targets):
        for _ in tf.range(50):
            with tf.GradientTape() as tape:
                loss = tf.reduce_mean(tf.map_fn(lambda each: (weight - each) ** 2, targets))
            weight.assign_sub(0.25 * tape.gradient(loss, weight))

    fit([1.0, 2.0, 6.0])
    assert abs(weight - 3) < 1e-5
    assert "while" in str(fit.get_concrete_function().graph)
