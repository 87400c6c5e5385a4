"""`tf.raw_ops`. It loads with tapeflow, so it imports the table only when asked for an op."""

from collections.abc import Callable
from typing import Any

from tapeflow._src.export import export


class RawOps:
    """TensorFlow's ops by their own names, such as `tf.raw_ops.AddV2(x=1, y=2)`."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        from tapeflow._src.tensorflow_formats.raw_calls import raw_op

        return raw_op(name)

    def __dir__(self) -> list[str]:
        from tapeflow._src.tensorflow_formats.table import names

        return names()


raw_ops: RawOps = export("raw_ops")(RawOps())
