"""tf.summary: the event files that TensorBoard reads."""
