import numpy as np
import pytest
from comparing import as_arrays, difference
from generated import GENERATORS, draw_case

import tapeflow as tf

CASES_EACH = 120


def reference_of(case):
    """NumPy and SciPy widen halves, and give float64 where a Python number is involved."""
    with np.errstate(all="ignore"):
        arrays = as_arrays(case.reference(*case.arrays))
        if case.arrays and case.arrays[-1].dtype == "float16" and not case.label.startswith("cast"):
            return [x.astype("float16") if x.dtype.kind == "f" else x for x in arrays]
    return arrays


@pytest.mark.parametrize("name", [name for name in GENERATORS if name != "seeded_draws"])
def test_op_matches_numpy(name, isa):
    cases = [case for i in range(CASES_EACH) if (case := draw_case(name, i)).reference]
    assert len(cases) > CASES_EACH / 3
    for case in cases:
        got = as_arrays(case.run(tf, *map(tf.constant, case.arrays)))
        assert difference(got, reference_of(case)) is None, case
