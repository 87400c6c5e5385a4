"""Short-time transforms and mel features."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.aliases import DTypeLike, IntLike, TensorLike
from tapeflow._src.base.arguments import is_operand, one_of
from tapeflow._src.base.dtypes import as_dtype
from tapeflow._src.base.errors import error
from tapeflow._src.base.primitives import FAIL, p
from tapeflow._src.export import export
from tapeflow._src.ops.checks import require
from tapeflow._src.ops.creation import count_to
from tapeflow._src.ops.joining import split
from tapeflow._src.ops.sizes import Size, as_number, as_size, is_known, larger, size_at
from tapeflow._src.signal.cosine import dct
from tapeflow._src.signal.fourier import fitted, irfft, rfft
from tapeflow._src.signal.frames import at_least, frame, overlap_and_add, positive
from tapeflow._src.signal.windows import hann_window, vorbis_window
from tapeflow._src.values.conversion import cast, cast_tensor

# Takes a length, and `dtype` by keyword.
Window: TypeAlias = Callable[..., Tensor]

_WIDE = dtypes.float64


def _fft_length(given: IntLike | None, frame_length: Size) -> Size:
    """By default, the least power of two that holds a frame."""
    if given is not None:
        return positive("fft_length", given)
    if is_known(frame_length):
        return 1 << (frame_length - 1).bit_length()
    powers = p.left_shift(1, count_to(62))
    return powers[p.argmax(powers >= frame_length, 0)]


def _windowed(frames: Tensor, length: Size, window_fn: Window | None) -> Tensor:
    return frames if window_fn is None else frames * window_fn(length, dtype=frames.dtype)


@export("signal.stft")
def stft(
    signals: TensorLike,
    frame_length: IntLike,
    frame_step: IntLike,
    fft_length: IntLike | None = None,
    window_fn: Window | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    """The `rfft` of each windowed frame. `fft_length` is by default the next power of two."""
    length = positive("frame_length", frame_length)
    frames = _windowed(frame(signals, length, frame_step, pad_end), length, window_fn)
    return rfft(frames, [_fft_length(fft_length, length)])


@export("signal.inverse_stft")
def inverse_stft(
    stfts: TensorLike,
    frame_length: IntLike,
    frame_step: IntLike,
    fft_length: IntLike | None = None,
    window_fn: Window | None = hann_window,
    name: str | None = None,
) -> Tensor:
    """Overlap and add the windowed `irfft`s. With `inverse_stft_window_fn`, it undoes `stft`."""
    length = positive("frame_length", frame_length)
    frames = fitted(irfft(at_least(2, stfts), [_fft_length(fft_length, length)]), length, axis=-1)
    return overlap_and_add(_windowed(frames, length, window_fn), frame_step)


@export("signal.inverse_stft_window_fn")
def inverse_stft_window_fn(
    frame_step: IntLike, forward_window_fn: Window = hann_window, name: str | None = None
) -> Window:
    """The `window_fn` with which `inverse_stft` undoes `stft`, wherever frames overlap fully."""

    def window_fn(frame_length: IntLike, dtype: DTypeLike) -> Tensor:
        step, forward = (
            positive("frame_step", frame_step),
            forward_window_fn(frame_length, dtype=dtype),
        )
        energies = p.reduce_sum(frame(p.square(forward), step, step, pad_end=True), False, 0)
        phases = count_to(as_size(frame_length)) % step
        return p.divide_no_nan(forward, p.gather(energies, phases, 0, 0, False, FAIL))

    return window_fn


def _lapped(frames: Tensor, length: Size, window_fn: Window | None) -> Tensor:
    return frames * math.sqrt(0.5) if window_fn is None else _windowed(frames, length, window_fn)


@export("signal.mdct")
def mdct(
    signals: TensorLike,
    frame_length: IntLike,
    window_fn: Window | None = vorbis_window,
    pad_end: bool = False,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The modified cosine transform of frames that overlap by half."""
    length = positive("frame_length", frame_length)
    message = "frame_length must be a multiple of 4, but is {}"
    require(length % 4 == 0, message, length, kind=ValueError)
    frames = _lapped(frame(signals, length, length // 2, pad_end), length, window_fn)
    a, b, c, d = split(frames, 4, -1)
    return dct(p.concat([-c[..., ::-1] - d, a - b[..., ::-1]], -1), 4, norm=norm)


@export("signal.inverse_mdct")
def inverse_mdct(
    mdcts: TensorLike,
    window_fn: Window | None = vorbis_window,
    norm: str | None = None,
    name: str | None = None,
) -> Tensor:
    """The inverse of `mdct`, but for the first and the last half frame."""
    one_of("norm", norm, (None, "ortho"))
    folded = dct(at_least(2, mdcts), 4, norm=norm)
    half = size_at(folded, -1)
    a, b = split(folded if norm else folded / as_number(2 * half, folded.dtype), 2, -1)
    frames = p.concat([b, -b[..., ::-1], -a[..., ::-1], -a], -1)
    return overlap_and_add(_lapped(frames, 2 * half, window_fn), half)


def _check_edges(rate: Any, low: Any, high: Any) -> None:
    require(
        (low >= 0) & (low < high),
        "the edges {} and {} must ascend from 0",
        low,
        high,
        kind=ValueError,
    )
    if not is_operand(rate):
        message = "the upper edge {} is above half the sample rate {}"
        require(high <= rate / 2, message, high, rate, kind=ValueError)


def _mel(hertz: Tensor) -> Tensor:
    return 1127 * p.log1p(hertz / 700)


@export("signal.linear_to_mel_weight_matrix")
def linear_to_mel_weight_matrix(
    num_mel_bins: IntLike = 20,
    num_spectrogram_bins: IntLike = 129,
    sample_rate: TensorLike = 8000,
    lower_edge_hertz: TensorLike = 125.0,
    upper_edge_hertz: TensorLike = 3800.0,
    dtype: DTypeLike = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """The triangular filters, on HTK's mel scale, by which to multiply a spectrogram's rows."""
    if not as_dtype(dtype).is_floating:
        raise error(ValueError, f"dtype must be a float type, not {as_dtype(dtype).name}")
    filters = positive("num_mel_bins", num_mel_bins)
    bins = positive("num_spectrogram_bins", num_spectrogram_bins)
    _check_edges(sample_rate, lower_edge_hertz, upper_edge_hertz)
    rate, low, high = (cast(x, _WIDE) for x in (sample_rate, lower_edge_hertz, upper_edge_hertz))
    spacing = rate / 2 / as_number(larger(1, bins - 1), _WIDE)
    width = (_mel(high) - _mel(low)) / as_number(filters + 1, _WIDE)
    places = (_mel(p.cast(count_to(bins), _WIDE) * spacing) - _mel(low)) / width
    distances = abs(places[:, None] - p.cast(count_to(filters) + 1, _WIDE))
    return cast_tensor(p.relu(1 - distances), as_dtype(dtype))


@export("signal.mfccs_from_log_mel_spectrograms")
def mfccs_from_log_mel_spectrograms(
    log_mel_spectrograms: TensorLike, name: str | None = None
) -> Tensor:
    """All the mel-frequency cepstral coefficients along the last axis, scaled as HTK's."""
    x = at_least(1, log_mel_spectrograms)
    bins = positive("the number of mel bins", size_at(x, -1))
    return p.divide(dct(x), (2 * as_number(bins, x.dtype)) ** 0.5)
