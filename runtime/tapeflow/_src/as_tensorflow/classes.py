"""TensorFlow's private classes, as far as Keras derives from them or tests for them."""

import abc
from collections.abc import Iterator
from typing import Any, Self

from tapeflow._native import Tensor
from tapeflow._src.base.aliases import IntLike, TensorLike
from tapeflow._src.base.executors import executing_eagerly
from tapeflow._src.devices.group import is_mirrored
from tapeflow._src.distribute.values import is_distributed
from tapeflow._src.functions.function import Function
from tapeflow._src.ragged.tensor import RaggedTensor
from tapeflow._src.tracing.symbols import Symbol
from tapeflow._src.values import nest, trackable
from tapeflow._src.values.composite import is_irregular
from tapeflow._src.values.indexed_slices import IndexedSlices
from tapeflow._src.values.module import Module
from tapeflow._src.values.plain_objects import BUILT_IN_CONTAINERS
from tapeflow._src.values.synchronization import VariableAggregation
from tapeflow._src.values.table import Table
from tapeflow._src.values.tensor_spec import TensorSpec
from tapeflow._src.values.trackable import is_variable_wrapper
from tapeflow._src.values.variable import Variable


class TensorBase:
    """The base of Keras's variables."""

    is_tensor_like = True

    def __setattr__(self, name: str, value: Any) -> None:
        """Keras lets replicas write their own statistics, which TensorFlow leaves to drift apart.

        tapeflow would refuse that, so such a variable takes their mean.
        """
        is_state = isinstance(value, Variable) and not value.trainable and is_mirrored(value)
        if is_state and value.aggregation is VariableAggregation.NONE and value.dtype.is_floating:
            value._aggregation = VariableAggregation.MEAN
        super().__setattr__(name, value)


class Trackable(trackable.Trackable, abc.ABC):
    """Whatever can be saved is an instance."""


class AutoTrackable(trackable.Trackable):
    """Its attributes are searched when it is saved, so nothing is noted as they are set."""

    def _track_trackable(self, trackable: object, name: str, overwrite: bool = False) -> object:
        return trackable

    def _trackable_children(self, save_type: str = "checkpoint", **options: Any) -> dict[str, Any]:
        """Building a Sequential puts an input first, which would move each layer's place."""
        children = super()._trackable_children(save_type, **options)
        if "_functional" in children:
            layers = children["_layers"]
            children["_layers"] = [each for each in layers if type(each).__name__ != "InputLayer"]
        return children

    def _serving_function(self) -> Any:
        """Keras's has the size of the first batch that the model saw, which TensorFlow ignores."""
        own = getattr(self, "_default_save_signature", None)
        if own is None or len(own.input_signature) != 1:
            return None
        specs = nest.map_structure(_with_any_batch, own.input_signature)
        try:
            return Function(own.python_function, specs).get_concrete_function()
        except (TypeError, ValueError):  # The model needs that size.
            return own


def _with_any_batch(spec: TensorSpec) -> TensorSpec:
    return TensorSpec([None, *spec.shape[1:]], spec.dtype) if spec.shape.rank else spec


for _kind in (AutoTrackable, Module, Table, Variable):
    Trackable.register(_kind)


class TrackableView:
    def __init__(self, root: object) -> None:
        self.root = root

    @classmethod
    def children(cls, obj: Any, save_type: str = "checkpoint", **options: Any) -> dict[Any, Any]:
        if isinstance(obj, trackable.Trackable) and not is_variable_wrapper(obj):
            return obj._trackable_children(save_type, **options)
        if isinstance(obj, BUILT_IN_CONTAINERS):
            return dict(obj.items() if isinstance(obj, dict) else enumerate(obj))
        return {}

    def descendants(self) -> Iterator[object]:
        found, seen = [self.root], {id(self.root)}
        for each in found:
            new = {id(x): x for x in self.children(each).values() if id(x) not in seen}
            seen.update(new)
            found += new.values()
            yield each


class ListWrapper(list[Any]):
    """tapeflow wraps no list, so only those who import this make one."""


class _DictWrapper(dict[Any, Any]):
    """Nor any dict."""


class _Eager(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, Tensor) and type(value._handle) is not Symbol


class EagerTensor(metaclass=_Eager):
    pass


class _Composite(type):
    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, IndexedSlices) or is_irregular(value) or is_distributed(value)


class CompositeTensor(metaclass=_Composite):
    pass


class TPUStrategy:
    def __init__(self, *args: object, **kwargs: object) -> None:
        raise NotImplementedError("tapeflow runs on CPUs; use tf.distribute.MirroredStrategy")


class Context:
    """What `context.context()` gives."""

    executing_eagerly = staticmethod(executing_eagerly)

    def clear_kernel_cache(self) -> None:
        """There is none: an op's kernel is a line of a table."""


class RowPartition:
    def __init__(self, splits: Tensor) -> None:
        self._splits = splits

    @classmethod
    def from_value_rowids(cls, value_rowids: TensorLike, nrows: IntLike | None = None) -> Self:
        return cls(RaggedTensor.from_value_rowids(value_rowids, value_rowids, nrows).row_splits)

    def row_splits(self) -> Tensor:
        return self._splits
