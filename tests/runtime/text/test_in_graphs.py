"""Ragged and sparse tensors as arguments, results and loop variables, and in saved models."""

import pickle

import pytest

import tapeflow as tf

ROWS = tf.RaggedTensorSpec([None, None], tf.int32)
ONE = tf.constant(1)


def rows(*lists):
    return tf.ragged.constant(lists, tf.int32)


def listed(sparse):
    return tf.sparse.to_dense(sparse).numpy().tolist()


def test_the_number_of_values_makes_no_new_trace():
    double = tf.function(lambda x: x * 2)
    assert double(rows([1], [2, 3])).to_list() == [[2], [4, 6]]
    assert double(rows([], [4])).to_list() == [[], [8]]
    assert listed(double(tf.sparse.from_dense([1, 0]))) == [2, 0]
    assert listed(double(tf.sparse.from_dense([1, 3]))) == [2, 6]
    assert double.experimental_get_tracing_count() == 2


def test_specs_describe_arguments_and_results():
    sparse = tf.SparseTensorSpec([None, 3], tf.int32)

    @tf.function(input_signature=[{"x": ROWS}, sparse])
    def function(named, y):
        assert tf.sparse.to_dense(y).shape.as_list() == [None, 3]
        return named["x"][:, :1], y

    trace = function.get_concrete_function()
    assert trace.structured_input_signature[0] == ({"x": ROWS}, sparse)
    assert trace.structured_outputs == (ROWS, sparse)
    uniform = tf.RaggedTensor.from_tensor([[1, 2], [3, 4]])
    for call in (function, trace):
        x, y = call({"x": uniform}, tf.sparse.from_dense([[0, 5, 0]]))
        assert (x.to_list(), listed(y), y.shape) == ([[1], [3]], [[0, 5, 0]], [1, 3])
    assert function.experimental_get_tracing_count() == 1


@pytest.mark.parametrize(
    ("spec", "value"),
    [
        (ROWS, [[1, 2]]),
        (ROWS, rows([[1]])),
        (ROWS, tf.ragged.constant([["a"]])),
        (ROWS, tf.sparse.from_dense([[1]])),
        (tf.RaggedTensorSpec([None, 2], tf.int32), rows([1], [2, 3, 4])),
        (tf.RaggedTensorSpec([3, None], tf.int32), rows([1])),
        (tf.SparseTensorSpec([None, 2], tf.int32), tf.sparse.from_dense([[1, 2, 3]])),
        (tf.TensorSpec(None, tf.int32), rows([1])),
    ],
)
def test_what_does_not_fit_a_spec_is_refused(spec, value):
    function = tf.function(lambda x: x, [spec])
    for call in (function, function.get_concrete_function()):
        with pytest.raises(TypeError, match="`x`"):
            call(value)


@pytest.mark.parametrize("uses_cond", [False, True])
def test_branches_keep_only_the_sizes_that_they_share(uses_cond):
    def pair(width):
        ones = tf.ones([1, width], tf.int32)
        return tf.RaggedTensor.from_tensor(ones), tf.sparse.from_dense(ones)

    @tf.function
    def function(flag):
        if uses_cond:
            x, y = tf.cond(flag, lambda: pair(1), lambda: pair(3))
        elif flag:
            x, y = pair(1)
        else:
            x, y = pair(3)
        return tf.concat([x.to_tensor(), tf.sparse.to_dense(y)], 0)

    assert function(tf.constant(True)).shape == [2, 1]
    assert function(tf.constant(False)).shape == [2, 3]


def grown_by_while_loop(x, count, spec=None):
    def step(i, x):
        return i + 1, grown(x)

    invariants = spec and [tf.TensorShape([]), spec]
    return tf.while_loop(lambda i, x: i < count, step, [0, x], invariants)[1]


def grown_by_for(x, count, spec=None):
    if spec is None:
        for _ in tf.range(count):
            x = grown(x)
    else:
        for _ in tf.range(count):
            tf.autograph.experimental.set_loop_options(shape_invariants=[(x, spec)])
            x = grown(x)
    return x


def grown(x):
    return tf.concat([x, x], 1) if isinstance(x, tf.RaggedTensor) else tf.sparse.concat(1, [x, x])


@pytest.mark.parametrize("loop", [grown_by_while_loop, grown_by_for])
def test_loops_may_add_values_but_sizes_need_an_invariant(loop):
    function, count = tf.function(loop), tf.constant(2)
    assert function(rows([1], []), count).to_list() == [[1] * 4, []]
    uniform, sparse = tf.RaggedTensor.from_tensor([[1]]), tf.sparse.from_dense([[1]])
    for x in (uniform, sparse):
        with pytest.raises(ValueError, match="shape_invariants"):
            function(x, count)
    assert tf.function(lambda: loop(uniform, count, ROWS).to_tensor())().shape == [1, 4]
    spec = tf.SparseTensorSpec([1, None], tf.int32)
    assert listed(tf.function(lambda: loop(sparse, count, spec))()) == [[1] * 4]


def test_a_saved_function_takes_and_gives_them(tmp_path):
    module = tf.Module()
    specs = [tf.RaggedTensorSpec([None, None], tf.string), tf.SparseTensorSpec([None], tf.int32)]
    module.fixed = tf.function(lambda x, y: {"n": ONE, "x": tf.strings.split(x), "y": y * 2}, specs)
    module.free = tf.function(lambda x: x + 1)
    module.free(rows([1], []))
    tf.saved_model.save(module, tmp_path)

    loaded = tf.saved_model.load(tmp_path)
    result = loaded.fixed(tf.ragged.constant([["a b"], []]), tf.sparse.from_dense([0, 4]))
    assert (result["x"].to_list(), listed(result["y"])) == ([[[b"a", b"b"]], []], [0, 8])
    assert loaded.free(rows([], [5, 6])).to_list() == [[], [6, 7]]


def test_an_op_for_dense_tensors_says_what_to_do():
    with pytest.raises(ValueError, match=r"not a RaggedTensor; use tf\.ragged\.map_flat_values"):
        tf.sort(rows([1]))
    with pytest.raises(ValueError, match=r"not a SparseTensor.*tf\.sparse\.to_dense"):
        tf.reduce_sum(tf.sparse.from_dense([1]))


def test_pickles_name_only_public_classes():
    data = pickle.dumps([rows([1], []), tf.sparse.from_dense([0, 2]), ROWS])
    x, y, spec = pickle.loads(data)
    assert (x.to_list(), listed(y), spec) == ([[1], []], [0, 2], ROWS)
    assert b"_src" not in data
