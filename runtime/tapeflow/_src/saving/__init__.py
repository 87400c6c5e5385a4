"""Checkpoints and saved functions. docs/formats.md specifies what they store."""
