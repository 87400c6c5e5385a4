"""Phrases that findings share."""

from collections.abc import Iterable


def listing(names: Iterable[object], most: int = 5) -> str:
    """The first few in order, and the number of the rest."""
    texts = sorted(set(map(str, names)))
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def dotted(version: Iterable[int]) -> str:
    return ".".join(map(str, version))
