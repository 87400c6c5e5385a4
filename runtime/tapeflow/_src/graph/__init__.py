"""Tracing Python into graphs, and running them."""
