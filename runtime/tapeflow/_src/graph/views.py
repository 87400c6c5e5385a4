"""What users see of a value, be it in a function's graph or in a pass."""

from __future__ import annotations

from tapeflow._src.base.aliases import named_in_types
from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Value


@export("types.GraphValue")
@named_in_types
class GraphValue:
    """A GraphTensor, or a value that a pass is shown, for annotations and isinstance."""

    _value: Value

    @property
    def dtype(self) -> DType:
        """The type of the elements."""
        return self._value.dtype

    @property
    def shape(self) -> TensorShape:
        """What is known of the shape."""
        return TensorShape(self._value.shape)
