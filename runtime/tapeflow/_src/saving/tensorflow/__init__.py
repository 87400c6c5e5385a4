"""Reading TensorFlow's checkpoints, which also hold the variables of its SavedModels."""
