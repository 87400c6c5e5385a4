"""The summaries that TensorBoard's own plugins show. Each gives whether it was written."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntLike, TensorLike
from tapeflow._src.base.arguments import as_int, describe
from tapeflow._src.base.errors import error
from tapeflow._src.base.name_scope import current_prefix
from tapeflow._src.export import export
from tapeflow._src.image.codecs import encode_png
from tapeflow._src.image.colours import convert_image_dtype
from tapeflow._src.io.protobuf import encoded
from tapeflow._src.ops.wav import encode_wav
from tapeflow._src.tensorflow_formats.summary.recording import SummaryMetadata, record, summary_of
from tapeflow._src.values.arrays import array_of, strings_from
from tapeflow._src.values.conversion import cast_tensor

_DEFAULT_BUCKETS = 30
_IS_WAV = encoded(2, 11)  # The audio plugin's own data.


def _summarize(
    plugin: str,
    name: str,
    description: str | None,
    step: IntLike | None,
    prepare: Callable[..., Tensor],
    *operands: TensorLike,
) -> Tensor:
    """`prepare` runs eagerly, and only for a summary that is recorded."""
    tag = current_prefix() + name

    def content_of(*tensors: Tensor) -> bytes:
        own = {"plugin_name": plugin, "content": _IS_WAV if plugin == "audio" else None}
        metadata = SummaryMetadata(plugin_data=own, summary_description=description)
        return summary_of(tag, prepare(*tensors), metadata.SerializeToString())

    return record(lambda: operands, content_of, step)


def _of_rank(rank: int, what: str, x: Tensor) -> Tensor:
    if x.shape.rank not in (rank, None):
        raise error(ValueError, f"expected {what}, not {describe(x)}")
    return x


def _first(x: Tensor, count: Tensor) -> Tensor:
    if as_int(count) < 0:
        raise error(ValueError, f"max_outputs must not be negative, unlike {as_int(count)}")
    return x[: as_int(count)]


@export("summary.scalar")
def scalar(
    name: str, data: TensorLike, step: IntLike | None = None, description: str | None = None
) -> Tensor:
    """One number, as float32."""

    def prepare(x: Tensor) -> Tensor:
        return cast_tensor(_of_rank(0, "a scalar", x), dtypes.float32)

    return _summarize("scalars", name, description, step, prepare, data)


@export("summary.histogram")
def histogram(
    name: str,
    data: TensorLike,
    step: IntLike | None = None,
    buckets: IntLike | None = None,
    description: str | None = None,
) -> Tensor:
    """The finite elements of a tensor, counted in buckets of one width, by default 30."""
    count = _DEFAULT_BUCKETS if buckets is None else buckets
    return _summarize("histograms", name, description, step, _counted, data, count)


def _counted(x: Tensor, buckets: Tensor) -> Tensor:
    """A row for each bucket: its edges and its count."""
    values, count = array_of(cast_tensor(x, dtypes.float64)).ravel(), max(as_int(buckets), 0)
    values = values[np.isfinite(values)]
    if not count or not len(values):
        return to_tensor(np.zeros((count, 3)))
    least, most = values.min(), values.max()
    width = most / count - least / count  # The whole range may be beyond float64.
    places: Any = (values / width - least / width) if width else np.full(len(values), count)
    counts = np.bincount(np.clip(places, 0, count - 1).astype(np.int64), minlength=count)
    edges = np.append(least + width * np.arange(count), most)
    return to_tensor(np.column_stack([edges[:-1], edges[1:], counts]))


@export("summary.image")
def image(
    name: str,
    data: TensorLike,
    step: IntLike | None = None,
    max_outputs: IntLike = 3,
    description: str | None = None,
) -> Tensor:
    """Images of shape [count, height, width, 1 to 4], as uint8 or as floats from 0 to 1."""

    def prepare(x: Tensor, count: Tensor) -> Tensor:
        images = _first(_of_rank(4, "images of shape [count, height, width, channels]", x), count)
        pictures = [encode_png(each).numpy() for each in convert_image_dtype(images, dtypes.uint8)]
        return strings_from([str(x.shape[2]), str(x.shape[1]), *pictures])

    return _summarize("images", name, description, step, prepare, data, max_outputs)


@export("summary.audio")
def audio(
    name: str,
    data: TensorLike,
    sample_rate: IntLike,
    step: IntLike | None = None,
    max_outputs: IntLike = 3,
    encoding: str | None = None,
    description: str | None = None,
) -> Tensor:
    """Clips of shape [count, frames, channels], as floats from -1 to 1."""
    if encoding not in (None, "wav"):
        raise error(ValueError, f'the encoding must be "wav", not {encoding!r}')

    def prepare(x: Tensor, rate: Tensor, count: Tensor) -> Tensor:
        clips = _first(_of_rank(3, "clips of shape [count, frames, channels]", x), count)
        rows = [
            [encode_wav(each, int(rate)).numpy(), b""]
            for each in cast_tensor(clips, dtypes.float32)
        ]
        return strings_from(np.array(rows, object).reshape(-1, 2))

    return _summarize("audio", name, description, step, prepare, data, sample_rate, max_outputs)


@export("summary.text")
def text(
    name: str, data: TensorLike, step: IntLike | None = None, description: str | None = None
) -> Tensor:
    """Strings, which TensorBoard shows as Markdown."""

    def prepare(x: Tensor) -> Tensor:
        if x.dtype is not dtypes.string:
            raise error(TypeError, f"expected strings, not {describe(x)}; use tf.strings.as_string")
        return x

    return _summarize("text", name, description, step, prepare, data)
