"""Ragged tensors. They are made of native ops, so they have gradients."""

# These give the class its operators, and its way through graphs.
from tapeflow._src.ragged import operators as operators
from tapeflow._src.ragged import spec as spec
