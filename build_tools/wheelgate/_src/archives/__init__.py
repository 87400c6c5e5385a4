"""Each archive is read once, in a stream, into a model. Rules see the model, never a zip file."""

from collections.abc import Iterable
from pathlib import Path

from wheelgate._src.archives.archive import Archive, Distribution, Member, Sdist, Wheel
from wheelgate._src.archives.binary import Binary, Image
from wheelgate._src.archives.content import Scanner
from wheelgate._src.archives.names import FileName, parse_file_name
from wheelgate._src.archives.sdist_reader import read_sdist
from wheelgate._src.archives.wheel_reader import read_wheel
from wheelgate._src.base.parallel import parallel_map

__all__ = [
    "Archive",
    "Binary",
    "Distribution",
    "FileName",
    "Image",
    "Member",
    "Sdist",
    "Wheel",
    "differing_members",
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


def differing_members(first: Path, second: Path) -> list[str]:
    """The members of two wheels or sdists whose content or mode differs, or that one lacks."""
    ours, theirs = (
        {(member.name, member.digest, member.mode) for member in archive.members}
        for archive in read_archives([first, second])
    )
    return sorted({name for name, _, _ in ours ^ theirs})
