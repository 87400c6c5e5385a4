"""Each archive is read once, in a stream, into a model. Rules see the model, never a zip file."""

from collections.abc import Iterable
from pathlib import Path

from wheelgate._model.archive import Archive, Distribution, Member, Sdist, Wheel
from wheelgate._model.binary import Binary, Image
from wheelgate._model.content import Scanner
from wheelgate._model.names import FileName, parse_file_name
from wheelgate._model.sdist_reader import read_sdist
from wheelgate._model.wheel_reader import read_wheel
from wheelgate._parallel import parallel_map

__all__ = [
    "Archive",
    "Binary",
    "Distribution",
    "FileName",
    "Image",
    "Member",
    "Sdist",
    "Wheel",
    "parse_file_name",
    "read_archives",
]


def read_archives(paths: Iterable[Path]) -> list[Archive]:
    """For each, a Wheel or an Sdist; or, if it is too broken, a bare Archive with its faults."""
    scanner = Scanner()

    def read(path: Path) -> Archive:
        reader = read_sdist if path.name.endswith(".tar.gz") else read_wheel
        return reader(path, scanner)

    return parallel_map(read, paths)
