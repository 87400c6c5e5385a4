"""WAV files of 16-bit samples."""

import io
import wave
from typing import NamedTuple

import numpy as np

from tapeflow._native import Tensor, to_tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import IntLike, TensorLike, named_in_types
from tapeflow._src.export import export
from tapeflow._src.graph.ir import Kind, Value
from tapeflow._src.graph.shapes.algebra import require, with_rank
from tapeflow._src.ops.files import require_text
from tapeflow._src.tracing.host import host_primitive, require_dtype
from tapeflow._src.values.arrays import Array

_FULL_SCALE = 2**15
_SAMPLE = np.dtype(np.int16)  # `wave` converts to and from this machine's byte order.


def _decode_rule(contents: Value, *, channels: int, samples: int) -> list[Kind]:
    require_text(contents)
    require(
        min(channels, samples) >= -1, "desired_channels and desired_samples must be at least -1"
    )
    shape = tuple(None if size == -1 else size for size in (samples, channels))
    return [(dtypes.float32, shape), (dtypes.int32, ())]


@host_primitive("audio.decode_wav", _decode_rule)
def _decode(contents: Array, *, channels: int, samples: int) -> tuple[Array, int]:
    try:
        with wave.open(io.BytesIO(contents.item())) as file:
            found, width, rate, length, *_ = file.getparams()
            data = file.readframes(length)
    except (wave.Error, EOFError, RuntimeError) as mistake:  # The last is for a chunk cut short.
        raise ValueError(f"this is no WAV file of integer samples: {mistake!r}") from mistake
    require(width == _SAMPLE.itemsize, f"the samples must have 16 bits, not {8 * width}")
    require(len(data) == length * found * width, "the WAV file is cut short")
    stored = np.frombuffer(data, _SAMPLE).reshape(length, found)
    audio = np.zeros((length if samples == -1 else samples, found), np.float32)
    audio[:length] = stored[: len(audio)]
    if channels != -1:
        audio = audio[:, np.minimum(np.arange(channels), found - 1)]
    return audio / _FULL_SCALE, rate


@export("types.DecodeWav")
@named_in_types
class DecodeWav(NamedTuple):
    """What tf.audio.decode_wav returns."""

    audio: Tensor
    sample_rate: Tensor


@export("audio.decode_wav")
def decode_wav(
    contents: TensorLike,
    desired_channels: int = -1,
    desired_samples: int = -1,
    name: str | None = None,
) -> DecodeWav:
    """Samples in [-1, 1) as [length, channels], and their rate.

    Missing channels repeat the last, and missing samples are zeros.
    """
    return DecodeWav(*_decode.many(contents, channels=desired_channels, samples=desired_samples))


def _encode_rule(audio: Value, rate: Value) -> Kind:
    require_dtype(audio, dtypes.float32)
    require_dtype(rate, dtypes.int32)
    with_rank(audio.shape, 2)
    with_rank(rate.shape, 0)
    return dtypes.string, ()


@host_primitive("audio.encode_wav", _encode_rule)
def _encode(audio: Array, rate: Array) -> bytes:
    channels, buffer = audio.shape[1], io.BytesIO()
    require(0 < channels < 2**15, f"a WAV file cannot have {channels} channels")
    require(0 < int(rate) * channels < 2**31, f"a WAV file cannot have the sample rate {rate}")
    require(audio.size < 2**31 - 18, "a WAV file holds at most 4 GB")
    scaled = np.nan_to_num(audio).astype(np.float64) * _FULL_SCALE
    rounded = np.trunc(scaled + np.copysign(0.5, scaled)).clip(-_FULL_SCALE, _FULL_SCALE - 1)
    with wave.open(buffer, "wb") as file:
        file.setparams((channels, _SAMPLE.itemsize, int(rate), len(audio), "NONE", ""))
        file.writeframes(rounded.astype(_SAMPLE).tobytes())
    return buffer.getvalue()


@export("audio.encode_wav")
def encode_wav(audio: TensorLike, sample_rate: IntLike, name: str | None = None) -> Tensor:
    """The file of samples [length, channels], which are clipped to [-1, 1]."""
    return _encode(to_tensor(audio, dtypes.float32), to_tensor(sample_rate, dtypes.int32))
