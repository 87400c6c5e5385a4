"""Reading the SavedModels, graphs and checkpoints that TensorFlow wrote."""
