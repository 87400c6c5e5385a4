"""Seeded generators of op calls, which tests compare with NumPy and with TensorFlow."""

from generated import arithmetic, layout, linalg, nn
from generated.drawing import GENERATORS, Case, draw_case

__all__ = ["GENERATORS", "Case", "arithmetic", "draw_case", "layout", "linalg", "nn"]
