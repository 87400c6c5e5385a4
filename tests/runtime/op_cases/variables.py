from op_cases import case, floats

_START, _ROWS = floats(3, 2), floats(2, 2)


def on_variable(keyword, **arguments):
    def program(tf, op):
        variable = tf.Variable(_START)
        result = op(**{keyword: variable.handle}, **arguments)
        return [variable.read_value(), *filter(tf.is_tensor, [result])]

    return program


def on_reference(**arguments):
    """TensorFlow has references only in a graph with a session."""

    def steps(tf, op):
        ref = tf.raw_ops.VariableV2(shape=[3, 2], dtype=tf.float32)
        return op(ref=tf.raw_ops.Assign(ref=ref, value=_START), **arguments)

    return in_session(steps)


def in_session(steps):
    def program(tf, op):
        if tf.__name__ != "tensorflow":
            return tf.convert_to_tensor(steps(tf, op))
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            return session.run(steps(tf, op))

    return program


def made(tf, op):
    handle = op(dtype=tf.float32, shape=[3, 2], shared_name="made")
    tf.raw_ops.AssignVariableOp(resource=handle, value=_START)
    return tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)


case("VarHandleOp", made)
case(
    "Variable VariableV2",
    in_session(lambda tf, op: tf.raw_ops.Assign(ref=op(shape=[2], dtype="int32"), value=[1, 2])),
)
case("ReadVariableOp", on_variable("resource", dtype="float32"))
case("VariableShape", on_variable("input"))
case("VarIsInitializedOp DisableCopyOnRead", on_variable("resource"))
case("DestroyResourceOp", lambda tf, op: [op(resource=tf.Variable(1).handle) or 0])
case("IsVariableInitialized", on_reference())
case(
    "AssignVariableOp AssignAddVariableOp AssignSubVariableOp",
    on_variable("resource", value=floats(3, 2)),
)
case("Assign AssignAdd AssignSub", on_reference(value=floats(3, 2)))
case(
    "ResourceGather ResourceGatherNd", on_variable("resource", indices=[[2], [0]], dtype="float32")
)
for _kind in ("Update", "Add", "Sub", "Max", "Min", "Mul"):
    case(f"ResourceScatter{_kind}", on_variable("resource", indices=[2, 0], updates=_ROWS))
    case(f"Scatter{_kind}", on_reference(indices=[2, 0], updates=_ROWS))
    if _kind != "Mul":
        case(f"ResourceScatterNd{_kind}", on_variable("ref", indices=[[2], [0]], updates=_ROWS))
case("ResourceStridedSliceAssign", on_variable("ref", begin=[1], end=[3], strides=[1], value=_ROWS))
