import numpy as np

from op_cases import case, floats, strings

OUTER, INNER = np.array([0, 2, 2, 3]), np.array([0, 3, 3, 5])
WORDS, IDS = strings([b"a", b"b", b"", b"d", b"e"]), np.array([3, 1, 3, 0, 9])
ROWS = np.array([0, 0, 0, 2, 2])
INDICES = np.stack([ROWS, [0, 1, 2, 0, 1]], 1)

case("RaggedTensorToSparse", rt_nested_splits=[OUTER, INNER], rt_dense_values=floats(5, 2))
for shape in (-1, [-1, 2], [5, 4]):
    case(
        "RaggedTensorToTensor",
        shape=np.array(shape),
        values=WORDS,
        default_value=strings(b"?"),
        row_partition_tensors=[INNER],
        row_partition_types=["ROW_SPLITS"],
    )
for shape in (-1, [2, -1, 2, 2], [-1, 1, -1, -1]):
    case(
        "RaggedTensorToTensor",
        shape=np.array(shape),
        values=floats(5, 2),
        default_value=floats(),
        row_partition_tensors=[np.array(4), np.array([0, 0, 2]), ROWS],
        row_partition_types=["FIRST_DIM_SIZE", "VALUE_ROWIDS", "VALUE_ROWIDS"],
    )
for indices, rank in (([2, 0, 1, 2], 2), ([[0], [2]], 3), (0, 1)):
    case(
        "RaggedGather",
        params_nested_splits=[OUTER, INNER],
        params_dense_values=WORDS,
        indices=np.array(indices),
        OUTPUT_RAGGED_RANK=rank,
    )
case(
    "RaggedRange",
    starts=np.array([2, 5, 8]),
    limits=np.array([7, 5, -1]),
    deltas=np.array([2, 1, -4]),
)
case("RaggedRange", starts=0.5, limits=np.array([2, -1], np.float32), deltas=0.5, Tsplits="int32")
case("RaggedFillEmptyRows", value_rowids=ROWS, values=WORDS, nrows=4, default_value="?")
for is_hashed in (False, True):
    case(
        "RaggedCross",
        ragged_values=[WORDS],
        ragged_row_splits=[INNER],
        sparse_indices=[INDICES],
        sparse_values=[IDS],
        sparse_shape=[np.array([3, 3])],
        dense_inputs=[WORDS[:3, None]],
        input_order="SDR",
        hashed_output=is_hashed,
        num_buckets=1000,
        hash_key=7,
        out_values_type="int64" if is_hashed else "string",
        out_row_splits_type="int64",
    )

for weights, is_binary in ((floats(0), False), (floats(0), True), (floats(5), False)):
    counted = {"values": IDS, "weights": weights, "binary_output": is_binary}
    sparse = {"indices": INDICES, "dense_shape": np.array([4, 3]), **counted}
    case("SparseBincount", **sparse, size=5)
    case("RaggedBincount", splits=INNER, **counted, size=5)
    case("SparseCountSparseOutput", **sparse, maxlength=4)
    case("RaggedCountSparseOutput", splits=INNER, **counted, minlength=20)
    case("DenseCountSparseOutput", **counted)
case(
    "SparseBincount", indices=IDS[:, None], values=IDS, dense_shape=[10], size=4, weights=floats(0)
)
case(
    "DenseCountSparseOutput",
    values=IDS[:4].reshape(2, 2),
    weights=floats(2, 2),
    binary_output=False,
)
