"""Keras tells TensorFlow's values by the names of their classes and of those classes' modules.

Ours get names that pass those tests, and that still start with "tapeflow".
"""

import functools
import importlib
from typing import Any

from tapeflow._src.values import nest
from tapeflow._src.values.composite import spec_of

_HOME = "tapeflow.as_tensorflow.python"


def _add_base(kind: type, name: str, module: str) -> None:
    kind.__bases__ += (type(name, (), {"__module__": f"{_HOME}.{module}", "__slots__": ()}),)


def _reduce(value: Any) -> tuple[Any, ...]:
    """A pickle cannot name the class, and must load without the stand-in."""
    parts = nest.flatten(value, expand_composites=True)
    return nest.pack_sequence_as, (spec_of(value), parts, True)


@functools.cache
def disguise_classes() -> None:
    tf: Any = importlib.import_module("tapeflow")  # A class gets its public name as it is loaded.
    importlib.import_module("tapeflow.nest")
    _add_base(tf.Tensor, "Tensor", "types")
    _add_base(tf.Variable, "Tensor", "types")
    _add_base(tf.data.Dataset, "DatasetV2", "data")
    _add_base(tf.distribute.DistributedDataset, "DistributedDataset", "distribute")
    for kind, module in ((tf.RaggedTensor, "ragged_tensor"), (tf.SparseTensor, "sparse_tensor")):
        kind.__module__, kind.__reduce__ = f"{_HOME}.{module}", _reduce
