"""Between text and bytes."""

from tapeflow._src.export import export, namespace

namespace("compat", doc="Between text and bytes.", lazy=True)


@export("compat.as_text", "compat.as_str")
def as_text(bytes_or_text: bytes | str, encoding: str = "utf-8") -> str:
    """Text as it is, and bytes decoded."""
    if isinstance(bytes_or_text, str):
        return bytes_or_text
    return as_bytes(bytes_or_text).decode(encoding)


@export("compat.as_bytes")
def as_bytes(bytes_or_text: bytes | bytearray | str, encoding: str = "utf-8") -> bytes:
    """Bytes as they are, and text encoded."""
    if isinstance(bytes_or_text, str):
        return bytes_or_text.encode(encoding)
    if not isinstance(bytes_or_text, (bytes, bytearray)):
        raise TypeError(f"expected bytes or text, not a {type(bytes_or_text).__name__}")
    return bytes(bytes_or_text)
