"""Turning ops into the nodes of a graph, and a graph into ops again."""
