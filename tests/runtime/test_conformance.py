"""Results recorded from TensorFlow; see conformance/README.md."""

import dataclasses
from operator import attrgetter
from pathlib import Path

import pytest
from conformance import run

import tapeflow as tf
from tapeflow._src.tracing.trace import current_trace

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


def as_one_graph(case):
    """The case traced as a whole. What is no tensor in its result comes from the trace."""

    def function(tf):
        results = []

        @tf.function(autograph=False)
        def graph():
            results.append(case.function(tf))
            current_trace().new_variables.clear()  # It is traced once, so it may make them.
            return [leaf for leaf in tf.nest.flatten(results[-1]) if isinstance(leaf, tf.Tensor)]

        tensors = iter(graph())
        return tf.nest.map_structure(
            lambda leaf: next(tensors) if isinstance(leaf, tf.Tensor) else leaf, results[-1]
        )

    return dataclasses.replace(case, function=function)


# These look at values, at sizes that depend on values, at eager errors or at the order of calls.
EAGER_ONLY = {
    *("ops_random_uniform", "ops_random_normal", "ops_random_set_seed_repeats", "ops_nn_dropout"),
    *("ops_random_generator", "ops_random_shuffle_and_categorical", "options_seeded_streams"),
    *("options_generator_streams", "options_assertions", "options_mistakes"),
    *("backend_mistakes", "backend_gradients", "backend_specs", "backend_creators"),
    *("image_mistakes", "image_seeded_changes"),
    *("tape_slices_and_unused_pieces", "tape_recompute_grad"),
}
EAGER_ONLY |= {name for name in CASES if name.startswith(("spectral_mistake_", "sundry_eager_"))}
TRACED_GROUPS = ("ops_", "tape_", "options_", "spectral_", "image_", "backend_", "sundry_")
TRACEABLE = {name for name in CASES if name.startswith(TRACED_GROUPS)} - EAGER_ONLY


@pytest.mark.parametrize("name", sorted(TRACEABLE))
def test_case_traced(name):
    outcome, detail = run.evaluate(tf, as_one_graph(CASES[name]))
    assert run.judge(RECORDED[name], outcome, CASES[name].exact) is None, detail


@pytest.mark.parametrize(
    "name", [name for name in CASES if hasattr(CASES[name].function, "traced")]
)
def test_case_with_composites_traced(name):
    case = dataclasses.replace(CASES[name], function=CASES[name].function.traced)
    outcome, detail = run.evaluate(tf, case)
    assert run.judge(RECORDED[name], outcome, case.exact) is None, detail


def test_every_listed_name_exists():
    lines = (FOLDER / "names.txt").read_text(encoding="utf-8").splitlines()
    names = [line for line in lines if line and not line.startswith("#")]
    assert len(attrgetter(*names)(tf)) == len(names) > 250
