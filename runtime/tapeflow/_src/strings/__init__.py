"""Ops on strings, as host primitives."""
