"""DLPack, the buffer protocol and pickles."""

import pickle
import subprocess
import sys
import weakref
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import tapeflow as tf
from tapeflow.experimental.dlpack import from_dlpack, to_dlpack

GRID = np.arange(24.0).reshape(4, 6)
UNALIGNED = np.frombuffer(b"x" + GRID.tobytes(), offset=1).reshape(4, 6)
LAYOUTS = [
    GRID.T,
    GRID[::-1, 1::2],
    np.broadcast_to(GRID[0], (2, 6)),
    GRID[:0],
    GRID[1, 2, ...],
    UNALIGNED,
]


@pytest.mark.parametrize("array", LAYOUTS)
@pytest.mark.parametrize("convert", [from_dlpack, tf.constant])
def test_any_layout_is_read(array, convert):
    np.testing.assert_array_equal(convert(array).numpy(), array, strict=True)


@pytest.mark.parametrize(
    "array", [GRID.astype(">f8"), GRID.astype(object), GRID.astype(ml_dtypes.bfloat16)]
)
def test_unusual_arrays_convert(array):
    np.testing.assert_array_equal(tf.constant(array, tf.float64), GRID)


def test_contiguous_memory_is_shared_both_ways_and_released():
    array = GRID.copy()
    array.flags.writeable = False
    view, memory = np.from_dlpack(from_dlpack(array)), weakref.ref(array)
    assert np.shares_memory(view, array)
    assert not view.flags.writeable
    del array
    assert memory() is not None
    del view
    assert memory() is None


def test_a_copy_can_be_asked_for():
    x = tf.constant(GRID)
    np.from_dlpack(x, copy=True)[0, 0] = 99
    assert x[0, 0] == 0


def test_a_capsule_is_used_once():
    capsule = to_dlpack(tf.ones([2]))
    from_dlpack(capsule)
    with pytest.raises(tf.errors.InvalidArgumentError, match="not been used"):
        from_dlpack(capsule)


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_complex_numbers_are_shared_both_ways(dtype):
    array = np.array([1 + 2j, 3j], dtype)
    assert np.shares_memory(np.from_dlpack(from_dlpack(array)), array)


def test_shared_memory_is_never_overwritten_nor_kept_by_a_variable():
    array = np.ones(3, "float32")
    v = tf.Variable(from_dlpack(array))
    exported = np.from_dlpack(v)
    v.assign_add([1, 1, 1])
    assert exported.tolist() == array.tolist() == [1, 1, 1]
    v.assign(from_dlpack(array))
    array[0] = 50
    assert v.numpy().tolist() == [1, 1, 1]


def test_a_view_is_read_only_and_outlives_its_tensor():
    view = np.asarray(tf.range(2000) * 2)
    tf.zeros([2000], tf.int32)
    assert not view.flags.writeable
    assert view[-1] == 3998


def test_the_first_pickle_format_still_loads():
    data = (Path(__file__).parent / "samples" / "values-v1.pickle").read_bytes()
    tensor, half, variable, shape, dtype = pickle.loads(data)
    assert (tensor.numpy().tolist(), half.dtype, float(half)) == ([[1, 2]], tf.bfloat16, 0.5)
    assert (variable.name, variable.trainable, variable.shape) == ("kernel:0", False, [None])
    assert variable.aggregation is tf.VariableAggregation.NONE
    assert variable.assign_add([1.0, 1.0]).numpy().tolist() == [2.5, 3.5]
    assert (shape, dtype) == ([None, 2], tf.uint16)


def test_the_second_pickle_format_of_variables_still_loads():
    total = pickle.loads((Path(__file__).parent / "samples" / "variable-v2.pickle").read_bytes())
    assert (total.name, total.trainable, total.numpy().tolist()) == ("total:0", False, [1.5, 2])
    assert total.synchronization is tf.VariableSynchronization.ON_READ
    assert total.aggregation is tf.VariableAggregation.SUM


def test_a_pickle_names_nothing_private():
    values = "[tf.Variable(1.0), tf.ones([1], tf.bfloat16), tf.math.top_k([1]), tf.ones([]).ref()]"
    script = f"import pickle, tapeflow as tf; print(pickle.dumps({values}))"
    data = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "Variable" in data
    assert "_src" not in data
