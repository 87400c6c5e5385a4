"""What a model may ask of the loader beyond the size of its files."""

import math
from collections.abc import Sequence

from tapeflow._src.base.dtypes import DType
from tapeflow._src.io.fields import require

MAX_FILE_BYTES = 2 << 30  # That of protocol buffers.
MAX_NESTING = 32  # Of functions, conditions and loops, and of the structures of arguments.
MAX_NODES = 1_000_000  # In one function, with all that it calls written out.
MAX_OUTPUTS = 65_536  # Of one node.
MAX_UNSTORED_BYTES = 1 << 30  # Of a constant or a variable that is one value repeated.


def check_unstored(shape: Sequence[int], dtype: DType) -> None:
    fits = math.prod(shape) * dtype.size <= MAX_UNSTORED_BYTES
    require(fits, "a tensor whose values are not stored is larger than the limit of 1 GiB")
