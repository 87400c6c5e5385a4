"""tf.data. A dataset is a `Structure`, which tracing knows, and a chain of stages, which run."""
