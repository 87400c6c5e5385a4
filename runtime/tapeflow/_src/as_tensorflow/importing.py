"""What `import tensorflow` gives: tapeflow's own namespaces, and the private names beside them."""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from tapeflow._src.as_tensorflow import names
from tapeflow._src.as_tensorflow.disguises import disguise_classes
from tapeflow._src.as_tensorflow.optimizers import KERAS_OPTIMIZERS, keras_optimizers_spec
from tapeflow._src.autograph.effects.reach import leave_alone
from tapeflow._src.left_out import reason_for

_KERAS = "keras._tf_keras.keras"  # What TensorFlow's own `tf.keras` is.
_KERAS_ALIASES = ("tensorflow.keras", "tapeflow.keras")


class _Namespace(ModuleType):
    """One of TensorFlow's modules that has names which tapeflow's of the same name lacks."""

    def __init__(self, name: str, public: ModuleType | None) -> None:
        super().__init__(name, public.__doc__ if public else None)
        self.__spec__ = ModuleSpec(name, _FINDER, is_package=True)
        self.__path__, self.__package__, self.__public = [], name, public

    def __getattr__(self, name: str) -> Any:
        path, public = f"{self.__name__}.{name}", self.__public
        if path == "tensorflow.keras":
            value: Any = keras_module()
        elif path in names.GIVEN:
            module, _, own_name = names.GIVEN[path].partition(":")
            value = getattr(importlib.import_module(module), own_name or name)
        elif path in names.NAMESPACES:
            value = _Namespace(path, getattr(public, name, None))
        elif reason := names.REFUSED.get(self.__name__):
            raise AttributeError(f"{path} is not supported by tapeflow: {reason}", name=None)
        elif public is not None:
            value = getattr(public, name)
        else:
            reason = reason_for(path) or "tapeflow has few of TensorFlow's private or older names"
            raise AttributeError(f"{path} is missing: {reason}", name=None)
        return vars(self).setdefault(name, value)

    def __dir__(self) -> list[str]:
        parts = (path.rpartition(".") for path in (*names.GIVEN, *names.NAMESPACES))
        own = {name for home, _, name in parts if home == self.__name__}
        return sorted({*own, *(dir(self.__public) if self.__public else ())})


class _Finder:
    """Imports a name as the module that reading it as an attribute gives, so each exists once."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == KERAS_OPTIMIZERS:
            return keras_optimizers_spec(path)
        if name.partition(".")[0] != "tensorflow" and not name.startswith("tapeflow.keras."):
            return None
        return ModuleSpec(name, _FINDER, loader_state=_module_named(name), is_package=True)

    def create_module(self, spec: ModuleSpec) -> None:
        """A blank one, which is thrown away. Python would change the `__spec__` of the real one."""

    def exec_module(self, blank: Any) -> None:
        sys.modules[blank.__name__] = blank.__spec__.loader_state


_FINDER: Any = _Finder()


@functools.cache
def _root() -> ModuleType:
    return _Namespace("tensorflow", importlib.import_module("tapeflow"))


def _module_named(name: str) -> ModuleType:
    home, _, last = name.rpartition(".")
    if not home:
        return _root()
    for alias in _KERAS_ALIASES:
        if name.startswith(f"{alias}."):
            return importlib.import_module(_KERAS + name.removeprefix(alias))
    try:
        found = getattr(sys.modules[home], last)
    except AttributeError as reason:
        raise ModuleNotFoundError(f"No module named {name!r}: {reason}", name=name) from None
    if not isinstance(found, ModuleType):
        raise ModuleNotFoundError(f"No module named {name!r}; import it from {home}", name=name)
    return found


def stand_in() -> None:
    imported = sys.modules.get("tensorflow")
    if imported not in (None, _root(), sys.modules["tapeflow"]):
        raise ImportError(
            "tapeflow cannot stand in for TensorFlow, as the real one is imported already, perhaps "
            "by Keras; put `import tapeflow.as_tensorflow` before the other imports"
        )
    sys.modules["tensorflow"] = _root()
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    leave_alone("keras")
    disguise_classes()


def keras_module() -> ModuleType:
    if importlib.util.find_spec("keras") is None:
        reason = 'tf.keras needs Keras; run pip install "tapeflow[keras]"'
        raise ModuleNotFoundError(reason, name="keras")
    stand_in()
    return importlib.import_module(_KERAS)
