import numpy as np

from op_cases import case, floats, strings

INDICES, SHAPE = np.array([[0, 1], [0, 3], [2, 0], [3, 3]]), np.array([5, 4])
SHUFFLED, VALUES, WORDS = INDICES[[2, 0, 3, 1]], floats(4), strings([b"a", b"", b"cd", b"e"])
NONE = np.zeros((0, 2), np.int64)
INPUT = {"input_indices": INDICES, "input_values": VALUES, "input_shape": SHAPE}
A = {"a_indices": INDICES, "a_values": VALUES, "a_shape": SHAPE}

case(
    "SparseToDense",
    sparse_indices=INDICES,
    output_shape=SHAPE,
    sparse_values=WORDS,
    default_value=strings(b"?"),
)
case(
    "SparseToDense",
    sparse_indices=np.array([3, 1]),
    output_shape=SHAPE[:1],
    sparse_values=True,
    default_value=False,
    validate_indices=False,
)
case("SparseReorder", input_indices=SHUFFLED, input_values=WORDS, input_shape=SHAPE)
case("SparseReshape", input_indices=INDICES, input_shape=SHAPE, new_shape=np.array([2, -1, 2]))
case("SparseReshape", input_indices=NONE, input_shape=np.array([3, 0]), new_shape=np.array([3, -1]))
case(
    "SparseSlice",
    indices=INDICES,
    values=WORDS,
    shape=SHAPE,
    start=np.array([0, 1]),
    size=np.array([3, 9]),
)
for axis in (0, -1):
    case(
        "SparseConcat",
        indices=[INDICES] * 2,
        values=[VALUES, -VALUES],
        shapes=[SHAPE] * 2,
        concat_dim=axis,
    )
for indices in (INDICES, SHUFFLED, NONE):
    case(
        "SparseFillEmptyRows",
        indices=indices,
        values=VALUES[: len(indices)],
        dense_shape=SHAPE,
        default_value=7.0,
    )
case(
    "SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad",
    reverse_index_map=np.array([0, 3]),
    grad_values=VALUES,
)

case("SparseTensorDenseMatMul", **A, b=floats(4, 3))
case("SparseTensorDenseMatMul", **A, b=floats(3, 5), adjoint_a=True, adjoint_b=True)
case("SparseTensorDenseAdd", **A, b=floats(5, 4))
case(
    "SparseAdd",
    **A,
    b_indices=np.array([[0, 1], [1, 1]]),
    b_values=-VALUES[:2],
    b_shape=SHAPE,
    thresh=1e-3,
)
for dense in (floats(4), floats(5, 1)):
    case(
        "SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv",
        sp_indices=INDICES,
        sp_values=VALUES,
        sp_shape=SHAPE,
        dense=dense,
    )
REDUCTIONS = "SparseReduceSum SparseReduceMax SparseReduceSumSparse SparseReduceMaxSparse"
case(REDUCTIONS, **INPUT, reduction_axes=[1])
case(REDUCTIONS, **INPUT, reduction_axes=[-2], keep_dims=True)
case("SparseReduceSum", **INPUT, reduction_axes=[0, 1])

COLUMNS = {
    "indices": [INDICES, INDICES],
    "values": [WORDS, np.array([5, -6, 7, 2**40])],
    "shapes": [SHAPE, SHAPE],
    "dense_inputs": [np.arange(10).reshape(5, 2)],
}
for count in (0, 1000):
    case(
        "SparseCross",
        **COLUMNS,
        hashed_output=True,
        num_buckets=count,
        hash_key=956888297470,
        out_type="int64",
        internal_type="int64",
    )
TEXTS = COLUMNS | {"values": [WORDS, WORDS[::-1]], "dense_inputs": [strings([[b"x", b"y"]] * 5)]}
case(
    "SparseCross",
    **TEXTS,
    hashed_output=False,
    num_buckets=0,
    hash_key=0,
    out_type="string",
    internal_type="string",
)
case("SparseCrossV2", **COLUMNS, sep="-")
for is_strong in (False, True):
    case("SparseCrossHashed", **TEXTS, num_buckets=10**9, strong_hash=is_strong, salt=[133, 137])
