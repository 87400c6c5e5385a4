"""Tells a run that goes on from a directory's checkpoints from one that would write over them."""

import logging
import os
import weakref
from collections import defaultdict
from typing import NamedTuple

from tapeflow._src.io.failures import without_secrets
from tapeflow._src.io.schemes import split, split_scheme
from tapeflow._src.saving.objects import Item


class _Course(NamedTuple):
    """The variables that one restore was the last to set, and their checkpoints from it on."""

    variables: weakref.WeakValueDictionary[int, object]
    places: set[str]


_courses: list[_Course] = []
# The live variables that were restored from a directory, or saved under a prefix less its number.
_variables: defaultdict[str, weakref.WeakValueDictionary[int, object]] = defaultdict(
    weakref.WeakValueDictionary
)


def note_restore(prefix: str, items: list[Item]) -> None:
    _note(_place(split(prefix)[0]), items)
    restored = _Course(weakref.WeakValueDictionary(_variables_in(items)), {_place(prefix)})
    for course in _courses_of(items):
        for key in restored.variables:
            course.variables.pop(key, None)
    _courses[:] = [each for each in (*_courses, restored) if each.variables]


def note_save(stem: str, prefix: str, items: list[Item]) -> None:
    _note(_place(f"{stem}-"), items)
    for course in _courses_of(items):
        course.places.add(_place(prefix))


def went_back_from(prefix: str, items: list[Item]) -> bool:
    """Whether that checkpoint is older than a restore of these variables from another one."""
    return any(_place(prefix) not in course.places for course in _courses_of(items))


def goes_on(stem: str, items: list[Item]) -> bool:
    """Whether these variables come from, or went to, the checkpoints `stem-NUMBER`."""
    return _has_any(_place(f"{stem}-"), items) or _has_any(_place(split(stem)[0]), items)


def was_restored(items: list[Item]) -> bool:
    return bool(_courses_of(items))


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
    _variables[place].update(_variables_in(items))


def _variables_in(items: list[Item]) -> dict[int, object]:
    return {id(x.value): x.value for x in items if x.kind == "variable"}


def _courses_of(items: list[Item]) -> list[_Course]:
    return [each for each in _courses if any(id(x.value) in each.variables for x in items)]


def _has_any(place: str, items: list[Item]) -> bool:
    return any(id(item.value) in _variables.get(place, ()) for item in items)
