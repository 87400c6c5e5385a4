"""The generated cases in which tapeflow differs from TensorFlow on purpose.

Each kind is a row of the table in docs/differences.md.
"""

import re

import numpy as np
from comparing import as_arrays, difference

KNOWN = {}

_NO_KERNEL = (
    "Could not find device for node|is not in the list of allowed values|data type is not supported"
)
_CANNOT = (
    "gradient registry has no entry|Gradient not defined for fast=False|do not yet support dilation"
    "|Unhandled input dimensions: 0"
)


def known(function):
    KNOWN[function.__name__] = function
    return function


def explain(case, stage, got, want):
    return next((name for name, fits in KNOWN.items() if fits(case, stage, got, want)), None)


def is_error(outcome):
    return isinstance(outcome, Exception)


@known
def tensorflow_lacks_the_kernel_or_gradient(case, stage, got, want):
    return is_error(want) and re.search(f"{_NO_KERNEL}|{_CANNOT}", str(want))


@known
def tensorflow_fails_on_an_empty_tensor(case, stage, got, want):
    return is_error(want) and not is_error(got) and any(x.size == 0 for x in case.arrays)


@known
def empty_filters_or_windows_that_do_not_fit(case, stage, got, want):
    if not re.match(r"nn\..*conv", case.label):
        return False
    overhangs = (
        stage == "gradient"
        and "'VALID'" in case.label
        and any(np.greater(case.arrays[1].shape[:2], case.arrays[0].shape[1:3]))
    )
    return overhangs or (is_error(got) and "are empty" in str(got))


@known
def tensorflow_disagrees_with_numpy(case, stage, got, want):
    is_listed = re.match(r"nn.conv3d.*'SAME'|nn.moments\(\[\],\)|math.erf on \['float64", str(case))
    if not is_listed or stage != "value" or is_error(got):
        return False
    return difference(got, as_arrays(case.reference(*case.arrays))) is None


@known
def float32_linalg_is_computed_in_float64(case, stage, got, want):
    is_solver = re.match(r"linalg\.(det|lstsq|pinv)|eigh|svd|qr", case.label)
    if not is_solver or case.arrays[0].dtype != "float32" or is_error(got) or is_error(want):
        return False
    return all(
        a.shape == b.shape and abs(a - b).max(initial=0) <= 2e-3 * abs(b).max(initial=1)
        for a, b in zip(got, want, strict=True)
    )


@known
def tensorflow_wraps_a_number_beyond_the_dtype(case, stage, got, want):
    return isinstance(got, ValueError) and "is out of the range of" in str(got)


@known
def lengths_have_no_nan_slope_at_zero(case, stage, got, want):
    is_listed = re.match(r"math\.reduce_(std|euclidean_norm)|norm", case.label)
    if not is_listed or stage != "gradient" or is_error(got) or is_error(want):
        return False
    return difference(got, [np.nan_to_num(each) for each in want]) is None


@known
def moments_of_integers(case, stage, got, want):
    return case.label.startswith("nn.moments") and case.arrays[0].dtype.kind in "iu"


@known
def logical_reduction_of_numbers_over_no_axes(case, stage, got, want):
    is_listed = re.match(r"math\.reduce_(all|any)\(\(\)", case.label)
    return is_listed and is_error(got) and isinstance(want, ValueError)
