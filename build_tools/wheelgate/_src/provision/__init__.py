"""Interpreters and libraries: those on this machine, and those fetched from conda-forge."""
