"""Tells a run that goes on from a directory's checkpoints from one that would write over them."""

import logging
import os
import weakref
from collections import defaultdict

from tapeflow._src.io.failures import without_secrets
from tapeflow._src.io.schemes import split, split_scheme
from tapeflow._src.saving.objects import Item

_ANYWHERE = ""
# The live variables that were restored from a directory, or saved under a prefix less its number.
_variables: defaultdict[str, weakref.WeakValueDictionary[int, object]] = defaultdict(
    weakref.WeakValueDictionary
)


def note_restore(prefix: str, items: list[Item]) -> None:
    _note(_place(split(prefix)[0]), items)
    _note(_ANYWHERE, items)


def note_save(stem: str, items: list[Item]) -> None:
    _note(_place(f"{stem}-"), items)


def goes_on(stem: str, items: list[Item]) -> bool:
    """Whether these variables come from, or went to, the checkpoints `stem-NUMBER`."""
    return _has_any(_place(f"{stem}-"), items) or _has_any(_place(split(stem)[0]), items)


def was_restored(items: list[Item]) -> bool:
    return _has_any(_ANYWHERE, items)


def warn_of_new_run(earlier: str) -> None:
    logging.getLogger("tapeflow").warning(
        "%s is from an earlier run, which this one has not restored. That run's checkpoints stay "
        "until you delete them. Restore before you save, or use another directory",
        without_secrets(earlier),
    )


def _place(path: str) -> str:
    scheme, rest = split_scheme(path)
    return path.rstrip("/") if scheme not in ("", "file://") else os.path.realpath(rest)


def _note(place: str, items: list[Item]) -> None:
    _variables[place].update({id(x.value): x.value for x in items if x.kind == "variable"})


def _has_any(place: str, items: list[Item]) -> bool:
    return any(id(item.value) in _variables.get(place, ()) for item in items)
