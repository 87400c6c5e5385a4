"""Registers users' passes."""

import atexit
import importlib.metadata
import os
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from tapeflow._src.base.errors import AlreadyExistsError, NotFoundError, error
from tapeflow._src.base.forking import ForkSafeLock
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Graph
from tapeflow._src.passes import options
from tapeflow._src.plugins.editor import Draft, GraphEditor

if TYPE_CHECKING:
    from tapeflow._src.plugins.library import LibraryPass

_ENTRY_POINTS = "tapeflow.optimizers"

_libraries: dict[str, "LibraryPass"] = {}  # The passes that are plugins.

_Pass = TypeVar("_Pass", bound=Callable[[GraphEditor], object])

_passes: dict[str, Callable[[GraphEditor], object]] = {}
_lock = ForkSafeLock()
_is_in_pass = ContextVar("is_in_pass", default=False)


@export("config.optimizer.register_pass")
def register_pass(function: _Pass, name: str | None = None) -> _Pass:
    """Run `function(graph)` on each graph that is optimized from now on. Works as a decorator.

    It is given a GraphEditor. The name is by default the function's, and a Python pass that has it
    already is replaced, so that a notebook's cell may run again.
    """
    if not callable(function):
        raise error(TypeError, f"a pass is a function of a GraphEditor, not {function!r}")
    name = name or getattr(function, "__name__", type(function).__name__)
    with _lock:
        if name in _libraries:
            raise _taken(name)
        _passes[name] = function
        _publish()
    return function


@export("config.optimizer.load_plugin")
def load_plugin(source: str | os.PathLike[str]) -> str:
    """Register a plugin, unless it is registered already, and give the name of its pass.

    `source` is the name of an entry point in the group `tapeflow.optimizers`, or else the path of
    a shared library. An entry point refers to such a path, or to a Python pass.
    """
    if isinstance(source, str):
        installed = importlib.metadata.entry_points(group=_ENTRY_POINTS)
        if source in installed.names:
            target = installed[source].load()
            if callable(target):
                register_pass(target, source)
                return source
            if not isinstance(target, str | os.PathLike):
                message = (
                    f"the entry point {source!r} must refer to a path or a pass, not {target!r}"
                )
                raise error(TypeError, message)
            source = target
        elif not Path(source).exists():
            names = ", ".join(sorted(installed.names)) or "none"
            message = f"{source!r} is neither a file nor an installed plugin (installed: {names})"
            raise error(NotFoundError, message)
    from tapeflow._src.plugins.library import LibraryPass  # Some Pythons are built without ctypes.

    plugin = LibraryPass(Path(source))
    with _lock:
        known = _passes.get(plugin.name)
        if known is None:
            plugin.open()
            atexit.register(plugin.close)
            _passes[plugin.name] = _libraries[plugin.name] = plugin
            _publish()
        elif not isinstance(known, LibraryPass) or known.path != plugin.path:
            raise _taken(plugin.name)
    return plugin.name


@export("config.optimizer.unregister_pass")
def unregister_pass(name: str) -> None:
    """Stop running a Python pass or a plugin."""
    with _lock:
        if name not in _passes:
            names = ", ".join(_passes) or "none"
            raise error(NotFoundError, f"no pass is named {name!r} (registered: {names})")
        del _passes[name]
        removed = _libraries.pop(name, None)
        _publish()
    if removed is not None:
        removed.close()
        atexit.unregister(removed.close)


@export("config.optimizer.registered_passes")
def registered_passes() -> list[str]:
    """The names of the Python passes and plugins, in the order in which they run."""
    return list(_passes)


def _taken(name: str) -> Exception:
    return error(AlreadyExistsError, f"another pass is named {name!r}; unregister that one first")


def _publish() -> None:
    options.set_user_passes([_on_graphs(name, each) for name, each in _passes.items()])


def _on_graphs(name: str, function: Callable[[GraphEditor], object]) -> options.UserPass:
    def run(graph: Graph) -> bool:
        # A traced function that a pass calls is optimized without passes, or there were no end.
        if _is_in_pass.get():
            return False
        draft, token = Draft(graph, name), _is_in_pass.set(True)
        try:
            function(draft.editor)
        except Exception as failure:
            failure.add_note(
                f"To go on without it, call tf.config.optimizer.unregister_pass({name!r})."
            )
            raise
        finally:
            _is_in_pass.reset(token)
        return draft.apply()

    return run
