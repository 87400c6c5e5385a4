"""tf.function, its cache of traces, and graphs as users see them."""
