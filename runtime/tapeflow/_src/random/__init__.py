"""Random numbers. With the same seeds, uniform and normal draws are those of TensorFlow."""
