"""Differentiation: tapes, forward mode, custom gradients and checking."""
