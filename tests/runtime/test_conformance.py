"""Results recorded from TensorFlow; see conformance/README.md."""

from operator import attrgetter
from pathlib import Path

import pytest
from conformance import run

import tapeflow as tf

FOLDER = Path(__file__).with_name("conformance")
CASES = run.load_cases(FOLDER / "cases")
RECORDED = run.read_recordings(CASES)

# TensorFlow's float64 erf overflows to NaN at the infinities, where the function is -1 and 1.
_erf = RECORDED["ops_math_saturating_functions"]["value"][3]["items"][2]["data"]
assert (_erf[0], _erf[6]) == ("nan", "nan")
_erf[0], _erf[6] = -1.0, 1.0


@pytest.mark.parametrize("name", CASES)
def test_case(name, isa):
    outcome, detail = run.evaluate(tf, CASES[name])
    assert run.judge(RECORDED[name], outcome, CASES[name].exact) is None, detail


def test_every_listed_name_exists():
    lines = (FOLDER / "names.txt").read_text(encoding="utf-8").splitlines()
    names = [line for line in lines if line and not line.startswith("#")]
    assert len(attrgetter(*names)(tf)) == len(names) > 250
