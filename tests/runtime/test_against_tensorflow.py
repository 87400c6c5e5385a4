"""The generated cases, with their gradients and their mistakes, against TensorFlow itself."""

import os
from collections import Counter

import numpy as np
import pytest
from comparing import as_arrays, difference
from generated import GENERATORS, draw_case
from known_differences import KNOWN, explain

import tapeflow

pytestmark = pytest.mark.peer

CASES = 20_000


def gradients_of(tf, tape, result, inputs):
    targets = [y for y in tf.nest.flatten(result) if y.dtype.is_floating]
    weights = [tf.constant(np.resize([1.0, -0.5, 2.0], tuple(y.shape)), y.dtype) for y in targets]
    gradients = tape.gradient(targets, inputs, weights, unconnected_gradients="zero")
    return as_arrays([tf.convert_to_tensor(g) for g in gradients])


def outcome(tf, case):
    """The values and the gradients, each a list of arrays or the exception that prevented it."""
    inputs = [tf.constant(x) for x in case.arrays]
    sources = [x for x in inputs if x.dtype.is_floating and x.dtype.size > 2]
    try:
        with tf.GradientTape() as tape:
            tape.watch(sources)
            result = case.run(tf, *inputs)
    except Exception as error:  # noqa: BLE001 - the exception is the result
        return error, None
    values = as_arrays(result)
    if not sources or not all(np.isfinite(x).all() for x in case.arrays + values):
        return values, None
    try:
        return values, gradients_of(tf, tape, result, sources)
    except Exception as error:  # noqa: BLE001
        return values, error


def public_name(error):
    return next(
        kind.__name__
        for kind in type(error).__mro__
        if kind.__module__ == "builtins" or "errors" in kind.__module__
    )


def verdict(case, tensorflow):
    """None if the two agree, else the name of a known difference, or a description of a new one."""
    for stage, got, want in zip(
        ("value", "gradient"), outcome(tapeflow, case), outcome(tensorflow, case), strict=True
    ):
        if isinstance(got, Exception) or isinstance(want, Exception):
            ours, theirs = (
                public_name(each) if isinstance(each, Exception) else "a value"
                for each in (got, want)
            )
            miss = (
                None
                if ours == theirs
                else f"{ours}, not {theirs} | {want if theirs != 'a value' else got}"
            )
        else:
            miss = None if got is None or want is None else difference(got, want)
        if miss:
            return explain(case, stage, got, want) or f"{stage}: {miss}"
    return None


def test_generated_cases_match_tensorflow():
    os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", TF_CPP_MIN_LOG_LEVEL="3")
    import tensorflow

    names, known, unknown = list(GENERATORS), Counter(), []
    for number in range(CASES):
        index, position = divmod(number, len(names))
        case = draw_case(names[position], index, faulty=index % 4 == 3)
        found = verdict(case, tensorflow)
        if found in KNOWN:
            known[found] += 1
        elif found:
            unknown.append(f"{names[position]} #{index}: {case}: {found}")
    print(f"{CASES} cases; known differences: {dict(known)}")
    assert not unknown, "\n".join(unknown[:50])
