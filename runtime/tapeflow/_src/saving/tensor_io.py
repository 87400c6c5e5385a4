"""Whole safetensors files, such as other frameworks read and write."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.errors import NotFoundError, error
from tapeflow._src.base.executors import executing_eagerly, executing_on
from tapeflow._src.export import export
from tapeflow._src.io import gfile
from tapeflow._src.io.failures import file_error, translated
from tapeflow._src.io.local import LocalStorage
from tapeflow._src.io.schemes import PathLike, locate
from tapeflow._src.io.storage import CHUNK_BYTES
from tapeflow._src.saving.tensor_file import METADATA, Checksums, TensorFile, encode, scratch_file


@export("io.load_safetensors")
def load_safetensors(path: PathLike, names: Iterable[str] | None = None) -> dict[str, Tensor]:
    """The tensors of a safetensors file in their own dtypes, or only those that are named."""
    with opened(os.fsdecode(path)) as file:
        wanted = list(
            file.entries if names is None else [names] if isinstance(names, str) else names
        )
        if missing := [name for name in wanted if name not in file.entries]:
            raise file_error(NotFoundError, file.path, f"it has no tensor named {missing}")
        in_file_order = sorted(wanted, key=lambda name: file.entries[name].start)
        tensors = {name: file.tensor(name) for name in in_file_order}
    return {name: tensors[name] for name in wanted}


@export("io.save_safetensors")
def save_safetensors(
    tensors: Mapping[str, TensorLike], path: PathLike, metadata: Mapping[str, str] | None = None
) -> None:
    """Write tensors to a safetensors file, which appears whole or not at all."""
    texts = [*tensors, *(metadata or {}), *(metadata or {}).values()]
    if not all(isinstance(text, str) for text in texts) or METADATA in tensors:
        raise error(ValueError, f"names and metadata must be strings, and no name {METADATA!r}")
    gfile.replace(os.fsdecode(path), encode(present_values(tensors), metadata, Checksums()))


def require_eager() -> None:
    if not executing_eagerly():
        raise error(RuntimeError, "files cannot be saved or restored inside a tf.function")


def present_values(tensors: Mapping[str, TensorLike]) -> dict[str, Tensor]:
    """Reading a variable copies nothing, and later updates leave what was read alone."""
    require_eager()
    with executing_on(None, []):
        return {name: to_tensor(value) for name, value in tensors.items()}


@contextlib.contextmanager
def opened(path: str, *, download: bool = False) -> Iterator[TensorFile]:
    """With `download`, a remote file is fetched first, so that no later read can fail for that."""
    storage, inner = locate(path)
    with contextlib.ExitStack() as closing:
        with translated(path):
            file = closing.enter_context(storage.open_reader(inner))
            if download and not isinstance(storage, LocalStorage):
                import shutil  # It is slow to import.

                copy = closing.enter_context(scratch_file())
                shutil.copyfileobj(file, copy, CHUNK_BYTES)
                file.close()
                file = copy  # type: ignore[assignment]
        yield TensorFile(file, path)
