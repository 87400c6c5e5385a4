"""Sparse tensors. Host primitives work out the indices, and native ops move the values."""
