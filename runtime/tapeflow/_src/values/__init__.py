"""Tensors, variables, modules and structures of them."""
