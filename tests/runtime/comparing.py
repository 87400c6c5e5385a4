"""Comparing results, which may be nested, with the tolerances of their dtypes."""

import numpy as np

TOLERANCES = {"float16": 4e-3, "float32": 5e-5, "float64": 1e-9}


def as_arrays(result):
    if isinstance(result, (list, tuple)):
        return [array for item in result for array in as_arrays(item)]
    return [None if result is None else np.asarray(result)]


def difference(got, want):
    """How two lists of arrays differ, if they do. Floats may err relative to the largest."""
    if len(got) != len(want):
        return f"{len(got)} results, not {len(want)}"
    for i, (a, b) in enumerate(zip(got, want, strict=True)):
        if a is None or b is None:
            if a is not b:
                return f"result {i} is {a}, not {b}"
            continue
        if (a.dtype, a.shape) != (b.dtype, b.shape):
            return f"result {i} is {a.dtype}{list(a.shape)}, not {b.dtype}{list(b.shape)}"
        is_same = a == b
        if tolerance := TOLERANCES.get(a.dtype.name):
            scale = min(1000, np.abs(b[np.isfinite(b)].astype(float)).max(initial=1))
            is_same = np.isclose(
                a.astype(float), b.astype(float), tolerance, tolerance * scale / 4, equal_nan=True
            )
        if not is_same.all():
            at = tuple(np.argwhere(~is_same)[0].tolist())
            return f"result {i} at {at} is {a[at]}, not {b[at]}"
    return None
