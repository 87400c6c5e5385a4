"""Optimizers with the arguments and the arithmetic of Keras 3, which is what tf.optimizers is."""
