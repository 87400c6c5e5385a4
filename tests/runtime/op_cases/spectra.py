import numpy as np

from op_cases import case, floats, uniform


def complexes(*shape):
    return floats(*shape) + 1j * floats(*shape)


case("Complex", real=floats(2, 3), imag=floats(3))
case("Real Imag Angle Conj", input=complexes(2, 3))
case("ComplexAbs", x=complexes(2, 3))
case("ConjugateTranspose", x=complexes(2, 3, 4), perm=[2, 0, 1])
case("BesselI0e", x=np.array([0, -0.5, 9, 699, 701, -1e6]))
case("FFT FFT2D FFT3D IFFT IFFT2D IFFT3D", input=complexes(2, 3, 4, 5), tolerance=1e-5)
for suffix, lengths in (("", [5]), ("", [4]), ("2D", [3, 6]), ("3D", [2, 4, 5])):
    arguments = {"fft_length": np.array(lengths, np.int32), "tolerance": 1e-5}
    case(f"RFFT{suffix}", input=floats(2, 3, 4, 6), **arguments)
    case(f"IRFFT{suffix}", input=complexes(2, 3, 4, 4), **arguments)
for size, is_squared in ((16, False), (21, True)):
    arguments = {"window_size": size, "stride": 7, "magnitude_squared": is_squared}
    case("AudioSpectrogram", input=floats(60, 2), tolerance=1e-5, **arguments)
case("Mfcc", spectrogram=uniform(2, 3, 257), sample_rate=np.array(16000, np.int32), tolerance=1e-5)
case(
    "Mfcc",
    spectrogram=uniform(1, 2, 33),
    sample_rate=8000,
    lower_frequency_limit=330,
    upper_frequency_limit=3000,
    filterbank_channel_count=30,
    dct_coefficient_count=5,
    tolerance=1e-5,
)
