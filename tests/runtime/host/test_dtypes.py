"""Strings and complex numbers as values."""

import copy
import pickle
import sys
import threading

import numpy as np
import onnxruntime
import pytest
import safetensors.numpy

import tapeflow as tf

TEXTS = np.array([[b"a", b"", b"\0b\0"], [b"\xff", "é".encode(), b"long" * 999]], object)
NUMBERS = np.arange(6).reshape(2, 3) * (1 + 2j) - 1j
SAMPLES = {"string": TEXTS, "complex64": NUMBERS.astype("c8"), "complex128": NUMBERS}


@pytest.fixture(params=SAMPLES)
def array(request):
    return SAMPLES[request.param]


def assert_same(tensor, array):
    assert tensor.dtype is tf.as_dtype(array.dtype)
    assert tensor.shape == array.shape
    assert np.asarray(tensor).tolist() == array.tolist()


def blank(array):
    return np.full_like(array, b"" if array.dtype == object else 0)


def through_a_loop(x):
    rows = tf.TensorArray(x.dtype, 3, element_shape=[3])
    for i in tf.range(2):
        rows = rows.write(i, x[i] if i > 0 else x[i][::-1])
    return rows.stack()


MASK = np.array([True, False, True])
LAYOUTS = {
    "reshape": (lambda x: tf.reshape(x, [3, 2]), lambda a: a.reshape(3, 2)),
    "transpose": (tf.transpose, np.transpose),
    "concat": (lambda x: tf.concat([x, x], 1), lambda a: np.hstack([a, a])),
    "stack": (lambda x: tf.stack(tf.unstack(x), 1), np.transpose),
    "nested": (lambda x: tf.convert_to_tensor([x[1], x[0]]), lambda a: a[::-1]),
    "split": (lambda x: tf.split(x, [1, 0, 2], 1)[2], lambda a: a[:, 1:]),
    "slice": (lambda x: x[::-1, None, 1:], lambda a: a[::-1, None, 1:]),
    "empty": (lambda x: x[:0], lambda a: a[:0]),
    "gather": (lambda x: tf.gather(x, [2, 2, 0], axis=1), lambda a: a[:, [2, 2, 0]]),
    "gather_nd": (lambda x: tf.gather_nd(x, [[1, 2]]), lambda a: a[1, 2:]),
    "mask": (lambda x: tf.boolean_mask(x, MASK, axis=1), lambda a: a[:, MASK]),
    "tile": (lambda x: tf.tile(x, [2, 2]), lambda a: np.tile(a, [2, 2])),
    "repeat": (lambda x: tf.repeat(x, [1, 2], 0), lambda a: np.repeat(a, [1, 2], 0)),
    "roll": (lambda x: tf.roll(x, 1, 1), lambda a: np.roll(a, 1, 1)),
    "reverse": (lambda x: tf.reverse(x, [1]), np.fliplr),
    "where": (lambda x: tf.where(MASK, x, x[0, 0]), lambda a: np.where(MASK, a, a[:1, :1])),
    "fill": (lambda x: tf.fill([2], x[1, 2]), lambda a: a[1, [2, 2]]),
    "zeros": (tf.zeros_like, blank),
    "pad": (lambda x: tf.pad(x, [[0, 2], [0, 0]]), lambda a: np.vstack([a, blank(a)])),
    "scatter": (lambda x: tf.tensor_scatter_nd_update(x, [[0]], x[1:]), lambda a: a[[1, 1]]),
    "map": (lambda x: tf.map_fn(lambda row: row[::-1], x), np.fliplr),
    "loop": (through_a_loop, lambda a: np.stack([a[0, ::-1], a[1], blank(a[0])])),
    "add": (lambda x: x + x[0], lambda a: a + a[0]),
    "equal": (lambda x: x == x[0], lambda a: a == a[0]),
    "not_equal": (lambda x: tf.not_equal(x, x[0]), lambda a: a != a[0]),
    "shape": (tf.shape, lambda a: np.array(a.shape, np.int32)),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_elements_move_as_in_numpy(name, array):
    ours, theirs = LAYOUTS[name]
    spec = tf.TensorSpec([2, None], array.dtype)
    for f in (ours, tf.function(ours), tf.function(lambda x: ours(x), input_signature=[spec])):
        assert_same(f(tf.constant(array)), theirs(array))
    assert_same(tf.function(lambda: ours(tf.constant(array)))(), theirs(array))


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("é\0", b"\xc3\xa9\0"),
        (b"\0", b"\0"),
        (np.str_("a"), b"a"),
        ([["a"], [b"b"]], [[b"a"], [b"b"]]),
        (np.array(["a", "bc"]), [b"a", b"bc"]),
        (np.array([b"a"]), [b"a"]),
        ([np.array(["a"]), ("b",)], [[b"a"], [b"b"]]),
        ([tf.constant("a"), "b"], [b"a", b"b"]),
        (np.array([], object), []),
    ],
)
def test_text_converts_to_bytes(value, expected):
    for dtype in (None, tf.string):
        assert_same(tf.convert_to_tensor(value, dtype), np.array(expected, object))


def test_numbers_convert_to_complex():
    assert_same(tf.constant(1j), np.array(1j))
    assert_same(tf.constant([1, 2.5, 1j]), np.array([1, 2.5, 1j]))
    assert_same(tf.constant([1, 1j], tf.complex64), np.array([1, 1j], "c8"))
    assert_same(tf.constant(np.arange(2), tf.complex64), np.array([0, 1], "c8"))
    assert_same(tf.ones([1], tf.complex128), np.array([1 + 0j]))
    assert_same(tf.constant(2**70, tf.complex64), np.array(2.0**70, "c8"))
    assert complex(tf.constant(2j, tf.complex64)) == 2j


@pytest.mark.parametrize(
    ("value", "dtype", "kind"),
    [
        ("1", tf.int32, TypeError),
        (1, tf.string, TypeError),
        (np.ones(2), tf.string, TypeError),
        (["a", 1], None, TypeError),
        ([["a"], "b"], None, ValueError),
        ("\ud800", None, ValueError),
        (1j, tf.float32, TypeError),
        ([1j], tf.float64, TypeError),
        (NUMBERS, tf.float64, TypeError),
        (1e99j, tf.complex64, ValueError),
    ],
)
def test_what_would_change_is_not_converted(value, dtype, kind):
    with pytest.raises(kind):
        tf.constant(value, dtype)


def test_casts_keep_the_real_part():
    z = tf.constant([1.5 + 2j, 1j, 0])
    assert_same(tf.cast(z, tf.float32), np.array([1.5, 0, 0], "f4"))
    assert_same(tf.cast(z, tf.bool), np.array([True, True, False]))
    assert_same(tf.cast(z, tf.complex64), np.array([1.5 + 2j, 1j, 0], "c8"))
    assert_same(tf.cast([1, 2], tf.complex128), np.array([1 + 0j, 2]))


@pytest.mark.parametrize(
    "op",
    [
        tf.floor,
        tf.argmax,
        tf.sort,
        tf.nn.softmax,
        tf.reduce_max,
        lambda x: x < x,
        lambda x: x % x,
        lambda x: tf.bitcast(x, tf.string),
        lambda x: range(x[0, 0]),
    ],
)
def test_ops_for_real_numbers_refuse_them(op, array):
    with pytest.raises((tf.errors.InvalidArgumentError, TypeError), match=r"string|complex"):
        op(tf.constant(array))


def test_strings_show_no_addresses():
    x = tf.constant(["a"])
    for leak in (memoryview, np.from_dlpack, lambda x: tf.bitcast(x, tf.int64), lambda x: x * x):
        with pytest.raises((BufferError, tf.errors.InvalidArgumentError)):
            leak(x)


def test_they_print_as_in_tensorflow(capsys):
    assert repr(tf.constant("a")) == "<tf.Tensor: shape=(), dtype=string, numpy=b'a'>"
    assert str(tf.constant(["a", ""])) == "tf.Tensor([b'a' b''], shape=(2,), dtype=string)"
    tf.print(tf.constant("é"), tf.constant(["a b"]), tf.constant(1j), output_stream=sys.stdout)
    tf.print(tf.constant("é"), output_stream=sys.stdout)
    assert capsys.readouterr().out == '"é" ["a b"] (0,1)\né\n'


def test_they_pickle_and_copy(array):
    for value in (array, array[:0], array[0, :1].reshape(())):
        for make in (tf.constant, tf.Variable):
            assert_same(pickle.loads(pickle.dumps(make(value))), value)
            assert_same(copy.deepcopy(make(value)), value)


def test_a_write_to_a_variable_leaves_earlier_reads(array):
    v = tf.Variable(array)
    before = v.read_value()
    tf.function(lambda: v[0].assign(v[1]))()
    v.scatter_nd_update([[1, 0]], array[0, :1])
    assert_same(before, array)
    assert_same(v, np.array([array[1], [array[0, 0], *array[1, 1:]]], array.dtype))


def test_threads_share_strings():
    v = tf.Variable(TEXTS)

    @tf.function
    def churn():
        for _ in tf.range(2000):
            v.assign(v[::-1][::-1])

    threads = [threading.Thread(target=churn.get_concrete_function()) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert_same(v, TEXTS)


def test_they_are_checkpointed_in_plain_safetensors(array, tmp_path):
    path = tf.train.Checkpoint(v=tf.Variable(array)).save(tmp_path / "c")
    restored = tf.Variable(blank(array))
    tf.train.Checkpoint(v=restored).restore(path).assert_consumed()
    assert_same(restored, array)
    assert safetensors.numpy.load_file(next(tmp_path.glob("*.safetensors")))


def test_they_are_saved_in_models(array, tmp_path):
    model = tf.Module()
    model.v = tf.Variable(array)
    spec = tf.TensorSpec([None], array.dtype)
    model.f = tf.function(lambda x: model.v + x + array[0] + array[1], input_signature=[spec])
    tf.saved_model.save(model, tmp_path)
    assert_same(tf.saved_model.load(tmp_path).f(array[0]), array + array[0] + array[0] + array[1])


def test_damaged_lengths_of_strings_are_data_loss(tmp_path):
    path = tmp_path / "t.safetensors"
    tf.io.save_safetensors({"t": ["abc"]}, path)
    assert_same(tf.io.load_safetensors(path)["t"], np.array([b"abc"], object))
    path.write_bytes(path.read_bytes()[:-11] + b"\xff" * 8 + b"abc")
    with pytest.raises(tf.errors.DataLossError, match="lengths"):
        tf.io.load_safetensors(path)


def test_unique_strings_come_in_order_of_appearance():
    values, numbers, counts = tf.unique_with_counts(["b", "a", "b", ""])
    assert values.numpy().tolist() == [b"b", b"a", b""]
    assert (numbers.numpy().tolist(), counts.numpy().tolist()) == ([0, 1, 0, 2], [2, 1, 1])


def test_a_large_variable_is_saved_and_restored(array, tmp_path):
    model, large = tf.Module(), np.tile(array, (3000 if array.dtype == object else 400_000, 1))
    model.v = tf.Variable(large)
    tf.saved_model.save(model, tmp_path)
    assert np.array_equal(tf.saved_model.load(tmp_path).v, large)


def test_a_string_source_has_no_gradient():
    x, text = tf.constant(2.0), tf.constant("a")
    with tf.GradientTape() as tape:
        tape.watch([x, text])
        y = tf.function(lambda x, text: (x * x, text + "b"))(x, text)
    assert [each.numpy() for each in tape.gradient(y, [x, text], None, "zero")] == [4, b""]


def test_onnx_moves_strings_and_refuses_complex_numbers(tmp_path):
    spec, path = tf.TensorSpec([None], tf.int32), tmp_path / "f.onnx"
    tf.onnx.export(tf.function(lambda i: tf.gather(["a", "é"], i), [spec]), path)
    (labels,) = onnxruntime.InferenceSession(path).run(None, {"i": np.array([1, 0], np.int32)})
    assert labels.tolist() == ["é", "a"]
    with pytest.raises(tf.errors.UnimplementedError, match="complex64"):
        tf.onnx.export(tf.function(lambda i: tf.cast(i, tf.complex64), [spec]), path)


def test_pythons_text_and_complex_numbers_may_depend_on_a_tensor():
    @tf.function
    def describe(count):
        marks, last, turn, state = "", tf.constant("none"), 1j, ("fixed", 0)
        for i in tf.range(count):
            marks += "odd " if i % 2 == 1 else "even "
            last, turn = "some", turn * 1j
            state = state[0], state[1] + len(state[0].upper())
        return marks, last, turn, state[1]

    assert [each.numpy() for each in describe(tf.constant(2))] == [b"even odd ", b"some", -1j, 10]


def test_other_text_that_a_loop_changes_must_start_as_a_tensor():
    @tf.function
    def grow(count):
        text = "a"
        for _ in tf.range(count):
            text += "b"
        return text

    with pytest.raises(TypeError, match="start it as a tensor"):
        grow(tf.constant(2))


def test_the_stored_form_never_changes(tmp_path):
    notes = {
        "tapeflow.kind:s": '{"dtype": "STRING", "shape": [1, 2]}',
        "tapeflow.kind:z": '{"dtype": "C128", "shape": []}',
    }
    stored = {"s": b"\1\0\0\0\0\0\0\0\2\0\0\0\0\0\0\0abc", "z": np.array([1.0, 2.0]).tobytes()}
    arrays = {name: np.frombuffer(data, np.uint8) for name, data in stored.items()}
    safetensors.numpy.save_file(arrays, tmp_path / "t", notes)
    loaded = tf.io.load_safetensors(tmp_path / "t")
    assert_same(loaded["s"], np.array([[b"a", b"bc"]], object))
    assert_same(loaded["z"], np.array(1 + 2j))
