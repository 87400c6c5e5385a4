"""The graph of objects that TensorFlow 2 keeps in a checkpoint."""

from typing import NamedTuple

from tapeflow._src.base import dtypes
from tapeflow._src.io import fields
from tapeflow._src.io.fields import damage_in, require
from tapeflow._src.io.protobuf import Message
from tapeflow._src.saving.tensorflow.tensor_bundle import TensorBundle

GRAPH_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"
_VALUE, _TABLE = "VARIABLE_VALUE", ("table", "-keys", "-values")
_MAX_OBJECTS = 200_000


class Trackable(NamedTuple):
    children: dict[str, int]
    slots: dict[tuple[int, str], int]  # By the variable and the kind of slot.
    keys: dict[str, str]  # Those of its tensors in the file, by their roles.
    variable_name: str

    @property
    def value_key(self) -> str | None:
        """If it is a variable."""
        return self.keys.get(_VALUE)

    def table_stems(self) -> set[str]:
        """One key in the graph may stand for both of a table's tensors, "-keys" and "-values"."""
        return {key.removesuffix("-keys").removesuffix("-values") for key in self.keys.values()}

    @property
    def table_keys(self) -> dict[str, str]:
        """If it is a lookup table. One key may stand for both of its tensors."""
        if not (names := [key for role, key in self.keys.items() if role.startswith(_TABLE)]):
            return {}
        stem = names[0].removesuffix("-keys").removesuffix("-values")
        return {part: f"{stem}-{part}" for part in ("keys", "values")}


def objects_in(graph: Message) -> list[Message]:
    require(len(graph.parts(1)) <= _MAX_OBJECTS, f"it has more than {_MAX_OBJECTS:,} objects")
    return list(graph.messages(1))


def children_of(node: Message, count: int) -> dict[str, int]:
    """Of an object in a checkpoint or a SavedModel, which has `count` objects."""
    return {
        each.text(2): fields.index(each.integer(1), count, "object") for each in node.messages(1)
    }


def slots_of(node: Message, count: int) -> dict[tuple[int, str], int]:
    return {
        (fields.index(each.integer(1), count, "object"), each.text(2)): (
            fields.index(each.integer(3), count, "object")
        )
        for each in node.messages(3)
    }


def trackables_in(bundle: TensorBundle) -> list[Trackable]:
    """The root is first. A checkpoint of TensorFlow 1 has none."""
    if GRAPH_KEY not in bundle.entries:
        return []
    stored = bundle.tensor(GRAPH_KEY)
    with damage_in(bundle.index_path):
        require(stored.dtype is dtypes.string and not stored.ndim, "its objects are no text")
        nodes = objects_in(Message(stored.numpy()))
        return [_trackable(node, len(nodes)) for node in nodes]


def _trackable(node: Message, count: int) -> Trackable:
    attributes = list(node.messages(2))
    keys = {each.text(1): each.text(3) for each in attributes}
    name = attributes[0].text(2) if attributes else ""
    return Trackable(children_of(node, count), slots_of(node, count), keys, name)
