from op_cases import case, floats

_ROWS = floats(3, 2)
_FLOATS = {"element_dtype": "float32"}
_READ = {"element_shape": [2], **_FLOATS}


def _list(tf):
    return tf.raw_ops.TensorListFromTensor(tensor=_ROWS, element_shape=[2])


def _stacked(tf, items):
    return tf.raw_ops.TensorListStack(input_handle=items, **_READ)


def making(**arguments):
    return lambda tf, op: _stacked(tf, op(**arguments))


def changing(**arguments):
    return lambda tf, op: _stacked(tf, op(input_handle=_list(tf), **arguments))


def reading(**arguments):
    return lambda tf, op: op(input_handle=_list(tf), **arguments)


def popped(tf, op):
    rest, last = op(input_handle=_list(tf), **_READ)
    return _stacked(tf, rest), last


def split_and_joined(tf, op):
    items = tf.raw_ops.TensorListSplit(tensor=_ROWS, element_shape=[-1, 2], lengths=[1, 2])
    none = tf.constant([], tf.int64)
    return tf.raw_ops.TensorListConcatV2(
        input_handle=items, element_shape=[-1, 2], leading_dims=none, **_FLOATS
    )


def optionals(tf, op):
    some, none = tf.raw_ops.OptionalFromValue(components=[_ROWS, 7]), tf.raw_ops.OptionalNone()
    kinds = {"output_types": [tf.float32, tf.int32], "output_shapes": [[None, 2], []]}
    flags = [tf.raw_ops.OptionalHasValue(optional=each) for each in (some, none)]
    return flags, tf.raw_ops.OptionalGetValue(optional=some, **kinds)


def old_array(tf, op):
    raw = tf.raw_ops
    handle, flow = raw.TensorArrayV3(
        size=3, dtype=tf.float32, dynamic_size=True, clear_after_read=False
    )
    flow = raw.TensorArrayScatterV3(handle=handle, indices=[2, 0, 1], value=_ROWS, flow_in=flow)
    flow = raw.TensorArrayWriteV3(handle=handle, index=3, value=_ROWS[0], flow_in=flow)
    array = {"handle": handle, "flow_in": flow}
    results = [
        raw.TensorArraySizeV3(**array),
        raw.TensorArrayReadV3(index=1, dtype=tf.float32, **array),
        raw.TensorArrayGatherV3(indices=[3, 0], dtype=tf.float32, **array),
    ]
    raw.TensorArrayCloseV3(handle=handle)
    handle, flow = raw.TensorArrayV3(size=2, dtype=tf.float32)
    flow = raw.TensorArraySplitV3(handle=handle, value=_ROWS, lengths=[1, 2], flow_in=flow)
    return results, raw.TensorArrayConcatV3(handle=handle, flow_in=flow, dtype=tf.float32)


case("TensorListReserve", making(num_elements=2, **_READ))
case("EmptyTensorList", making(max_num_elements=-1, **_READ))
case("TensorListFromTensor", making(tensor=_ROWS, element_shape=[2]))
case("TensorListScatter", making(tensor=_ROWS, indices=[3, 0, 1], element_shape=[2]))
case(
    "TensorListScatterV2",
    making(tensor=_ROWS, indices=[3, 0, 1], element_shape=[2], num_elements=5),
)
case("TensorListResize", changing(size=2))
case("TensorListResize", changing(size=4))
case("TensorListSetItem", changing(index=1, item=floats(2)))
case("TensorListPushBack", changing(tensor=floats(2)))
case("TensorListScatterIntoExistingList", changing(tensor=floats(2, 2), indices=[3, 0]))
case("TensorListLength", reading())
case("TensorListGetItem", reading(index=1, **_READ))
case("TensorListGather", reading(indices=[2, 2, 0], **_READ))
case("TensorListStack", reading(element_shape=-1, num_elements=3, **_FLOATS))
case("TensorListPopBack", popped)
case("TensorListSplit TensorListConcatV2", split_and_joined)
case(
    "TensorListElementShape",
    lambda tf, op: op(
        input_handle=tf.raw_ops.TensorListReserve(element_shape=-1, num_elements=1, **_FLOATS),
        shape_type=tf.int32,
    ),
)
case("OptionalNone OptionalHasValue OptionalFromValue OptionalGetValue", optionals)
for _kind in ("", "Close", "Size", "Read", "Write", "Scatter", "Split", "Gather", "Concat"):
    case(f"TensorArray{_kind}V3", old_array)
