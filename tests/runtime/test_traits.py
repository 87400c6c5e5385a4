"""What Python reads from the native tables of dtypes and primitives."""

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tapeflow as tf
from tapeflow._native import primitives
from tapeflow._src.base import dtypes


@pytest.mark.parametrize(
    "dtype", [each for each in dtypes.ALL if each is not tf.string], ids=lambda dtype: dtype.name
)
def test_a_dtype_agrees_with_numpy(dtype):
    theirs = np.dtype(dtype.as_numpy_dtype)
    kind = "f" if theirs == ml_dtypes.bfloat16 else theirs.kind
    assert (dtype.name, dtype.size) == (theirs.name, theirs.itemsize)
    assert (dtype.is_floating, dtype.is_integer) == (kind == "f", kind in "iu")
    assert (dtype.is_unsigned, dtypes.is_differentiable(dtype)) == (kind == "u", kind in "fc")
    assert np.asarray(tf.ones([2], dtype)).dtype == theirs


def test_the_primitives_that_refuse_integers_are_those_that_say_so():
    def refuses(primitive):
        try:
            primitive([1, 1], [0, -1])
        except tf.errors.InvalidArgumentError as error:
            return "must be" not in error.message  # Else it takes no integers at all.
        return False

    for name, primitive in primitives.items():
        if primitive.shape_class in ("broadcast", "comparison"):
            assert refuses(primitive) == primitive.refuses_integers, name


def test_a_vector_function_fuses_saves_and_has_two_derivatives(tmp_path):
    model = tf.Module()
    model.run = tf.function(lambda x: tf.nn.elu(x) * 2, [tf.TensorSpec([None])])
    optimized = str(model.run.get_concrete_function().graph.optimized())
    assert "fused_elementwise" in optimized
    tf.saved_model.save(model, tmp_path)
    x = tf.constant([-np.inf, -30, -1, 0, 2, 1e30])
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            y = tf.saved_model.load(tmp_path).run(x)
        slope = inner.gradient(y, x)
    curved = 2 * np.exp(x[:3])
    assert_array_equal(y, tf.nn.elu(x) * 2)
    assert_allclose(slope, [*curved, 2, 2, 2], rtol=1e-6)
    assert_allclose(outer.gradient(slope, x), [*curved, 0, 0, 0], rtol=1e-6)
