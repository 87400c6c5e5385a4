"""The names that only the stand-in has: private or old ones, which libraries import."""

VERSION = "2.22.1"  # The TensorFlow that tapeflow follows.
GIT_VERSION = "unknown"

# Each loads on first use from a module of `tapeflow._src`, under its own name unless one follows.
_GIVEN = {
    "__version__": "as_tensorflow.names:VERSION",
    "version.VERSION": "as_tensorflow.names",
    "version.GIT_VERSION": "as_tensorflow.names",
    "__internal__.CompositeTensor": "as_tensorflow.classes",
    "__internal__.EagerTensor": "as_tensorflow.classes",
    "__internal__.FuncGraph": "tracing.scratch:ScratchGraph",
    "__internal__.distribute.interim.maybe_merge_call": "as_tensorflow.functions",
    "__internal__.distribute.strategy_supports_no_merge_call": "as_tensorflow.functions:always",
    "__internal__.eager_context.eager_mode": "base.executors:init_scope",
    "__internal__.smart_cond.smart_cond": "as_tensorflow.functions",
    "__internal__.tf2.enabled": "as_tensorflow.functions:always",
    "__internal__.tracking.AutoTrackable": "as_tensorflow.classes",
    "__internal__.tracking.Trackable": "as_tensorflow.classes",
    "__internal__.tracking.no_automatic_dependency_tracking": "as_tensorflow.functions",
    "__internal__.types.Tensor": "as_tensorflow.classes:TensorBase",
    "compat.v1.SummaryMetadata": "tensorflow_formats.summary.recording",
    "compat.v1.assign": "as_tensorflow.functions",
    "compat.v1.assign_add": "as_tensorflow.functions",
    "compat.v1.assign_sub": "as_tensorflow.functions",
    "compat.v1.boolean_mask": "ops.slicing",
    "compat.v1.cond": "control.statements",
    "compat.v1.foldl": "control.folds",
    "compat.v1.foldr": "control.folds",
    "compat.v1.gather": "ops.lookup",
    "compat.v1.gather_nd": "ops.lookup",
    "compat.v1.map_fn": "control.folds",
    "compat.v1.pad": "ops.joining",
    "compat.v1.scan": "control.folds",
    "compat.v1.where": "as_tensorflow.functions",
    "compat.v1.while_loop": "control.statements",
    "compat.v1.placeholder": "tracing.scratch",
    "compat.v1.reset_default_graph": "as_tensorflow.functions",
    "compat.v1.sparse_placeholder": "as_tensorflow.functions",
    "compiler.tf2xla.python.xla.dynamic_update_slice": "as_tensorflow.functions",
    "distribute.TPUStrategy": "as_tensorflow.classes",
    "experimental.RowPartition": "as_tensorflow.classes",
    "experimental.numpy.finfo": "as_tensorflow.functions",
    "experimental.numpy.select": "as_tensorflow.functions",
    "python.data.experimental.ops.distribute.compute_batch_size": "as_tensorflow.datasets",
    "python.eager.context._reset_context": "as_tensorflow.functions",
    "python.eager.context.async_wait": "as_tensorflow.functions",
    "python.eager.context.context": "as_tensorflow.classes:Context",
    "python.eager.context.executing_eagerly": "base.executors",
    "python.framework.config.disable_op_determinism": "devices.accelerators",
    "python.framework.config.enable_op_determinism": "devices.accelerators",
    "python.framework.config.is_op_determinism_enabled": "devices.accelerators",
    "python.ops.math_ops.is_nan": "ops.unary",
    "python.trackable.data_structures.ListWrapper": "as_tensorflow.classes",
    "python.trackable.data_structures._DictWrapper": "as_tensorflow.classes",
    "saved_model.experimental.TrackableResource": "values.table:Table",
    "train.TrackableView": "as_tensorflow.classes",
}
# Modules that can be imported, and whose members raise.
_REFUSED = {
    "experimental.dtensor": "use tf.distribute.MirroredStrategy, which shares out the batch",
    "lite": "it writes no LiteRT models; use tf.onnx.export or tf.saved_model.save",
    "python.framework.type_spec_registry": "it reads no specs from Keras 2's JSON",
    "python.ops.linalg.sparse.sparse_csr_matrix_ops": "make one of the sparse operands dense",
}

GIVEN = {f"tensorflow.{path}": f"tapeflow._src.{place}" for path, place in _GIVEN.items()}
REFUSED = {f"tensorflow.{path}": reason for path, reason in _REFUSED.items()}
NAMESPACES = REFUSED.keys() | {
    path.rsplit(".", depth)[0] for path in (*GIVEN, *REFUSED) for depth in range(1, path.count("."))
}
