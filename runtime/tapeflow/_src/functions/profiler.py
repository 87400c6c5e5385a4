"""`tf.profiler`, which records nothing and says so, so that a program that calls it runs on."""

from contextlib import nullcontext

from tapeflow._src.base.logs import get_logger
from tapeflow._src.export import export, namespace

namespace("profiler", doc="TensorBoard's profiler, for which tapeflow records nothing.", lazy=True)
namespace("profiler.experimental", doc="Names that TensorFlow keeps under `experimental`.")


@export("profiler.experimental.start")
def start(logdir: str, options: object = None) -> None:
    """Logs a warning that no profile will be written."""
    get_logger().warning(
        "tapeflow writes no profile to %s; time a graph with its concrete function's `profile`",
        logdir,
    )


@export("profiler.experimental.stop")
def stop(save: bool = True) -> None:
    """Does nothing, as nothing was recorded."""


@export("profiler.experimental.Profile")
def profiling(logdir: str, options: object = None) -> nullcontext[None]:
    """`start`, as a `with` block."""
    start(logdir)
    return nullcontext()


@export("profiler.experimental.Trace")
def marking(name: str, **kwargs: object) -> nullcontext[None]:
    """A `with` block that changes nothing."""
    return nullcontext()
