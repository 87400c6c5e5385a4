"""Dtypes, shapes, errors, primitives and the thread's context. It knows no graph."""
