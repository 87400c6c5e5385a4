"""Hold a wheel's members against its RECORD."""

import base64
import csv
import hashlib
import io
from collections import defaultdict
from collections.abc import Iterable, Iterator

from wheelgate._src.archives.content import Content

_STRONG_HASHES = {"sha256", "sha384", "sha512", "sha3_256", "sha3_384", "sha3_512"}
_STRONG_HASHES |= {"blake2b", "blake2s"}


class Record:
    """Raises ValueError for a RECORD that cannot be parsed."""

    def __init__(self, name: str, text: bytes) -> None:
        self.name = name
        self.is_hexadecimal = False  # as far as members have been held against it
        self._rows: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        try:
            rows = list(csv.reader(io.StringIO(text.decode(), newline="")))
        except csv.Error as error:
            raise ValueError(error) from error
        for number, row in enumerate(rows, 1):
            if len(row) != 3:
                raise ValueError(f"row {number} has {len(row)} fields, not a path, hash and size")
            self._rows[row[0].replace("\\", "/")].append((row[1], row[2]))

    def faults(self, name: str, content: Content, sha256: bytes) -> Iterator[str]:
        """How this member departs from its row."""
        if name not in self._rows:
            if name not in (f"{self.name}.jws", f"{self.name}.p7s"):
                yield "RECORD does not list it"
            return
        for hashed, size in self._rows[name] if name != self.name else ():
            algorithm, _, expected = hashed.partition("=")
            if algorithm not in _STRONG_HASHES:
                yield f"RECORD has {algorithm or 'no hash'} for it, not sha256 or stronger"
                continue
            digest = sha256 if algorithm == "sha256" else hashlib.new(algorithm, content).digest()
            if expected.lower() == digest.hex():
                self.is_hexadecimal = True
            elif base64.urlsafe_b64encode(digest).decode().rstrip("=") != expected.rstrip("="):
                yield "its hash is not the one in RECORD"
            elif size and size != str(len(content)):
                yield f"RECORD gives its size as {size}, not {len(content)}"

    def absent_from(self, names: Iterable[str]) -> list[str]:
        """The files that RECORD lists beyond these."""
        return sorted(name for name in self._rows.keys() - names if not name.endswith("/"))
