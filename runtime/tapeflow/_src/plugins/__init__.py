"""Passes that users supply, in Python or as shared libraries."""
