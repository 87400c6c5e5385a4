import numpy as np

from op_cases import case, floats, ints

_INT = np.int32


def constant(tf, op):
    stored = tf.make_tensor_proto if tf.__name__ == "tensorflow" else tf.constant
    return tf.function(lambda: op(value=stored([1.0, 2.0]), dtype=tf.float32), autograph=False)()


case("Const", constant)
case("Identity Snapshot GuaranteeConst StopGradient PreventGradient", input=floats(2))
case("IdentityN ShapeN", input=[floats(2), floats(3, 1)])
case("DeepCopy OnesLike ZerosLike", x=floats(2, 3))
case("PlaceholderWithDefault EnsureShape", input=floats(2, 3), shape=[None, 3])
case("Shape Size Rank", input=floats(2, 0, 3))
case("Reshape", tensor=floats(2, 3), shape=np.int32([3, -1]))
case("ExpandDims", input=floats(2, 3), axis=np.array(-1, _INT))
case("Squeeze", input=floats(1, 3, 1), axis=[2])
case("Transpose", x=floats(2, 3, 4), perm=[2, 0, 1])
case("BroadcastTo", input=floats(3), shape=np.int32([2, 3]))
case("BroadcastArgs BroadcastGradientArgs", s0=np.int32([2, 1, 3]), s1=np.int32([4, 1]))
case("BroadcastGradientArgs", s0=np.int32([1, 3]), s1=np.int32([1, 3]))
case("BroadcastGradientArgs", s0=np.int32([]), s1=np.int32([1, 3]))
case("Fill", dims=np.int32([2, 3]), value=floats())
case("Empty", shape=[2], dtype="int32", init=True)
case("Range", start=np.array(1, _INT), limit=9, delta=3)
case("LinSpace", start=1.0, stop=2.0, num=np.array(4, _INT))
case("OneHot", indices=ints(2, 3, high=4), depth=4, on_value=2.0, off_value=-1.0, axis=1)
case("Pack", values=[floats(2), floats(2)], axis=-1)
case("Unpack", value=floats(2, 3), num=3, axis=1)
case("ConcatV2", values=[floats(2, 1), floats(2, 3)], axis=-1)
case("Concat", concat_dim=0, values=[floats(1, 2), floats(3, 2)])
case("ConcatOffset", concat_dim=1, shape=[np.int32([2, 3]), np.int32([2, 5]), np.int32([2, 1])])
case(
    "ParallelConcat",
    lambda tf, op: tf.function(lambda: op(values=[[1], [2]], shape=[2]), [], False)(),
)
case("Split", axis=1, value=floats(2, 6), num_split=3)
case("SplitV", value=floats(2, 6), size_splits=np.int32([1, -1, 2]), axis=1, num_split=3)
case("Tile", input=floats(2, 3), multiples=np.int32([2, 1]))
case("ReverseV2", tensor=floats(2, 3), axis=[1])
case(
    "ReverseSequence",
    input=floats(4, 2, 3),
    seq_lengths=np.int64([4, 0, 2]),
    seq_dim=0,
    batch_dim=2,
)
case("Roll", input=floats(2, 3), shift=np.int32([1, -1]), axis=[0, 1])
case("Pad", input=floats(2, 3), paddings=np.int32([[1, 0], [2, 1]]))
case("PadV2", input=floats(2, 3), paddings=[[1, 0], [2, 1]], constant_values=5.0)
case("MirrorPad MirrorPadGrad", input=floats(4, 7), paddings=[[1, 0], [2, 1]], mode="REFLECT")
case("Slice", input=floats(3, 4), begin=np.int32([1, 0]), size=np.int32([-1, 2]))
_SLICE = {"begin": [1, 0], "end": [2, 0], "strides": [1, -2], "shrink_axis_mask": 1}
_SLICE |= {"begin_mask": 2, "end_mask": 2}
case("StridedSlice", input=floats(3, 4), **_SLICE)
case("StridedSliceGrad", shape=np.int32([3, 4]), dy=floats(2), **_SLICE)
case("TensorStridedSliceUpdate", input=floats(3, 4), value=floats(2), **_SLICE)
case("MatrixBandPart", input=floats(3, 4), num_lower=1, num_upper=0)
case("MatrixDiag Diag", diagonal=floats(2, 3))
case("MatrixDiagPart DiagPart", input=floats(2, 3, 2, 3))
case("MatrixSetDiag", input=floats(2, 3), diagonal=floats(2))
_BAND = {"k": [-1, 1], "padding_value": 9.0}
case("MatrixDiagV2 MatrixDiagV3", diagonal=floats(3, 3), num_rows=-1, num_cols=-1, **_BAND)
case("MatrixDiagPartV2 MatrixDiagPartV3", input=floats(3, 4), **_BAND)
case("MatrixSetDiagV2 MatrixSetDiagV3", input=floats(3, 3), diagonal=floats(3, 3), k=[-1, 1])
