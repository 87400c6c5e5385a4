"""The smoke stage."""
