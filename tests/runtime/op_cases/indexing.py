import numpy as np

from op_cases import case, floats, ints

_PLACES = np.int32([[2], [0]])
_SCATTERS = (
    "TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin TensorScatterUpdate"
)
case(_SCATTERS, tensor=floats(3, 2), indices=_PLACES, updates=floats(2, 2))
case("ScatterNd", indices=_PLACES, updates=floats(2, 2), shape=np.int32([4, 2]))
case("Gather GatherNd", params=floats(3, 2), indices=_PLACES)
case("GatherV2", params=floats(2, 4, 3), indices=_PLACES, axis=2, batch_dims=1)
case("Where", condition=floats(2, 3) > 0)
case("TopKV2", input=floats(2, 5), k=2)
case("InTopK InTopKV2", predictions=floats(4, 5), targets=ints(4, high=5), k=2)
case("NthElement", input=floats(2, 5), n=1, reverse=True)
case("Unique UniqueWithCounts", x=ints(9, high=4))
case("UniqueV2 UniqueWithCountsV2", x=ints(2, 9, high=2), axis=[1])
case(
    "ApproxTopK",
    lambda tf, op: tf.function(lambda: op(input=[[3.0, 1, 2]], k=2), [], False, True)(),
)
for _merges in (False, True):
    case(
        "CTCGreedyDecoder",
        inputs=floats(9, 3, 3),
        sequence_length=np.int32([9, 0, 6]),
        merge_repeated=_merges,
    )
case("InvertPermutation", x=np.int64([2, 0, 3, 1]))
case("LowerBound UpperBound", sorted_inputs=np.int32([[0, 2, 2, 5]]), values=np.int32([[2, 9, -1]]))
case("ListDiff", x=np.int32([3, 1, 4, 1, 5]), y=np.int32([4, 9]))
case("ListDiff", x=np.int32([3, 1]), y=np.int32([]))
case("UnravelIndex", indices=np.int32([5, 22]), dims=np.int32([2, 3, 4]))
case("Bucketize", input=np.float32([[-1, 0], [0.5, 7]]), boundaries=[0.0, 1.0])
case("Bucketize", input=np.int64([0, 1, 2]), boundaries=[0.5, 2.0])


def quantiles(tf, op):
    if tf.__name__ == "tensorflow":  # It has lost the kernel, which gave the first edge not below.
        return np.int32([0, 0, 1, 1, 2])
    return op(float_values=[[-1, 0, 0.5, 1, 7]], bucket_boundaries=[[0, 1, 2]])


case("BoostedTreesBucketize", quantiles)
case("DynamicPartition", data=floats(2, 3, 2), partitions=ints(2, 3, high=3), num_partitions=4)
case(
    "DynamicStitch",
    indices=[np.int32([[2, 0]]), np.array(1, np.int32)],
    data=[floats(1, 2, 3), floats(3)],
)
case("ParallelDynamicStitch", indices=[np.int32([1]), np.int32([0])], data=[floats(1), floats(1)])
_IDS = np.int32([0, 0, 2, 2])
_KINDS = ("Sum", "Max", "Min", "Prod")
for _kind in (*_KINDS, "Mean"):
    case(f"Segment{_kind}", data=floats(4, 2), segment_ids=_IDS)
for _kind in _KINDS:
    case(
        f"UnsortedSegment{_kind}",
        data=floats(4, 2),
        segment_ids=_IDS,
        num_segments=4,
    )
for _kind in ("Sum", "Mean", "SqrtN"):
    _chosen = {"indices": np.int32([1, 4, 1, 0]), "segment_ids": _IDS}
    case(f"SparseSegment{_kind}", data=floats(5, 2), **_chosen)
    case(f"SparseSegment{_kind}WithNumSegments", data=floats(5, 2), num_segments=4, **_chosen)
    case(f"SparseSegment{_kind}Grad", grad=floats(3, 2), output_dim0=5, **_chosen)
    case(f"SparseSegment{_kind}GradV2", grad=floats(3, 2), dense_output_dim0=5, **_chosen)
for _weights in (np.float32([]), floats(2, 4)):
    case("Bincount", arr=ints(2, 4, high=5), size=4, weights=_weights)
    case("DenseBincount", input=ints(2, 4, high=5), size=4, weights=_weights)
case("DenseBincount", input=ints(9, high=3), size=4, weights=np.int64([]), binary_output=True)
case("HistogramFixedWidth", values=floats(20), value_range=[-1.0, 1.0], nbins=4)
