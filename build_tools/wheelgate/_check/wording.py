"""Phrases that several rules share."""

from collections.abc import Iterable

_SHOWN = 5


def listing(names: Iterable[object]) -> str:
    """The first few in order, and the number of the rest."""
    texts = sorted(set(map(str, names)))
    rest = f" and {len(texts) - _SHOWN} more" if len(texts) > _SHOWN else ""
    return ", ".join(texts[:_SHOWN]) + rest


def dotted(version: Iterable[int]) -> str:
    return ".".join(map(str, version))
