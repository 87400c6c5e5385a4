"""What cannot be converted is reported at the user's line, which is marked `# here`."""

import inspect
import traceback

import pytest

import tapeflow as tf

CASES = []
NOT_ALLOWED = tf.errors.OperatorNotAllowedInGraphError


def raising(kind, advice):
    return lambda function: CASES.append(pytest.param(function, kind, advice, id=function.__name__))


@raising(ValueError, "`y` has a value after only one branch.*assign it before")
def set_in_one_branch(n):
    if n > 0:  # here
        y = n
    return y


@raising(ValueError, "the returned value is int32.* and None.*return a value on every path")
def returns_in_one_branch(n):
    if n > 0:  # here
        return n
    return None


@raising(TypeError, r"`y` is float32\[\] in one branch and 0 in the other.*tf.cast")
def dtypes_differ(n):
    y = 0
    if n > 0:  # here
        y = tf.cast(n, tf.float32)
    return y


@raising(TypeError, "same structure")
def structures_differ(n):
    return (n, n) if n > 0 else n  # here


@raising(TypeError, "only tensors, numbers and text")
def objects_differ(n):
    return (tf.sin if n > 0 else tf.cos)(1.0)  # here


@raising(ValueError, "must be a bool.*!= 0")
def integer_condition(n):
    while n:  # here
        n -= 1


@raising(ValueError, "tf.reduce_any")
def vector_condition(n):
    if tf.stack([n, n]) > 0:  # here
        pass


@raising(TypeError, "== 0")
def negated_integer(n):
    return not n  # here


@raising(TypeError, r"`x` is 0 before the loop and float32\[\] after.*tf.cast")
def dtype_drifts(n):
    x = 0
    for _ in tf.range(n):  # here
        x = tf.cast(x, tf.float32)


@raising(ValueError, r"set_loop_options\(shape_invariants=\[\(x, ")
def shape_drifts(n):
    x = tf.ones([1])
    while tf.size(x) < n:  # here
        x = tf.concat([x, x], 0)


@raising(TypeError, "tf.TensorArray")
def list_grows(n):
    items = []
    for i in tf.range(n):  # here
        items = [*items, i]


@raising(ValueError, "tf.TensorArray, not in a list")
def list_is_appended_to(n):
    items = []
    for i in tf.range(n):
        items.append(i)
    return tf.stack(items)  # here


@raising(ValueError, "`total` is read before it is assigned")
def never_initialised(n):
    for i in tf.range(n):  # here
        total += i  # noqa: F821, F841


@raising(NotImplementedError, r"tf\.range")
def tensor_breaks_a_python_loop(n):
    for i in range(3):  # here
        if i > n:
            break


@raising(ValueError, "has no rows")
def loop_over_a_scalar(n):
    for _ in n:  # here
        pass


@raising(ValueError, "first statement")
def late_options(n):
    while n > 0:
        n -= 1
        tf.autograph.experimental.set_loop_options(maximum_iterations=2)  # here


@raising(NOT_ALLOWED, "comprehension")
def filtered_by_a_tensor(n):
    return [i for i in range(3) if i < n]  # here


@raising(NOT_ALLOWED, "it is a generator")
def generator(n):
    def items():
        if n > 0:  # here
            yield n

    return [*items()]


@raising(NOT_ALLOWED, "constructor")
def constructor(n):
    class Sign:
        def __init__(self):
            self.value = 1 if n > 0 else -1  # here

    Sign()


@raising(NOT_ALLOWED, "did not convert")
def exempt(n):
    @tf.autograph.experimental.do_not_convert
    def sign():
        return 1 if n > 0 else -1  # here

    sign()


@raising(ZeroDivisionError, "by zero")
def own_error_deep_inside(n):
    for i in tf.range(n):
        if i > 0:
            n += 1 // 0  # here


@pytest.mark.parametrize(("function", "kind", "advice"), CASES)
def test_mistake(function, kind, advice):
    with pytest.raises(kind, match=advice) as caught:
        tf.function(function)(tf.constant(2))
    lines, first = inspect.getsourcelines(function)
    marked = first + next(i for i, line in enumerate(lines) if "# here" in line)
    innermost = [x for x in traceback.extract_tb(caught.tb) if x.filename == __file__][-1]
    assert innermost.lineno == marked
    assert "ag__" not in innermost.name + str(caught.value)


def test_assert_and_an_unbound_result_fail_when_the_graph_runs():
    @tf.function
    def last(n):
        assert n < 5, n
        for i in tf.range(n):
            square = i * i
        return square

    assert last(tf.constant(3)) == 4
    with pytest.raises(tf.errors.InvalidArgumentError, match="assertion failed: 7"):
        last(tf.constant(7))
    with pytest.raises(tf.errors.InvalidArgumentError, match="before `square` had a value"):
        last(tf.constant(0))
