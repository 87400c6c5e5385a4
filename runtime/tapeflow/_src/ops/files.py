"""Whole files as strings, also inside graphs."""

import os

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.errors import error
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Node, Numbering, Record, Value
from tapeflow._src.graph.shapes.algebra import with_rank
from tapeflow._src.io import gfile, schemes
from tapeflow._src.io.file import GFile
from tapeflow._src.tracing.host import HostPrimitive, require_dtype
from tapeflow._src.values.arrays import Array


class _FileAccess(HostPrimitive):
    """It is not declared by name, so no stored graph can ask for it."""

    def store(self, node: Node, numbering: Numbering) -> Record:
        raise error(
            ValueError,
            f"a function that calls tf.{self.name} cannot be saved or sent to a worker, as it "
            "could reach any file there; pass or return the contents instead",
        )


def require_text(*values: Value) -> None:
    for value in values:
        require_dtype(value, dtypes.string)
        with_rank(value.shape, 0)


def _read_rule(path: Value) -> Kind:
    require_text(path)
    return dtypes.string, ()


def _write_rule(path: Value, contents: Value) -> list[Kind]:
    require_text(path, contents)
    return []


def _read(path: Array) -> bytes:
    with GFile(path.item(), "rb") as file:
        return bytes(file.read())


def _write(path: Array, contents: Array) -> None:
    name = os.fsdecode(path.item())
    if folder := schemes.split(name)[0]:
        gfile.makedirs(folder)
    gfile.replace(name, [contents.item()])


_READ = _FileAccess("io.read_file", _read_rule, _read, has_effect=True, prepared={})
_WRITE = _FileAccess("io.write_file", _write_rule, _write, has_effect=True, prepared={})


def _name(path: TensorLike | schemes.PathLike) -> TensorLike:
    return os.fsencode(path) if isinstance(path, (str, os.PathLike)) else path


@export("io.read_file")
def read_file(filename: TensorLike | schemes.PathLike, name: str | None = None) -> Tensor:
    """All of a local or remote file. A graph reads it again at each run."""
    return _READ(_name(filename))


@export("io.write_file")
def write_file(
    filename: TensorLike | schemes.PathLike, contents: TensorLike, name: str | None = None
) -> None:
    """Replace a file in one step, making its directories if need be."""
    _WRITE.many(_name(filename), contents)
