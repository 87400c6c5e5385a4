"""The generated cases against NumPy: eagerly, and traced with more or less of their shapes."""

import functools

import numpy as np
import pytest
from comparing import as_arrays, difference
from generated import GENERATORS, draw_case
from modes import TRACED_MODES, in_mode, needs_more_shape

import tapeflow as tf

CASES_EACH, TRACED_CASES_EACH = 120, 12
NAMES = [name for name in GENERATORS if name != "seeded_draws"]
MISTAKES = (tf.errors.OpError, ValueError, TypeError, NotImplementedError)
# Some of their cases ask for what the mode hides. docs/differences.md lists the ops.
MAY_REFUSE = {
    "traced": set(),
    "unknown sizes": {"split"},
    "unknown rank": {
        *("linspace", "split", "repeat", "mask"),
        *("segments", "one_hot", "einsum", "tensordot", "diagonals", "solve", "square_function"),
        *("least_squares", "decomposition", "pooling"),
    },
}


def reference_of(case):
    """NumPy and SciPy widen halves, and give float64 where a Python number is involved."""
    with np.errstate(all="ignore"):
        arrays = as_arrays(case.reference(*case.arrays))
        if case.arrays and case.arrays[-1].dtype == "float16" and not case.label.startswith("cast"):
            return [x.astype("float16") if x.dtype.kind == "f" else x for x in arrays]
    return arrays


@pytest.mark.parametrize("name", NAMES)
def test_op_matches_numpy(name, isa):
    cases = [case for i in range(CASES_EACH) if (case := draw_case(name, i)).reference]
    assert len(cases) > CASES_EACH / 3
    for case in cases:
        got = as_arrays(case.run(tf, *map(tf.constant, case.arrays)))
        assert difference(got, reference_of(case)) is None, case


def with_gradients(case):
    def run(*inputs):
        sources = [x for x in inputs if x.dtype.is_floating and x.dtype.size > 2]
        with tf.GradientTape() as tape:
            tape.watch(sources)
            results = tf.nest.flatten(case.run(tf, *inputs))
        targets = [y for y in results if y.dtype.is_floating]
        gradients = tape.gradient(targets, sources, [tf.cos(y) for y in targets], "zero")
        return results, [tf.convert_to_tensor(each) for each in gradients]

    return run


@pytest.mark.parametrize("mode", TRACED_MODES)
@pytest.mark.parametrize("name", NAMES)
def test_traced_op_matches_numpy_and_has_the_eager_gradient(name, mode):
    for case in (draw_case(name, i) for i in range(TRACED_CASES_EACH)):
        run, inputs = with_gradients(case), [tf.constant(x) for x in case.arrays]
        try:
            results, gradients = in_mode(mode, run)(*inputs)
        except ValueError as error:
            if name in MAY_REFUSE[mode] and needs_more_shape(error):
                continue
            raise
        eager_results, eager_gradients = run(*inputs)
        expected = reference_of(case) if case.reference else as_arrays(eager_results)
        assert difference(as_arrays(results), expected) is None, case
        assert difference(as_arrays(gradients), as_arrays(eager_gradients)) is None, case


def is_refused(function, inputs):
    try:
        function(*inputs)
    except MISTAKES:
        return True
    return False


@pytest.mark.parametrize("mode", TRACED_MODES)
def test_what_is_refused_eagerly_is_refused_traced(mode):
    refused = 0
    for case in (draw_case(name, i, faulty=True) for name in NAMES for i in range(20)):
        run, inputs = functools.partial(case.run, tf), [tf.constant(x) for x in case.arrays]
        if is_refused(run, inputs):
            assert is_refused(in_mode(mode, run), inputs), case
            refused += 1
    assert refused > 100
