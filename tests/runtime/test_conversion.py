"""A number that a dtype cannot hold gives the right answer or an error, never another number."""

import collections
import operator

import ml_dtypes
import numpy as np
import pytest
from modes import MODES, in_mode
from numpy.testing import assert_array_equal

import tapeflow as tf

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
COMPARISONS = {
    operator.lt: tf.less,
    operator.le: tf.less_equal,
    operator.gt: tf.greater,
    operator.ge: tf.greater_equal,
    operator.eq: tf.equal,
    operator.ne: tf.not_equal,
}
FORMS = {
    "number": lambda n: n,
    "list": lambda n: [n],
    "array": lambda n: np.array([n]),
    "swapped array": lambda n: np.array([n]).astype(np.array(n).dtype.newbyteorder()),
    "list of scalars": lambda n: [np.array(n)[()]],
    "list of tensors": lambda n: [tf.constant(np.array(n))],
}
# Each gives the number the dtype of the tensor, and its result must have that dtype too.
USES = {
    "constant": lambda x, n: tf.constant(n, x.dtype),
    "convert_to_tensor": lambda x, n: tf.convert_to_tensor(n, x.dtype),
    "variable": lambda x, n: tf.Variable(n, dtype=x.dtype),
    "assign": lambda x, n: tf.Variable(x).assign(n),
    "assign_add": lambda x, n: tf.Variable(x).assign_add(n),
    "concat": lambda x, n: tf.concat([x, n], 0),
    "stack": lambda x, n: tf.stack([x, n]),
    "signature": lambda x, n: tf.function(tf.identity, [tf.TensorSpec(None, x.dtype)])(n),
}
ELEMENTWISE = {
    "plus": operator.add,
    "times": lambda x, n: n * x,
    "subtract": tf.subtract,
    "maximum": tf.maximum,
    "where": lambda x, n: tf.where(False, x, n),
}


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_integers_convert_up_to_the_limits_and_no_further(dtype, form):
    info = np.iinfo(dtype)
    for limit, beyond in ((info.min, info.min - 1), (info.max, info.max + 1)):
        assert tf.constant(form(limit), dtype).numpy().item() == limit
        if -(2**63) <= beyond < 2**64:
            with pytest.raises(ValueError, match=f"(range of|too large for) {dtype}"):
                tf.constant(form(beyond), dtype)


@pytest.mark.parametrize("source", INTEGERS)
@pytest.mark.parametrize("dtype", [*INTEGERS, "float16"])
def test_one_outlier_is_found_in_a_long_array(source, dtype):
    for extreme in (np.iinfo(source).min, np.iinfo(source).max):
        array = np.where(np.arange(99) == 50, extreme, np.ones(99, source))
        if float(tf.as_dtype(dtype).min) <= extreme <= int(tf.as_dtype(dtype).max):
            assert_array_equal(tf.constant(array, dtype), array.astype(dtype))
        else:
            with pytest.raises(ValueError, match=f"{extreme} is out of the range"):
                tf.constant(array, dtype)


@pytest.mark.parametrize("use", (USES | ELEMENTWISE).values(), ids=USES | ELEMENTWISE)
@pytest.mark.parametrize(("dtype", "number"), [("int32", 2**32), ("uint8", -1), ("uint64", -1)])
def test_an_integer_is_not_wrapped(use, dtype, number):
    for given in ([number], np.array([number])):
        with pytest.raises((ValueError, TypeError), match=f"out of the range of {dtype}"):
            use(tf.constant([5], dtype), given)


@pytest.mark.parametrize("use", (USES | ELEMENTWISE).values(), ids=USES | ELEMENTWISE)
@pytest.mark.parametrize("dtype", ["float16", "float64", ml_dtypes.bfloat16])
def test_a_fraction_is_not_dropped(use, dtype):
    x = tf.constant([2])
    assert_array_equal(use(x, np.array([3], dtype)), use(x, [3]))
    for number in (0.5, np.nan):
        with pytest.raises(TypeError, match="without changing it"):
            use(x, np.array([number], dtype))


def test_a_traced_float_in_a_list_is_not_made_an_integer():
    with pytest.raises(TypeError, match=r"use tf\.cast"):
        tf.function(lambda x: tf.constant([2]) * [x])(tf.constant(0.5))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("dtype", "number"), [("int32", 2**32), ("uint8", -1), ("uint8", 261)])
def test_comparisons_reach_beyond_the_dtype(mode, dtype, number):
    values = np.array([0, 5, 255])
    for compare, op in COMPARISONS.items():
        run = in_mode(mode, lambda x, f=compare, op=op: [f(x, number), op(np.int64(number), x)])
        expected = [compare(values, number), compare(number, values)]
        assert_array_equal(run(tf.constant(values, dtype)), expected)


@pytest.mark.parametrize("divide", [operator.truediv, tf.divide])
def test_true_division_reaches_beyond_the_dtype(divide):
    pixels = tf.constant([64, 255], tf.uint8)
    assert divide(pixels, 256).dtype is tf.float32
    assert_array_equal(divide(pixels, 256), [0.25, 255 / 256])
    assert_array_equal(divide(-128, pixels[0]), -2)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("dtype", "value", "function"),
    [
        ("float16", 2**-10, lambda x: x * 2**20),
        ("float16", 2**10, lambda x: x * 2**-30),
        ("float16", 0, lambda x: x * -1e9),
        ("float16", 2**15, lambda x: tf.divide(x, 2**17)),
        ("float16", -60000, lambda x: tf.add(x, 70000)),
        ("float16", 1, lambda x: tf.minimum(x, 1e300)),
        ("float16", 1, lambda x: tf.clip_by_value(x, -1e9, 1e9)),
        ("float16", 1, lambda x: tf.where([False], x, -1e9)),
        ("float16", 0, lambda x: x < 1e-9),
        ("float16", np.inf, lambda x: x == 1e9),
        ("bfloat16", 2**-100, lambda x: x * np.array([2.0**200])),
        ("float32", 2**100, lambda x: 2.0**-200 * x),
        ("float32", 2**100, lambda x: x / 2**200),
    ],
)
def test_a_float_op_reaches_beyond_the_dtype(mode, dtype, value, function):
    exact = function(tf.constant([value], tf.float64))
    found = in_mode(mode, function)(tf.constant([value], dtype))
    assert found.dtype == (dtype if exact.dtype.is_floating else tf.bool)
    assert found == tf.cast(exact, found.dtype)


@pytest.mark.parametrize(("dtype", "number"), [("float16", 1e-5), ("float32", 1e-42)])
def test_a_tiny_number_equals_its_own_tensor(dtype, number):
    assert tf.constant(number, dtype) == number


def test_a_widened_op_has_its_gradient():
    weight = tf.Variable(2.0**10, dtype=tf.float16)
    with tf.GradientTape() as tape:
        y = weight / 2**17
    assert float(tape.gradient(y, weight)) == 2**-17


@pytest.mark.parametrize("use", USES.values(), ids=USES)
@pytest.mark.parametrize(
    ("dtype", "number"), [("float16", 65520), ("bfloat16", -3.4e38), ("float32", 1e39)]
)
def test_a_finite_float_is_not_made_infinite(use, dtype, number):
    x = tf.zeros([1], dtype)
    for given in (np.inf, np.nan, float(x.dtype.max), 1e-60):
        use(x, [given])
    for given in ([number], np.array([number])):
        with pytest.raises((ValueError, TypeError), match=f"out of the range of {dtype}"):
            use(x, given)


def test_a_number_is_a_truth_value_only_where_one_is_asked_for():
    counts = np.array([0, 2])
    assert_array_equal(tf.constant(counts, tf.bool), [False, True])
    assert_array_equal(tf.where(counts, 1, 0), [0, 1])
    with pytest.raises(ValueError, match="2 is out of the range of bool"):
        tf.constant([False, True]) * counts


def test_a_huge_index_does_not_become_a_small_one():
    with pytest.raises(ValueError, match="out of the range of int64"):
        tf.reshape([1], np.array([2**64 - 1], "uint64"))


def test_a_hint_gives_way():
    assert tf.convert_to_tensor(2**40, dtype_hint=tf.int32).dtype is tf.int64


def test_a_cast_keeps_the_digits_of_python_floats():
    assert tf.cast([0.1, 1e300], tf.float64).numpy().tolist() == [0.1, 1e300]
    assert int(tf.cast(1e10 + 1, tf.int64)) == 10**10 + 1


def test_a_list_of_signed_and_unsigned_integers_stays_exact():
    for big in (np.uint64(2**62 + 1), np.array([2**62 + 1], "uint64")):
        assert tf.constant([big, np.full_like(big, -1, "int64")]).numpy().flat[0] == 2**62 + 1


def test_a_generator_takes_its_state_as_unsigned_bits():
    generator = tf.random.Generator.from_state(np.array([2**64 - 1, 1, 2], "uint64"), "philox")
    assert_array_equal(generator.state, [-1, 1, 2])


def test_subclasses_of_sequences_convert_like_them():
    point = collections.namedtuple("Point", "x y")(1, 2.5)
    for value in (point, [point, point]):
        assert tf.constant(value).dtype is tf.float32
        assert_array_equal(tf.constant(value), value)


def test_an_index_beyond_the_output_type_is_refused():
    assert tf.argmax(tf.range(2**15), output_type=tf.int16) == 2**15 - 1
    with pytest.raises(tf.errors.InvalidArgumentError, match="wider output_type"):
        tf.argmax(tf.range(2**15 + 1), output_type=tf.int16)


@pytest.mark.parametrize("kind", [np.longdouble, np.clongdouble])
def test_a_long_double_converts_only_where_it_is_a_double(kind):
    for value in (np.ones(2, kind), kind(1), [kind(1)]):
        if np.finfo(kind).bits == 64:
            assert_array_equal(tf.constant(value), value)
        else:
            with pytest.raises(TypeError, match="not a dtype"):
                tf.constant(value)


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int64", "float16", "float32", "float64"])
def test_arrays_of_any_layout_go_in_and_out_as_copies(dtype):
    whole = np.arange(24, dtype=dtype).reshape(2, 3, 4)
    unaligned = np.frombuffer(b"_" + whole.tobytes(), dtype, offset=1)
    for array in (whole, whole.T, whole[:, ::2], whole[:0], whole[1, 1:2], unaligned):
        tensor, before = tf.constant(array), array.copy()
        tensor.numpy()[...] = 99
        whole += 1
        assert_array_equal(tensor.numpy(), before, strict=True)
        assert tensor.numpy().flags.owndata
