"""Settings of the whole process."""

from tapeflow._native import max_threads, set_thread_count, version
from tapeflow._src.base.arguments import as_int
from tapeflow._src.base.errors import error
from tapeflow._src.export import export

__version__: str = export("__version__", "version.VERSION")(version)

_requested_threads = _requested_ops = 0


@export("config.threading.set_intra_op_parallelism_threads")
def set_intra_op_parallelism_threads(num_threads: int) -> None:
    """Set how many threads one op may use, at any time. 0 means one for each available CPU."""
    global _requested_threads
    count = as_int(num_threads)
    if not 0 <= count <= max_threads:
        raise error(
            ValueError,
            f"the number of threads must be from 0 to {max_threads}, not {count}",
        )
    set_thread_count(count)
    _requested_threads = count


@export("config.threading.get_intra_op_parallelism_threads")
def get_intra_op_parallelism_threads() -> int:
    """The number of threads that was set, or 0."""
    return _requested_threads


@export("config.threading.set_inter_op_parallelism_threads")
def set_inter_op_parallelism_threads(num_threads: int) -> None:
    """Only noted: a graph runs one op at a time, and each op may use all the threads."""
    global _requested_ops
    _requested_ops = as_int(num_threads)


@export("config.threading.get_inter_op_parallelism_threads")
def get_inter_op_parallelism_threads() -> int:
    """The number that was set, or 0."""
    return _requested_ops
