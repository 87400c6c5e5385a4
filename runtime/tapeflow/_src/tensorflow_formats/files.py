"""The files of a SavedModel: its graphs, its assets and its variables."""

import os
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path, PureWindowsPath
from typing import Any

from tapeflow._native import Tensor, share_with_variable, to_tensor
from tapeflow._src.base import scope
from tapeflow._src.base.errors import PermissionDeniedError, error
from tapeflow._src.base.tensor_shape import TensorShape
from tapeflow._src.io.failures import file_error
from tapeflow._src.io.fields import damage_in, require
from tapeflow._src.io.local import LocalStorage
from tapeflow._src.io.protobuf import Message
from tapeflow._src.io.schemes import join, locate
from tapeflow._src.saving.tensorflow.messages import Input
from tapeflow._src.tensorflow_formats.attributes import tensor_of
from tapeflow._src.tensorflow_formats.limits import MAX_FILE_BYTES
from tapeflow._src.values.variable import Variable

GRAPH_FILE = "saved_model.pb"
NO_VARIABLES = "variables/variables.index is missing beside it"
_OUTSIDE = "the name of an asset leads out of the model"


def message_in(path: str) -> Message:
    with closing(Input(path)) as file, damage_in(path):
        file.refuse_lfs_pointer()
        require(file.size <= MAX_FILE_BYTES, "it is larger than the limit of 2 GiB")
        return Message(file.read(0, file.size))


def variables_prefix(directory: str) -> str:
    return join(directory, "variables", "variables")


def meta_graph_in(saved_model: Message, tags: str | Iterable[str] | None) -> Message:
    """Without tags: the only one, or else the one for serving."""
    graphs = {frozenset(each.message(1).texts(4)): each for each in saved_model.messages(2)}
    require(graphs, "it has no graph")
    wanted = frozenset([tags] if isinstance(tags, str) else ["serve"] if tags is None else tags)
    if tags is None and len(graphs) == 1:
        (wanted,) = graphs
    if wanted not in graphs:
        choices = " or ".join(str(sorted(each)) for each in graphs)
        raise error(
            ValueError, f"the model has no graph tagged {sorted(wanted)}; pass tags={choices}"
        )
    return graphs[wanted]


def asset_path(directory: str, name: str) -> bytes:
    """Neither its name nor a link may lead out of the model."""
    form = PureWindowsPath(name)
    require(name and "\0" not in name and not form.anchor and ".." not in form.parts, _OUTSIDE)
    path = join(directory, "assets", name)
    storage, inner = locate(path)
    if not isinstance(storage, LocalStorage):
        return os.fsencode(path)
    target, home = Path(os.path.realpath(inner)), Path(os.path.realpath(locate(directory)[1]))
    # A cache, such as Hugging Face's, links every file of a model into one other directory.
    is_cached = target.parent == Path(os.path.realpath(home / GRAPH_FILE)).parent
    if not (target.is_relative_to(home) or is_cached) or (target.exists() and not target.is_file()):
        raise file_error(PermissionDeniedError, path, "this asset is no file inside the model")
    return os.fsencode(target)


def variable_holding(value: Tensor, shape: TensorShape, **options: Any) -> Variable:
    """It takes over the tensor's memory, where `Variable(value)` would copy it."""
    require(shape.is_compatible_with(value.shape), "a variable's value has another shape")
    if scope.current.home is not None:
        return Variable(value, shape=shape, **options)
    variable = Variable(to_tensor([], value.dtype), **options)
    share_with_variable(variable, value)
    variable._shape = shape
    return variable


def defaults_in(signature_def: Message) -> dict[str, Tensor]:
    return {name: tensor_of(Message(data)) for name, data in signature_def.mapping(4).items()}
