"""The ops, as thin wrappers of primitives or compositions of them."""
