"""A DLL with no code, whose one export is another library's function. It needs no compiler."""

import struct

_PAGE = 0x1000  # the size of the headers, and of the one section, which follows them
_DIRECTORY_SIZE = 40


def forwarding_dll(name: str, export: str, to: str) -> bytes:
    """For x86-64. `to` is LIBRARY.FUNCTION."""
    addresses, names, ordinals, texts = (_PAGE + _DIRECTORY_SIZE + 4 * each for each in range(4))
    export_text = texts + len(name) + 1
    to_text = export_text + len(export) + 1
    section = struct.pack("<12x7I", texts, 1, 1, 1, addresses, names, ordinals)
    section += struct.pack("<3I", to_text, export_text, 0) + f"{name}\0{export}\0{to}\0".encode()

    dos = struct.pack("<2s58xI", b"MZ", 64)
    # The machine, one section, the size of the next header, and "an executable DLL".
    coff = struct.pack("<4s2H12x2H", b"PE", 0x8664, 1, 240, 0x2022)
    # PE32+, the image's base, the alignments, and the versions of Windows that it needs.
    optional = struct.pack("<H22xQ2IH6xH6x", 0x20B, 0x7FF0_0000_0000, _PAGE, _PAGE, 6, 6)
    # The sizes of the image and the headers, the subsystem, and "may be loaded anywhere".
    optional += struct.pack("<2I4x2H36x", 2 * _PAGE, _PAGE, 3, 0x160)
    directories = struct.pack("<3I120x", 16, _PAGE, len(section))
    table = struct.pack("<8s4I12xI", b".edata", len(section), _PAGE, _PAGE, _PAGE, 0x4000_0040)
    headers = dos + coff + optional + directories + table
    return headers.ljust(_PAGE, b"\0") + section.ljust(_PAGE, b"\0")
