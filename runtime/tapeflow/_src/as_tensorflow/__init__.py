"""Standing in for the module `tensorflow`. No layer below this one knows of Keras."""
