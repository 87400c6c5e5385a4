"""Tells a name of TensorFlow's that tapeflow lacks from a slip of the keyboard."""

import difflib
import functools
import importlib
import importlib.resources

from tapeflow._src.left_out import reason_for


@functools.cache
def tensorflow_names() -> dict[str, list[str]]:
    """By namespace, such as "tf.math"."""
    listing = importlib.resources.files(__package__) / "tensorflow_names.txt"
    paragraphs = listing.read_text("utf-8").split("\n\n")[1:]
    return {home: names for home, *names in map(str.split, paragraphs)}


@functools.cache
def explain(path: str) -> str:
    """Says so if what was asked for, or its nearest match in TensorFlow, is missing."""
    wanted = path.replace("tapeflow", "tf", 1)
    namespace, _, name = wanted.rpartition(".")
    listed = tensorflow_names()
    if name in listed.get(namespace, ()):
        return f"TensorFlow's {wanted} is missing from tapeflow: {reason_for(wanted)}."
    # Each spelling keeps its last path: in this namespace, else a short one.
    homes = [*sorted(listed, key=len, reverse=True), namespace]
    paths = {each.lower(): f"{home}.{each}" for home in homes for each in listed.get(home, ())}
    nearest = difflib.get_close_matches(name.lower(), paths, n=1, cutoff=0.75)
    if not nearest or _has(paths[nearest[0]]):
        return ""
    return f"TensorFlow's {paths[nearest[0]]} is missing from tapeflow too."


def _has(path: str) -> bool:
    """It reads `__all__`, since asking for a name that is absent would come back to `explain`."""
    module = "tapeflow"
    for name in path.split(".")[1:]:
        if name not in importlib.import_module(module).__all__:
            return False
        module += f".{name}"
    return True
