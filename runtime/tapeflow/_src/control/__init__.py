"""The nodes that hold graphs, with their gradients."""
