"""Every builder, by the name that --builder takes."""

from wheelgate._src.builders import cibw, host, pure, zig
from wheelgate._src.builders.builder import Builder

PURE = "pure"
# `auto` prefers the earlier. A real release takes the first, unless another is named.
BUILDERS: dict[str, Builder] = {"cibuildwheel": cibw, "zig": zig, "host": host, PURE: pure}
