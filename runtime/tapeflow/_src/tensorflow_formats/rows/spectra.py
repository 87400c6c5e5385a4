"""Complex numbers, Fourier transforms and audio features."""

import math
from functools import partial

from tapeflow._native import Tensor
from tapeflow._src.base import dtypes
from tapeflow._src.base.primitives import p
from tapeflow._src.ops.complex_parts import angle, complex_, conj, imag, real
from tapeflow._src.ops.creation import count_to
from tapeflow._src.ops.shapes import transpose
from tapeflow._src.ops.sizes import as_number, size_at, with_rank
from tapeflow._src.ops.unary import abs_
from tapeflow._src.signal.fourier import complex_transform, real_transform
from tapeflow._src.signal.spectra import (
    linear_to_mel_weight_matrix,
    mfccs_from_log_mel_spectrograms,
    stft,
)
from tapeflow._src.signal.windows import bessel_i0e
from tapeflow._src.tensorflow_formats.table import implements, row

row("Complex(real:T, imag:T; | Tout=complex64) -> out", complex_)
row("Real(input; | Tout=float32) -> output", real)
row("Imag(input; | Tout=float32) -> output", imag)
row("Angle(input; | Tout=float32) -> output", angle)
row("ComplexAbs(x; | Tout=float32) -> y", abs_)
row("Conj(input) -> output", conj)
row("ConjugateTranspose(x, perm) -> y", partial(transpose, conjugate=True))
row("BesselI0e(x) -> y", bessel_i0e)

for _rank, _name in enumerate(("FFT", "FFT2D", "FFT3D"), 1):
    _complex, _real = partial(complex_transform, rank=_rank), partial(real_transform, rank=_rank)
    _inputs = "input, fft_length:int32"
    row(f"{_name}(input) -> output", partial(_complex, inverse=False))
    row(f"I{_name}(input) -> output", partial(_complex, inverse=True))
    row(f"R{_name}({_inputs}; | Tcomplex=complex64) -> output", partial(_real, inverse=False))
    row(f"IR{_name}({_inputs}; | Treal=float32) -> output", partial(_real, inverse=True))


@implements(
    "AudioSpectrogram(input:float32; window_size, stride, magnitude_squared=False) -> spectrogram"
)
def _spectrogram(sound: Tensor, size: int, stride: int, is_squared: bool) -> Tensor:
    def periodic_hann(length: int, dtype: dtypes.DType) -> Tensor:
        return p.square(p.sin(p.cast(count_to(length), dtype) * (math.pi / length)))

    channels = p.cast(transpose(with_rank(sound, 2), (1, 0)), dtypes.float64)
    magnitudes = abs(stft(channels, size, stride, window_fn=periodic_hann))
    return p.cast(p.square(magnitudes) if is_squared else magnitudes, dtypes.float32)


@implements(
    "Mfcc(spectrogram:float32, sample_rate:int32; upper_frequency_limit=4000.0, "
    "lower_frequency_limit=20.0, filterbank_channel_count=40, dct_coefficient_count=13) -> output"
)
def _mfcc(
    power: Tensor, sample_rate: Tensor, high: float, low: float, filters: int, count: int
) -> Tensor:
    wide, bins = dtypes.float64, size_at(power, -1)
    weights = linear_to_mel_weight_matrix(filters, bins, sample_rate, low, high, wide)
    # It leaves out the bin that is nearest to the lower limit, and all below.
    lowest = low * 2 * as_number(bins - 1, wide) / p.cast(sample_rate, wide)
    is_used = p.cast(count_to(bins), wide) >= p.floor(lowest + 1.5)
    energies = p.sqrt(p.cast(power, wide)) @ p.select(is_used[:, None], weights, 0)
    coefficients = mfccs_from_log_mel_spectrograms(p.log(p.maximum(energies, 1e-12)))
    return p.cast(coefficients[..., :count], dtypes.float32)
