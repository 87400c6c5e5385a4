"""Lookup tables, and embeddings of bags of ids."""
