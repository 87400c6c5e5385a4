"""Reading single values out of a checkpoint, ours or TensorFlow's."""

import os
from typing import Any

from tapeflow._src.base.dtypes import DType
from tapeflow._src.base.errors import NotFoundError
from tapeflow._src.export import export
from tapeflow._src.io import gfile
from tapeflow._src.io.failures import file_error
from tapeflow._src.io.schemes import PathLike
from tapeflow._src.saving.checkpoint import latest_checkpoint, opened
from tapeflow._src.saving.tensorflow.messages import known_dtype
from tapeflow._src.saving.tensorflow.tensor_bundle import TensorBundle, is_tensorflows


@export("train.CheckpointReader")
class CheckpointReader:
    """The variables of a checkpoint by name. It keeps no file open."""

    def __init__(self, prefix: str) -> None:
        """Use tf.train.load_checkpoint to get one."""
        self._dtypes: dict[str, DType | None]
        self._theirs = TensorBundle(prefix) if is_tensorflows(prefix) else None
        if self._theirs:
            entries = self._theirs.entries
            self._shapes = {name: each.shape for name, each in entries.items()}
            self._dtypes = {name: known_dtype(x.dtype_number) for name, x in entries.items()}
            return
        self._bundle, self._content = opened(prefix)
        with self._bundle.tensors(self._content, download=False) as file:
            self._shapes = {name: each.shape for name, each in file.entries.items()}
            self._dtypes = {name: file.dtype(name) for name in file.entries}

    def has_tensor(self, name: str) -> bool:
        """Whether it has a variable of this name."""
        return name in self._shapes

    def get_tensor(self, name: str) -> Any:
        """The value as a NumPy array, with its checksum verified."""
        if self._theirs:
            with self._theirs:
                return self._theirs.tensor(name).numpy()
        if not self.has_tensor(name):
            raise file_error(
                NotFoundError, self._bundle.manifest_path, f"it has no variable {name!r}"
            )
        with self._bundle.tensors(self._content, download=False) as file:
            self._bundle.verify(self._content, file, {name: name})
            return file.tensor(name).numpy()

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        """The shape of each variable."""
        return {name: list(shape) for name, shape in self._shapes.items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType | None]:
        """The dtype of each variable, or None if tapeflow lacks it."""
        return dict(self._dtypes)


@export("train.load_checkpoint")
def load_checkpoint(ckpt_dir_or_file: PathLike) -> CheckpointReader:
    """A reader of the checkpoint with this prefix, or of a directory's latest."""
    path = os.fsdecode(ckpt_dir_or_file)
    return CheckpointReader((latest_checkpoint(path) or path) if gfile.isdir(path) else path)


@export("train.list_variables")
def list_variables(ckpt_dir_or_file: PathLike) -> list[tuple[str, list[int]]]:
    """The path and shape of each variable in a checkpoint, or in a directory's latest."""
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


@export("train.load_variable")
def load_variable(ckpt_dir_or_file: PathLike, name: str) -> Any:
    """The saved value, as a NumPy array, of a variable that `list_variables` names."""
    reader = load_checkpoint(ckpt_dir_or_file)
    return reader.get_tensor(name if reader.has_tensor(name) else name.removesuffix(":0"))
