"""`tf.saved_model.load`, for TensorFlow's files and for our own."""

import contextlib
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

from tapeflow._src.base.collector import collector_paused
from tapeflow._src.base.errors import UnimplementedError
from tapeflow._src.base.executors import executing_on
from tapeflow._src.base.logs import get_logger
from tapeflow._src.export import export
from tapeflow._src.io import gfile
from tapeflow._src.io.failures import file_error, without_secrets
from tapeflow._src.io.fields import damage_in, require
from tapeflow._src.io.protobuf import Message
from tapeflow._src.io.schemes import PathLike, join, split
from tapeflow._src.saving.loaded_module import DEFAULT_SIGNATURE
from tapeflow._src.saving.options import LoadOptions, check_options
from tapeflow._src.saving.tensorflow.tensor_bundle import TensorBundle
from tapeflow._src.tensorflow_formats import files
from tapeflow._src.tensorflow_formats.graphs import Library
from tapeflow._src.tensorflow_formats.model import Model
from tapeflow._src.tensorflow_formats.objects import ObjectGraph
from tapeflow._src.tensorflow_formats.sessions import Session

_OUR_MANIFEST = "saved_model.json"


class Opened(NamedTuple):
    """A model of TensorFlow's whose weights have not been read."""

    model: Model
    content: ObjectGraph | Session
    bundle: TensorBundle | None
    is_frozen: bool = False  # Then `prune` may find a part that runs, whatever ops the rest needs.

    def missing_ops(self) -> dict[str, set[str]]:
        """By signature."""
        with damage_in(self.model.path):
            return {key: set(x._body.missing()) for key, x in self.content.signatures.items()}


@export("saved_model.load")
def load(
    export_dir: PathLike,
    tags: str | Iterable[str] | None = None,
    options: LoadOptions | None = None,
) -> Any:
    """The model in a directory that tapeflow or TensorFlow saved, or in a frozen graph's file.

    No code from the files is run. `tags` chooses among the graphs of a TensorFlow 1 model.
    """
    check_options(options, LoadOptions)
    path = os.fsdecode(export_dir)
    if is_ours(path):
        from tapeflow._src.saving.loading import load_own  # It is slow to import.

        _warn_if_stale(path)
        return load_own(path)
    found = opened(path, tags)
    with (
        found.bundle or contextlib.nullcontext(),
        executing_on(None, []),
        damage_in(found.model.path),
        collector_paused(),
    ):
        missing = found.missing_ops()
        if (missing.get(DEFAULT_SIGNATURE) or all(missing.values())) and not found.is_frozen:
            found.model.refuse("the model", set().union(*missing.values()))
        return found.content.loaded(found.bundle)


def is_ours(path: str) -> bool:
    return gfile.exists(join(path, _OUR_MANIFEST))


def _warn_if_stale(path: str) -> None:
    ours, theirs = join(path, _OUR_MANIFEST), join(path, files.GRAPH_FILE)
    if gfile.exists(theirs) and gfile.stat(theirs).mtime_nsec > gfile.stat(ours).mtime_nsec:
        message = "%s also has a newer model of TensorFlow's; to load that, pass its %s"
        get_logger().warning(message, without_secrets(path), files.GRAPH_FILE)


def opened(path: str, tags: str | Iterable[str] | None) -> Opened:
    graph_path = _graph_file(path)
    directory, name = split(graph_path)
    with executing_on(None, []), damage_in(graph_path), collector_paused():
        stored = files.message_in(graph_path)
        if name != files.GRAPH_FILE:
            return _frozen(graph_path, stored)
        meta_graph = files.meta_graph_in(stored, tags)
        model = Model(graph_path, Library(meta_graph.message(2)))
        content = (ObjectGraph if 7 in meta_graph else Session)(model, meta_graph, directory)
    prefix = files.variables_prefix(directory)
    return Opened(model, content, TensorBundle(prefix) if gfile.exists(f"{prefix}.index") else None)


def _frozen(path: str, graph_def: Message) -> Opened:
    model = Model(path, Library(graph_def))
    require(model.library.main.nodes, "it has no nodes")
    session = Session(model, Message(b""), "")
    session.add_default_signature()
    return Opened(model, session, None, is_frozen=True)


def _graph_file(path: str) -> str:
    if gfile.exists(inside := join(path, files.GRAPH_FILE)):
        return inside
    texts = [join(path, "saved_model.pbtxt"), *[path] * path.endswith(".pbtxt")]
    if any(map(gfile.exists, texts)):
        reason = "this graph is in the text format; have TensorFlow save it with as_text=False"
        raise file_error(UnimplementedError, path, reason)
    if path.lower().endswith((".keras", ".h5", ".tflite")) and gfile.exists(path):
        reason = "this is no SavedModel; have Keras write one with `model.export(directory)`"
        raise file_error(UnimplementedError, path, reason)
    if gfile.exists(path) and not gfile.isdir(path):
        return path
    reason = (
        "there is no saved_model.json or saved_model.pb; pass the directory that "
        "tf.saved_model.save was given"
    )
    raise FileNotFoundError(f"{without_secrets(path)}: {reason}")  # An OSError, as in TensorFlow.
