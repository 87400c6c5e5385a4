"""Complex numbers, tf.signal and the linear algebra of host primitives."""

import numpy as np


def reals(*shape, seed=0, dtype="float64"):
    return np.random.default_rng(seed).uniform(-1, 1, shape).round(2).astype(dtype)


def numbers(*shape, seed=0, dtype="complex128"):
    return (reals(*shape, seed=seed) + 1j * reals(*shape, seed=seed + 50)).astype(dtype)


def in_parts(tf, x):
    """Recordings hold only real numbers."""
    return [x.dtype, tf.math.real(x), tf.math.imag(x)] if x.dtype.is_complex else x


def values(tf, *results):
    return [in_parts(tf, each) for each in results]


def with_gradients(tf, function, *arrays):
    inputs = [tf.constant(each) for each in arrays]
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        y = function(*inputs)
    draw = numbers if y.dtype.is_complex else reals
    gradients = tape.gradient(y, inputs, tf.constant(draw(*y.shape, seed=9, dtype=y.dtype.name)))
    return values(tf, y, *map(tf.convert_to_tensor, gradients))


def spectral_holomorphic_functions(tf):
    names = "exp expm1 log log1p sqrt rsqrt square reciprocal negative sigmoid sin cos tan sinh"
    names += " cosh tanh asin acos atan asinh acosh atanh"
    return {name: with_gradients(tf, getattr(tf.math, name), numbers(2)) for name in names.split()}


def spectral_parts(tf):
    names = ["real", "imag", "conj", "abs", "angle"]
    z = numbers(3, dtype="complex64")
    return [
        {name: with_gradients(tf, getattr(tf.math, name), z) for name in names},
        {name: getattr(tf.math, name)(tf.constant([-1.5, 2.0])) for name in names},
        with_gradients(tf, tf.complex, reals(2, 1), reals(3, seed=1)),
        with_gradients(tf, lambda x: tf.cast(x, tf.complex64), reals(2)),
        with_gradients(tf, tf.abs, np.zeros(1, complex)),
        values(tf, tf.sign(tf.constant([0j, 3 + 4j])), tf.cast(z, tf.complex128)),
    ]


def spectral_operators(tf):
    functions = [tf.add, tf.subtract, tf.multiply, tf.divide, tf.pow, tf.math.divide_no_nan]
    functions += [lambda x, y: 2j * x - y / 3 + 1.5, lambda x, y: x**2 + 2**y]
    return [with_gradients(tf, f, numbers(2, 1), numbers(2, seed=1)) for f in functions]


def spectral_reductions(tf):
    functions = [tf.reduce_sum, tf.reduce_mean, tf.reduce_prod, tf.cumsum]
    functions += [tf.math.reduce_variance, tf.math.reduce_std, tf.math.l2_normalize]
    z = numbers(2, 3)
    return [
        [with_gradients(tf, lambda x, f=f: f(x, 1), z) for f in functions],
        values(tf, tf.math.cumprod(z, 1, True, True), tf.math.reduce_euclidean_norm(z, 0)),
        values(tf, tf.math.squared_difference(z, z[0] * 2), tf.math.count_nonzero(z)),
        values(tf, *(tf.norm(z, order, axis) for order, axis in [(2, 1), (1, 0), (2, (0, 1))])),
    ]


def spectral_products(tf):
    functions = [
        lambda a, b: a @ b,
        lambda a, b: tf.matmul(a, b, adjoint_a=True, transpose_b=True),
        lambda a, b: tf.matmul(a, b, adjoint_b=True),
        lambda a, b: tf.linalg.matvec(a, b[0], adjoint_a=True),
        lambda a, b: tf.einsum("bij,jk->kb", a, b),
        lambda a, b: tf.linalg.adjoint(a) + tf.transpose(b, conjugate=True),
        lambda a, b: tf.gather(a, [1, 1], axis=1) * tf.linalg.trace(b),
    ]
    return [with_gradients(tf, f, numbers(2, 2, 2), numbers(2, 2, seed=1)) for f in functions]


def spectral_complex_solvers(tf):
    linalg = tf.linalg
    functions = [
        lambda a, b: linalg.solve(a, b, adjoint=True),
        lambda a, b: linalg.triangular_solve(a, b),
        lambda a, b: linalg.triangular_solve(a, b, lower=False, adjoint=True),
        lambda a, b: linalg.inv(a) * linalg.det(b),
        lambda a, b: linalg.cholesky(a @ linalg.adjoint(a) + b @ linalg.adjoint(b)),
        lambda a, b: linalg.svd(a + b, compute_uv=False),
        lambda a, b: tf.abs(linalg.svd(a[:2] + b[1:])[2]),
        lambda a, b: tf.abs(linalg.eigh(a + b + linalg.adjoint(a + b))[1]),
        lambda a, b: tf.abs(linalg.qr(a[:, :2] + b[:, 1:]).q),
    ]
    return [with_gradients(tf, f, numbers(3, 3), numbers(3, 3, seed=1)) for f in functions]


def spectral_fft(tf):
    names = ["fft", "ifft", "fft2d", "ifft2d", "fft3d", "ifft3d"]
    z = numbers(2, 2, 3, dtype="complex64")
    return [with_gradients(tf, getattr(tf.signal, name), z) for name in names]


def spectral_rfft(tf):
    signal, x, z = tf.signal, reals(2, 3, 4), numbers(2, 3, 3)
    return [
        with_gradients(tf, signal.rfft, reals(2, 5)),
        with_gradients(tf, lambda x: signal.rfft(x, [8]), reals(5, dtype="float32")),
        with_gradients(tf, signal.rfft2d, x[0]),
        with_gradients(tf, signal.irfft, z[0]),
        with_gradients(tf, lambda z: signal.irfft(z, [5]), z[0]),
        with_gradients(tf, signal.irfft2d, z[0]),
        values(tf, signal.rfft(x[0], [3]), signal.rfft2d(x[0], [4, 3]), signal.rfft3d(x)),
        values(tf, signal.irfft(z[0], [8]), signal.irfft2d(z[0], [2, 3]), signal.irfft3d(z)),
        values(tf, signal.rfft(tf.zeros([0, 4])), signal.fft(tf.zeros([2, 0], tf.complex64))),
    ]


def spectral_fftshift(tf):
    x = tf.reshape(tf.range(12), [3, 4])
    shifts = (tf.signal.fftshift, tf.signal.ifftshift)
    return [shift(x, axes) for shift in shifts for axes in (None, 0, [-1])]


def spectral_windows(tf):
    signal = tf.signal
    cosines = (signal.hann_window, signal.hamming_window)
    return [
        [
            window(n, periodic)
            for window in cosines
            for n in (1, 4, 5)
            for periodic in (True, False)
        ],
        [signal.kaiser_window(n, 4.0, tf.float64) for n in (1, 4, 5)],
        [signal.kaiser_bessel_derived_window(6), signal.vorbis_window(6), signal.hann_window(0)],
    ]


def spectral_frames(tf):
    signal, x = tf.signal, reals(2, 7)
    return [
        with_gradients(tf, lambda x: signal.frame(x, 3, 2), x),
        with_gradients(tf, lambda x: signal.frame(x, 4, 3, pad_end=True, pad_value=5), x),
        [signal.frame(x, 2, 1, True, axis=0), signal.frame(x, 9, 2), signal.frame(x, 2, 4)],
        [with_gradients(tf, lambda x, n=n: signal.overlap_and_add(x, n), x) for n in (3, 7)],
        signal.overlap_and_add(tf.ones([2, 3, 2], tf.int32), 1),
    ]


def spectral_stft(tf):
    signal, x = tf.signal, reals(14, dtype="float32")
    inverse_window = signal.inverse_stft_window_fn(2)
    return [
        with_gradients(tf, lambda x: signal.stft(x, 6, 4), x),
        values(tf, signal.stft(x, 5, 4, 4, None, pad_end=True), signal.stft(x[:3], 4, 2)),
        with_gradients(tf, lambda z: signal.inverse_stft(z, 6, 2), numbers(3, 5)),
        signal.inverse_stft(signal.stft(x, 5, 2), 5, 2, window_fn=inverse_window),
        signal.inverse_stft(numbers(2, 3), 6, 3, 4, None),
    ]


def spectral_dct(tf):
    x = reals(5, dtype="float32")
    kinds = [(1, None), *((kind, norm) for kind in (2, 3, 4) for norm in (None, "ortho"))]
    return [
        [with_gradients(tf, lambda x, k=k, n=n: tf.signal.dct(x, k, norm=n), x) for k, n in kinds],
        [tf.signal.idct(x, kind, n, norm=norm) for kind, norm in kinds for n in (3, 6)],
    ]


def spectral_mdct(tf):
    signal, x = tf.signal, reals(18, dtype="float32")
    return [
        with_gradients(tf, lambda x: signal.mdct(x, 8), x),
        signal.mdct(x, 8, None, pad_end=True, norm="ortho"),
        [signal.inverse_mdct(x[:12].reshape(3, 4), norm=norm) for norm in (None, "ortho")],
    ]


def spectral_mel(tf):
    signal = tf.signal
    return [
        signal.linear_to_mel_weight_matrix(3, 9),
        signal.linear_to_mel_weight_matrix(4, 6, tf.constant(16000), 0.0, 8000.0, tf.float64),
        with_gradients(tf, signal.mfccs_from_log_mel_spectrograms, reals(2, 5, dtype="float32")),
    ]


def spectral_eig(tf):
    z, x = numbers(2, 3, 3), reals(3, 3, dtype="float32")
    return [
        with_gradients(tf, tf.linalg.eigvals, z),
        with_gradients(tf, lambda z: tf.abs(tf.linalg.eig(z)[1]), z),
        with_gradients(
            tf, lambda x: tf.abs(tf.linalg.eig(x)[0]) ** 2 @ np.ones((3, 1), "f4"), x[None]
        ),
    ]


def spectral_lu(tf):
    linalg = tf.linalg
    factors, order = linalg.lu(reals(2, 3, 3))
    return [
        [factors, order, values(tf, *linalg.lu(numbers(3, 3), tf.int64))],
        with_gradients(
            tf, lambda a, b: linalg.lu_solve(a, order, b), np.eye(3) + reals(2, 3, 3), reals(3, 2)
        ),
        [linalg.lu_reconstruct(factors, order), linalg.lu_matrix_inverse(factors, order)],
    ]


def spectral_matrix_functions(tf):
    a = 3 * np.eye(3) + reals(2, 3, 3)
    return [
        [with_gradients(tf, f, a) for f in (tf.linalg.expm, tf.linalg.sqrtm)],
        values(tf, tf.linalg.logm(numbers(2, 2)), tf.linalg.sqrtm(numbers(2, 2))),
    ]


def spectral_tridiagonal(tf):
    linalg, a, b = tf.linalg, reals(2, 3, 4) + np.c_[[0, 3, 0]], reals(2, 4, 2, seed=1)
    rows = [tf.constant(each) for each in (a[0, 0, :3], a[0, 1], a[0, 2, 1:])]
    return [
        [
            with_gradients(tf, f, a, b)
            for f in (linalg.tridiagonal_solve, linalg.tridiagonal_matmul)
        ],
        linalg.tridiagonal_solve(rows, tf.constant(b[0, :, 0]), "sequence"),
        linalg.tridiagonal_solve(tf.constant(reals(4, 4)), tf.constant(b[0].T), "matrix", True),
    ]


def spectral_small_linalg(tf):
    linalg, x = tf.linalg, reals(2, 3)
    return [
        with_gradients(tf, linalg.cross, x, x[::-1]),
        with_gradients(tf, linalg.tensor_diag, x[:, :2]),
        with_gradients(tf, linalg.tensor_diag_part, reals(2, 1, 2, 1)),
        linalg.normalize(x, 1, axis=1),
        [linalg.matrix_rank([x, x * [[1], [0]]]), linalg.matrix_rank(x, 1.0)],
    ]


MISTAKES = {
    "fft_of_reals": lambda tf: tf.signal.fft(tf.ones([4], tf.int32)),
    "rfft_of_complex": lambda tf: tf.signal.rfft(tf.constant([1j])),
    "mixed_parts": lambda tf: tf.complex(tf.ones([]), tf.ones([], tf.float64)),
    "mixed_dtypes": lambda tf: tf.constant(1j) * tf.constant(1.0),
    "dct_type": lambda tf: tf.signal.dct([1.0, 2.0], 5),
    "mel_edges": lambda tf: tf.signal.linear_to_mel_weight_matrix(upper_edge_hertz=5000.0),
    "singular_lu": lambda tf: tf.linalg.lu(tf.ones([2, 2])),
    "oblong_eig": lambda tf: tf.linalg.eig(tf.ones([2, 3])),
}
globals().update({f"spectral_mistake_{name}": case for name, case in MISTAKES.items()})
