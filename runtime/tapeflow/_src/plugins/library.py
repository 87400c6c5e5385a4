"""A pass that lives in a shared library."""

import ctypes
from pathlib import Path

from tapeflow._src.base.errors import FailedPreconditionError, NotFoundError, UnknownError, error
from tapeflow._src.base.forking import ForkSafeLock
from tapeflow._src.plugins import abi
from tapeflow._src.plugins.editor import GraphEditor
from tapeflow._src.plugins.mirror import Mirror

_REBUILD = "build it against the header in tf.sysconfig.get_include()"


def _read_optimizer(path: Path) -> abi.Optimizer:
    """A copy of the plugin's struct, with NULL for the members that it is too short to have."""
    if not path.is_file():
        raise error(NotFoundError, f"there is no file {path}")
    try:
        library = ctypes.CDLL(str(path))
    except OSError as cause:
        raise error(NotFoundError, f"{path} cannot be loaded as a library: {cause}") from None
    if not hasattr(library, abi.SYMBOL):
        raise error(
            NotFoundError, f"{path} does not export {abi.SYMBOL}(); define it and {_REBUILD}"
        )
    describe = library[abi.SYMBOL]
    describe.restype = ctypes.c_void_p
    address, optimizer = describe(), abi.Optimizer()
    if not address:
        raise error(FailedPreconditionError, f"{abi.SYMBOL}() of {path} gave NULL")
    size = min(ctypes.c_size_t.from_address(address).value, ctypes.sizeof(optimizer))
    ctypes.memmove(
        ctypes.addressof(optimizer), address, size - size % ctypes.sizeof(ctypes.c_void_p)
    )
    if size < abi.Optimizer.name.offset:
        problem = f"a struct_size of {size}; set it to sizeof(TapeflowOptimizer)"
    elif optimizer.abi_version != abi.VERSION:
        problem = f"ABI version {optimizer.abi_version}, but tapeflow has {abi.VERSION}; {_REBUILD}"
    elif not optimizer.name or not optimizer.optimize:
        problem = f"no {'optimize function' if optimizer.name else 'name'}, which is required"
    else:
        return optimizer
    raise error(FailedPreconditionError, f"the plugin {path} has {problem}")


class LibraryPass:
    """The library itself stays loaded, as nothing can tell when it is safe to unload one."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self._optimizer = _read_optimizer(self.path)
        self.name: str = self._optimizer.name.decode(errors="replace")
        self._lock = ForkSafeLock()
        self._state: ctypes.c_void_p | None = None  # While it is not open.

    def open(self) -> None:
        state = ctypes.c_void_p()
        if self._optimizer.create:
            self._check(self._optimizer.create(ctypes.byref(state)), "to start")
        self._state = state

    def close(self) -> None:
        with self._lock:
            if self._state is not None and self._optimizer.destroy:
                self._optimizer.destroy(self._state)
            self._state = None

    def __call__(self, graph: GraphEditor) -> None:
        mirror = Mirror(graph)
        with self._lock:
            if self._state is None:
                return  # Another thread has just unregistered it.
            message = self._optimizer.optimize(self._state, ctypes.byref(mirror.graph))
        if mirror.failure:
            raise mirror.failure
        self._check(message, f"on {graph.name!r}")

    def _check(self, message: bytes | None, when: str) -> None:
        if message is not None:
            text = message.decode(errors="replace")
            raise UnknownError(None, None, f"the plugin {self.name!r} failed {when}: {text}")
