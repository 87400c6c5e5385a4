"""WebAssembly modules, of which only the init functions are read."""

import re
from collections.abc import Iterator
from typing import IO

from wheelgate._src.archives.binary import Image, ParsedImage
from wheelgate._src.archives.content import Content

_EXPORTED_INIT = re.compile(rb"(Py(?:Init|ModExport)\w+)\0")  # 0 is the kind: a function


def read_images(stream: IO[bytes], content: Content) -> Iterator[ParsedImage]:
    exports = frozenset(name.decode() for name in _EXPORTED_INIT.findall(content))
    yield Image(architecture="wasm32", is_library=True, python_exports=exports), []
