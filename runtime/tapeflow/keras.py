"""`tf.keras`: the real Keras, with tapeflow standing in for TensorFlow."""

import sys as _sys
import typing as _typing

from tapeflow._src.as_tensorflow.importing import keras_module as _keras_module

__all__: list[str] = []

if _typing.TYPE_CHECKING:

    def __getattr__(name: str) -> _typing.Any: ...


_sys.modules[__name__] = _keras_module()
