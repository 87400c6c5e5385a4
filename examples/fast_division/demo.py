"""Run this with the plugin installed, to see it change a graph."""

import tapeflow as tf


@tf.function
def third(x: tf.Tensor) -> tf.Tensor:
    return x / 3


def ops_that_run() -> list[str]:
    x = tf.range(4.0)
    return [node.type for node in third.get_concrete_function(x).profile(x).nodes]


before = ops_that_run()
tf.config.optimizer.load_plugin("fast_division")
after = ops_that_run()
print(f"before: {before}\nafter:  {after}")
assert (before, after) == (["divide"], ["multiply"])
