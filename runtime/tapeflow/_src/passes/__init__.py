"""The optimizer: rewrites of a traced graph that make it faster and keep its results."""
