"""Each row of the table of ops, eagerly, traced, and against TensorFlow's `tf.raw_ops`."""

import inspect

import numpy as np
import pytest
from comparing import difference
from op_cases import all_cases

import tapeflow
from tapeflow._src.tensorflow_formats import table
from tapeflow._src.tensorflow_formats.raw_calls import _keyword

CASES = all_cases()
SAVED = [case for case in CASES if not case.program and case.op != "ReadFile"]  # It is no asset.


def name_of(case):
    return f"{case.family}-{case.op}"


each_case = pytest.mark.parametrize("case", CASES, ids=name_of)


def is_array(value):
    return isinstance(value, np.ndarray)


def arrays_of(case):
    return [each for each in tapeflow.nest.flatten(case.arguments) if is_array(each)]


def called(tf, case, tensors):
    op, unused = getattr(tf.raw_ops, case.op), iter(tensors)
    if case.program:
        return case.program(tf, op)
    leaves = [next(unused) if is_array(x) else x for x in tapeflow.nest.flatten(case.arguments)]
    return op(**tapeflow.nest.pack_sequence_as(case.arguments, leaves))


def as_arrays(result):
    return [np.asarray(each) for each in tapeflow.nest.flatten(result)]


def eagerly(tf, case):
    return as_arrays(called(tf, case, map(tf.constant, arrays_of(case))))


def assert_same(case, got, want):
    assert [(x.dtype, x.shape) for x in got] == [(x.dtype, x.shape) for x in want]
    for a, b in zip(got, want, strict=True):
        if case.tolerance is not None and a.dtype != object:
            np.testing.assert_allclose(a + 0.0, b + 0.0, rtol=case.tolerance, atol=case.tolerance)
        elif a.dtype.kind == "c":
            assert difference([a.real, a.imag], [b.real, b.imag]) is None
        else:
            assert difference([a], [b]) is None


def test_every_row_has_a_case():
    assert sorted({case.op for case in CASES}) == dir(tapeflow.raw_ops)


@each_case
def test_a_graph_with_unknown_sizes_gives_the_same(case):
    if case.program:
        assert eagerly(tapeflow, case)
        return
    # Integer scalars and vectors may be shapes or axes, whose number a graph must know.
    specs = [
        tapeflow.TensorSpec(
            x.shape if x.dtype.kind == "i" and x.ndim < 2 else [None] * x.ndim,
            tapeflow.constant(x).dtype,
        )
        for x in arrays_of(case)
    ]
    function = tapeflow.function(lambda *xs: called(tapeflow, case, xs), specs, autograph=False)
    assert_same(case, as_arrays(function(*arrays_of(case))), eagerly(tapeflow, case))


def test_mistakes_name_the_op():
    with pytest.raises(AttributeError, match="lacks the op PyFunc"):
        _ = tapeflow.raw_ops.PyFunc
    with pytest.raises(TypeError, match="AddV2 takes only keyword arguments"):
        tapeflow.raw_ops.AddV2(1, 2)
    with pytest.raises(TypeError, match=r"AddV2: missing .* 'y'"):
        tapeflow.raw_ops.AddV2(x=1)


@pytest.fixture(scope="module")
def tensorflow():
    return pytest.importorskip("tensorflow")


@pytest.mark.peer
@each_case
def test_tensorflow_gives_the_same(case, tensorflow):
    assert_same(case, eagerly(tapeflow, case), eagerly(tensorflow, case))


@pytest.mark.peer
@pytest.mark.parametrize("name", table.names())
def test_the_signature_is_tensorflows(name, tensorflow):
    from tensorflow.python.framework import op_def_registry

    row, theirs = table.find(name), op_def_registry.get(name)
    for ours, stated in ((row.inputs, theirs.input_arg), (row.outputs, theirs.output_arg)):
        assert [each.name for each in ours] == [each.name for each in stated]
        for argument, other in zip(ours, stated, strict=True):
            count = other.number_attr or other.type_list_attr
            assert argument.counted_by in (("", count) if count else (None,))
    assert [x.counted_by for x in row.inputs].count("") <= 1

    parameters = inspect.signature(getattr(tensorflow.raw_ops, name)).parameters
    assert set(parameters) <= set(inspect.signature(getattr(tapeflow.raw_ops, name)).parameters)
    for attribute in row.attributes:
        default = parameters[_keyword(row, attribute)].default
        if default is inspect.Parameter.empty:
            assert attribute.default is table.REQUIRED
        elif isinstance(default, tensorflow.DType):
            assert attribute.default.name == default.name
        else:
            assert attribute.default == pytest.approx(default)


@pytest.fixture(scope="module")
def saved_cases(tensorflow, tmp_path_factory):
    """A function for each case that is one call, in a model that TensorFlow saved."""

    def function_of(case):
        constants = map(tensorflow.constant, arrays_of(case))
        return tensorflow.function(lambda: called(tensorflow, case, constants), [], False)

    root, path = tensorflow.Module(), tmp_path_factory.mktemp("cases")
    root.functions = {str(id(case)): function_of(case) for case in SAVED}
    tensorflow.saved_model.save(root, str(path), {})
    return tapeflow.saved_model.load(path).functions


@pytest.mark.peer
@pytest.mark.parametrize("case", SAVED, ids=name_of)
def test_a_saved_node_gives_the_same(case, saved_cases):
    assert_same(case, as_arrays(saved_cases[str(id(case))]()), eagerly(tapeflow, case))
