import numpy as np

from op_cases import case, floats

_X = floats(2)


def _traced(tf, function):
    return tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec([2]))


def in_function(steps):
    return lambda tf, op: tf.function(lambda x: steps(tf, op, x), autograph=False)(_X)


def calling(tf, op, x):
    return op(args=[x], Tout=[tf.float32], f=_traced(tf, tf.sin))


def choosing(tf, op, x):
    branches = {"then_branch": _traced(tf, tf.sin), "else_branch": _traced(tf, tf.cos)}
    return [op(cond=c, input=[x], Tout=[tf.float32], **branches) for c in (x[0] > 9, x[0], x[:0])]


def switching(tf, op, x):
    branches = [_traced(tf, each) for each in (tf.sin, tf.cos, tf.exp)]
    return [op(branch_index=i, input=[x], Tout=[tf.float32], branches=branches) for i in (1, -1)]


def looping(tf, op, x):
    test = _traced(tf, lambda x: tf.reduce_sum(x * x) < 100)
    return op(input=[x], cond=test, body=_traced(tf, lambda x: x * 2))


def doing(**arguments):
    def steps(tf, op, x):
        op(**arguments)
        return x

    return in_function(steps)


case("PartitionedCall StatefulPartitionedCall", in_function(calling))
case("If StatelessIf", in_function(choosing))
case("Case StatelessCase", in_function(switching))
case("While StatelessWhile", in_function(looping))
case("NoOp", doing())
case("Assert", doing(condition=True, data=[1]))
case("PrintV2", doing(input="text"))
case("FakeParam", doing(dtype="float32", shape=[2]))
case("Print", input=floats(2), data=[floats(1)], message="here")
case("CheckNumerics CheckNumericsV2", tensor=floats(2), message="fine")
for _value in (floats(), np.array(0), floats(0), np.zeros(2, bool)):
    case("ToBool", input=_value)
