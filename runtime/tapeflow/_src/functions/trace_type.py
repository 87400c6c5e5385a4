"""The base class by which programs spare TensorFlow a trace."""

from tapeflow._src.export import export, namespace

namespace("types.experimental", doc="Names that TensorFlow keeps under `experimental`.")


@export("types.experimental.TraceType")
class TraceType:
    """What `__tf_tracing_type__` gives. tapeflow never asks: each object gets its own trace."""
