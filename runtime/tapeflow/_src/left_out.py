"""Why each of TensorFlow's names that tapeflow lacks is left out."""

from fnmatch import fnmatchcase

# Each reason has patterns for the paths after "tf.". The first that matches counts.
_REASONS = {
    "it serves TensorFlow 1's graphs and sessions; use tf.function": """
        compat.v1 compat.v1.* Graph Operation AggregationMethod CriticalSection graph_util queue
        import_graph_def io.write_graph io.match_filenames_once train.Coordinator guarantee_const
        test.assert_equal_graph_def version.GRAPH_DEF_* nondifferentiable_batch_function hessians
    """,
    "TensorFlow deprecates it for Keras's layers": "feature_column nn.RNNCell*",
    "tapeflow runs on CPUs, with no XLA, TPU or GPU runtime": """
        tpu xla mlir check_pinned *TPUStrategy *_mlir_bridge *memory_* experimental.tensorrt
        *dtensor distribute.RunOptions distribute.Input* *CollectiveHints *_to_device
    """,
    "one program drives all the workers; use tf.distribute.MirroredStrategy": """
        distribute.* train.Cluster* train.JobDef train.ServerDef test.create_local_cluster
        config.experimental_connect_to_host *ClusterDeviceFilters data.experimental.service
    """,
    "it has no quantized, 8-bit float or opaque dtypes; export to ONNX for small runtimes": """
        lite *qint* *quint* dtypes.* resource variant experimental.float* experimental.*int[24]
    """,
    "it loads no kernels of TensorFlow's; use tf.numpy_function and tf.custom_gradient": """
        load_library load_op_library RegisterGradient no_gradient sysconfig.* version.*
        experimental.register_filesystem_plugin
    """,
    "a dataclass of tensors passes through tf.function, tf.cond and tf.while_loop as it is": """
        experimental.*Extension* experimental.extension_type experimental.*dispatch*
        experimental.StructuredTensor IndexedSlicesSpec NoneTensorSpec TensorArraySpec types.*
    """,
    "dtypes are never promoted; use NumPy itself, which takes tensors": "experimental.numpy*",
    "it has no protocol buffers but tf.train.Example and tf.io.serialize_tensor": """
        make_ndarray make_tensor_proto io.*_proto io.decode_json_example
    """,
    "only the common ops on ragged and sparse tensors are there; make the tensor dense": """
        ragged* sparse.* sets.* io.*[Ss]parse* io.*sequence_example experimental.DynamicRaggedShape
        experimental.RowPartition
    """,
    "use the functions of tf.linalg on dense matrices": "linalg.*",
    "it belongs to the layout of TensorFlow's files, which tapeflow reads but never writes": """
        saved_model.* train.*
    """,
    "use the method of tf.data.Dataset that does this, or a generator": "data.*",
    "catch the error's class, or read its `error_code`": "errors.*",
    "a tape or tf.raw_ops gives these gradients": "*_backprop_*",
    "call tf.debugging.check_numerics on the tensors in doubt": "debugging.*_check_numerics",
    "use the exact tf.math.top_k": "*approx_*_k",
    "it works TensorFlow's own machinery, which tapeflow does not have": """
        autograph.* compat.* debugging.* experimental.* profiler.* test.* lookup.experimental.*
    """,
    "few programs use it; compose it of other ops, or call a library through tf.numpy_function": """
        conv *fftnd fingerprint parallel_stack random* image.* io.* math.* nn.*
    """,
}


def reason_for(path: str) -> str:
    """For a path such as "tf.math.zeta". It is empty if no reason covers that."""
    rest = path.partition(".")[2]
    return next(
        (
            reason
            for reason, patterns in _REASONS.items()
            if any(fnmatchcase(rest, pattern) for pattern in patterns.split())
        ),
        "",
    )
