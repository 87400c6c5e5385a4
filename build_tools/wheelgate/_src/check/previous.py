"""The release before this one, as the rules see it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from packaging.version import Version

from wheelgate._src.api.releases import (
    Baseline,
    ReleasedFile,
    last_release,
    likeness,
    released_files,
)
from wheelgate._src.archives import FileName, Wheel, read_archives
from wheelgate._src.base.errors import InputError


@dataclass(frozen=True)
class Previous:
    """Names and sizes tell most, so only one wheel is read: the one most like a current one."""

    version: Version
    files: list[ReleasedFile]
    is_implied: bool
    sample: Wheel | None = None
    successor: FileName | None = None  # the current wheel that is most like the sample
    gap: str = ""  # why there is no sample


@contextmanager
def find_previous(
    current: Sequence[FileName], baseline: Baseline | None
) -> Iterator[Previous | None]:
    """Yields None if none is asked for, or if "latest" is and the index has none."""
    if baseline is None:
        yield None
        return
    with released_files(current[0].project, baseline) as files:
        last = last_release(files, current[0].version, only_earlier=baseline.is_implied)
        yield _with_sample(current, last, baseline.is_implied) if last else None


def _with_sample(
    current: Sequence[FileName], files: list[ReleasedFile], is_implied: bool
) -> Previous:
    version = files[0].name.version
    pairs = [(old, new) for old in files if old.name.tags for new in current if new.tags]
    if not pairs:
        return Previous(version, files, is_implied, gap="one of the two releases has no wheel")
    nearest, successor = max(pairs, key=lambda pair: likeness(pair[0].name, pair[1]))
    try:
        [sample] = read_archives([nearest.fetch()])
        if not isinstance(sample, Wheel):
            raise InputError(
                f"The previous {sample.file} is of no use: {sample.faults[-1].message}."
            )
    except InputError as error:
        if not is_implied:
            raise
        return Previous(version, files, is_implied, gap=str(error))
    return Previous(version, files, is_implied, sample, successor)
