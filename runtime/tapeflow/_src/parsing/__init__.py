"""Reading records: CSV, raw bytes, base64 and `tf.train.Example`."""
