"""The gradient of each differentiable primitive. Importing this package registers them.

Gradients are made of primitives, so they can be differentiated in turn. `base/gradients.py` says
how to write one.
"""

from tapeflow._src.autodiff.rules import (
    elementwise,
    graph_values,
    layout,
    linalg,
    reductions,
    windows,
)

__all__ = ["elementwise", "graph_values", "layout", "linalg", "reductions", "windows"]
