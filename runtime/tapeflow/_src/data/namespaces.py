"""The namespaces of tf.data, and its constants."""

from tapeflow._src.data.stages import base
from tapeflow._src.export import export, namespace

namespace("data", doc="Input pipelines, which make their elements as they are read.", lazy=True)
namespace("data.experimental", doc="Names that TensorFlow keeps under `experimental`.", lazy=True)

AUTOTUNE: int = export("data.AUTOTUNE", "data.experimental.AUTOTUNE")(base.AUTOTUNE)
INFINITE_CARDINALITY: int = export(
    "data.INFINITE_CARDINALITY", "data.experimental.INFINITE_CARDINALITY"
)(base.INFINITE)
UNKNOWN_CARDINALITY: int = export(
    "data.UNKNOWN_CARDINALITY", "data.experimental.UNKNOWN_CARDINALITY"
)(base.UNKNOWN)
