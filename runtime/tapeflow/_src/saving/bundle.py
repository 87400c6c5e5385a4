"""A manifest and the safetensors file that it names.

Data goes first, under a new name, and the manifest last. Until then the old pair is untouched, and
no step needs more of a filesystem than that one small file appears whole.
"""

import contextlib
import re
from collections.abc import Iterator, Mapping
from typing import Any

from tapeflow._src.base.aliases import TensorLike
from tapeflow._src.base.errors import DataLossError, NotFoundError, OpError
from tapeflow._src.io import fields, gfile
from tapeflow._src.io.failures import file_error
from tapeflow._src.io.fields import damage_in, require
from tapeflow._src.io.schemes import join, split
from tapeflow._src.io.storage import TEMPORARY_SUFFIX, unique_token
from tapeflow._src.saving import manifest, tensor_io
from tapeflow._src.saving.manifest import Format
from tapeflow._src.saving.tensor_file import Checksums, TensorFile, encode

_TOKEN = "[0-9a-f]{16}"
DATA_SUFFIX = rf"\.data-{_TOKEN}\.safetensors"


class Bundle:
    """The files `prefix + suffix` and `prefix.data-TOKEN.safetensors`."""

    def __init__(self, prefix: str, suffix: str, format: Format) -> None:
        self._prefix, self._suffix, self._format = prefix, suffix, format
        self.manifest_path = prefix + suffix
        self.version = format.version  # `read` sets it to the file's.

    def write(self, content: dict[str, Any], tensors: Mapping[str, TensorLike]) -> None:
        values, token, sums = tensor_io.present_values(tensors), unique_token(), Checksums()
        if directory := split(self._prefix)[0]:
            gfile.makedirs(directory)
        gfile.create(self._data_path(token), encode(values, None, sums), like=self.manifest_path)
        try:
            data = {"token": token, "header_crc32": sums.header, "crc32": sums.tensors}
            manifest.write(self.manifest_path, self._format, content | {"data": data})
        finally:
            # Also after a failure, which may have come before or after the manifest took its place.
            with contextlib.suppress(OpError):
                self.remove_leftovers()

    def read(self) -> dict[str, Any]:
        content, self.version = manifest.read(self.manifest_path, self._format)
        return content

    @contextlib.contextmanager
    def tensors(self, content: dict[str, Any], *, download: bool = True) -> Iterator[TensorFile]:
        """The data file, with its header verified."""
        with damage_in(self.manifest_path):
            path, data = self._data_path(_token_of(content)), content["data"]
        with contextlib.ExitStack() as closing:
            try:
                file = closing.enter_context(tensor_io.opened(path, download=download))
            except NotFoundError:
                reason = f"it is missing, and {split(self.manifest_path)[1]} needs it"
                raise file_error(DataLossError, path, reason) from None
            with damage_in(path):
                require(file.header_checksum == data.get("header_crc32"), "its header has changed")
            yield file

    def verify(self, content: dict[str, Any], file: TensorFile, labels: Mapping[str, str]) -> None:
        """`labels` has what a message calls each tensor that is to be checked."""
        with damage_in(self.manifest_path):
            sums = fields.field(content["data"], "crc32", dict)
        in_file_order = sorted(labels, key=lambda name: file.entries[name].start)
        wrong = [labels[name] for name in in_file_order if file.checksum(name) != sums.get(name)]
        with damage_in(file.path):
            require(not wrong, f"the checksum is wrong for {', '.join(wrong)}")

    def remove(self) -> bool:
        """False if it stays, as it is open. Open data alone becomes a leftover."""
        if is_gone := gfile.remove_unless_open(self.manifest_path):
            self.remove_leftovers()
        return is_gone

    def remove_leftovers(self) -> None:
        """Delete data that the manifest does not name, and manifests that were never finished."""
        directory, name = split(self._prefix)
        own = f"{re.escape(name)}({DATA_SUFFIX}|{re.escape(self._suffix)}{TEMPORARY_SUFFIX})"
        found = [entry for entry in gfile.listdir(directory) if re.fullmatch(own, entry)]
        with contextlib.suppress(NotFoundError), damage_in(self.manifest_path):
            needed = split(self._data_path(_token_of(self.read())))[1]
            found = [entry for entry in found if entry != needed]
        for entry in found:
            gfile.remove_unless_open(join(directory, entry))

    def _data_path(self, token: str) -> str:
        return f"{self._prefix}.data-{token}.safetensors"


def _token_of(content: dict[str, Any]) -> str:
    token = fields.field(content.get("data"), "token", str)
    require(re.fullmatch(_TOKEN, token), "it does not name a data file")
    return token
