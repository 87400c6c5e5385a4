"""`tf.test.TestCase`."""
