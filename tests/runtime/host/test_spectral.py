"""What the recordings from TensorFlow do not show of complex maths, tf.signal and tf.linalg."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.fft
import scipy.linalg
from conformance.cases.spectral import numbers, reals

import tapeflow as tf

signal, linalg = tf.signal, tf.linalg
SQUARE, SOUND = numbers(2, 3, 3) + np.diag([1, 3, 5]), reals(2, 12)
FUNCTIONS = {
    "arithmetic": (lambda z: tf.tanh(z * z[0]) / (z + 9) - tf.sigmoid(z) ** z[:, :1], SQUARE / 4),
    "parts": (lambda z: tf.complex(tf.math.angle(z), abs(z)) * tf.sign(tf.math.conj(z)), SQUARE),
    "products": (lambda z: tf.math.cumprod(z, 1, True) * tf.reduce_prod(z, [0, -1]), SQUARE / 2),
    "matmul": (lambda z: tf.matmul(z, z[0], adjoint_a=True), SQUARE),
    "det": (linalg.det, SQUARE),
    "slogdet": (lambda z: tf.stack(linalg.slogdet(z)), SQUARE),
    "lstsq": (lambda z: linalg.lstsq(z[..., :2], z), SQUARE),
    "qr": (lambda z: tf.concat(linalg.qr(z), 1), SQUARE),
    "svd": (lambda z: linalg.svd(z)[1] @ linalg.adjoint(linalg.svd(z)[2]), SQUARE),
    "eigh": (lambda z: abs(linalg.eigh(z)[1]), SQUARE),
    "eig": (lambda z: abs(linalg.eig(z)[1]), SQUARE),
    "eigvals of reals": (linalg.eigvals, SQUARE.real),
    "lu": (lambda z: linalg.lu(z[:, ::-1]).lu, SQUARE),
    "expm": (linalg.expm, SQUARE / 4),
    "logm": (linalg.logm, SQUARE),
    "sqrtm": (linalg.sqrtm, SQUARE.real),
    "tridiagonal": (lambda z: linalg.tridiagonal_solve(z, z, "matrix"), SQUARE),
    "fft": (lambda z: signal.ifft(signal.fft2d(signal.fftshift(z)) ** 2), SQUARE / 4),
    "rfft cut short": (lambda x: signal.rfft(x, [7]), SOUND),
    "rfft3d": (lambda x: signal.rfft3d(x, [3, 2, 4]), SQUARE.real),
    "irfft padded": (lambda z: signal.irfft(z, [9]), SQUARE),
    "irfft3d": (lambda z: signal.irfft3d(z, [1, 4, 2]), SQUARE),
    "stft": (lambda x: signal.inverse_stft(signal.stft(x, 5, 2, pad_end=True) ** 2, 5, 2), SOUND),
    "mdct": (lambda x: signal.inverse_mdct(signal.mdct(x, 8) ** 2), SOUND),
    "dct": (lambda x: signal.idct(signal.dct(x, 1), 2, 7, norm="ortho"), SOUND),
    "mfcc": (signal.mfccs_from_log_mel_spectrograms, SOUND),
}
each_function = pytest.mark.parametrize(("function", "array"), FUNCTIONS.values(), ids=FUNCTIONS)


def loss_of(function):
    def loss(x):
        y = tf.reshape(tf.cast(function(x), tf.complex128), [-1])
        weights = tf.exp(tf.cast(tf.range(tf.size(y)), y.dtype) * 1j)
        return tf.reduce_sum(tf.sin(tf.math.real(y * weights)))

    return loss


def gradient_of(function):
    def gradient(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            loss = loss_of(function)(x)
        return tape.gradient(loss, x)

    return gradient


@each_function
def test_two_orders_of_gradients_match_differences(function, array):
    direction = (numbers if array.dtype.kind == "c" else reals)(*array.shape, seed=3)
    for f in (function, gradient_of(function)):
        above, below = (loss_of(f)(tf.constant(array + h * direction)) for h in (1e-7, -1e-7))
        slope = np.vdot(gradient_of(f)(tf.constant(array)), direction).real
        assert slope == pytest.approx(float(above - below) / 2e-7, rel=1e-5, abs=1e-6)


@each_function
def test_forward_mode_matches_differences(function, array):
    x, direction = tf.constant(array), array[::-1] / 5
    with tf.autodiff.ForwardAccumulator(x, direction) as accumulator:
        y = function(x)
    above, below = (function(x + h * direction) for h in (1e-6, -1e-6))
    np.testing.assert_allclose(accumulator.jvp(y), (above - below) / 2e-6, 1e-5, 1e-6)


@each_function
def test_a_saved_graph_of_unknown_sizes_has_the_same_gradient(function, array, tmp_path):
    model, x = tf.Module(), tf.constant(array)
    model.f = tf.function(function, input_signature=[tf.TensorSpec([None] * x.ndim, x.dtype)])
    tf.saved_model.save(model, tmp_path)
    loaded = tf.saved_model.load(tmp_path).f
    np.testing.assert_allclose(loaded(x), function(x), 1e-9, 1e-12)
    np.testing.assert_allclose(gradient_of(loaded)(x), gradient_of(function)(x), 1e-7, 1e-9)


def test_every_family_loads_in_a_new_process(tmp_path):
    def body(x):
        solved = linalg.tridiagonal_solve(x, linalg.expm(x), "matrix")
        return abs(signal.rfft(solved * signal.kaiser_window(tf.shape(x)[0]))) + abs(tf.eigvals(x))

    model = tf.Module()
    model.f = tf.function(body, input_signature=[tf.TensorSpec([None, None])])
    tf.saved_model.save(model, tmp_path)
    code = "import sys, tapeflow as tf; print(tf.saved_model.load(sys.argv[1]).f([[1.0]]).numpy())"
    output = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True)
    assert output.strip() == str(body(tf.ones([1, 1])).numpy())


def test_gradients_flow_through_complex_control_flow_and_recomputation():
    def cube(z):
        scale, power = tf.constant(1j), z
        for _ in tf.range(2):
            power = power * z * scale if abs(z[0]) > 0 else power
        return power

    z = tf.constant(numbers(3))
    expected = gradient_of(lambda z: -(z**3))(z)
    for f in (cube, tf.function(cube), tf.recompute_grad(cube)):
        for run in (gradient_of(f), tf.function(gradient_of(f))):
            np.testing.assert_allclose(run(z), expected)


def test_lengths_may_be_known_only_when_a_graph_runs():
    def features(x, length, step):
        power = abs(signal.stft(x, length, step))
        return power @ signal.linear_to_mel_weight_matrix(step, tf.shape(power)[-1])

    specs = [tf.TensorSpec(None), tf.TensorSpec([], tf.int32), tf.TensorSpec([], tf.int32)]
    traced, x = tf.function(features, input_signature=specs), SOUND.astype("f4")
    for length in (1, 4, 5):
        np.testing.assert_allclose(traced(x, length, 3), features(x, length, 3), 1e-6)
    with pytest.raises(tf.errors.InvalidArgumentError, match="frame_step must be positive"):
        traced(x, 4, 0)


@pytest.mark.parametrize("kind", [2, 3, 4])
def test_the_dct_keeps_double_precision(kind):
    expected = scipy.fft.dct(SOUND, kind, norm="ortho")
    np.testing.assert_allclose(signal.dct(SOUND, kind, norm="ortho"), expected, atol=1e-14)


def test_lu_is_lapacks():
    a = reals(40, 40) + 1e-3 * np.sin(np.arange(1600)).reshape(40, 40)
    np.testing.assert_allclose(linalg.lu(a).lu, scipy.linalg.lu_factor(a)[0], atol=1e-11)


@pytest.mark.parametrize("shape", [(0, 2, 2), (2, 0, 0)])
def test_stacks_may_be_empty(shape):
    z = tf.zeros(shape, tf.complex64)
    functions = [linalg.inv, linalg.cholesky, linalg.expm, signal.fft2d, lambda z: z @ z]
    functions += [lambda z: linalg.eig(z)[1], lambda z: linalg.lu(z).lu, lambda z: linalg.qr(z).q]
    assert [f(z).shape for f in functions] == [shape] * len(functions)


def test_a_real_matrix_without_a_real_root_gives_nan_and_a_singular_one_its_root():
    column = reals(3, 1, dtype="float32")
    singular, negative = column @ column.T, -np.eye(3, dtype="f4")
    roots = linalg.sqrtm([singular, negative]).numpy()
    np.testing.assert_allclose(roots[0] @ roots[0], singular, atol=1e-5)
    assert np.isnan(roots[1]).all()


def test_a_missing_scipy_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "scipy.linalg", None)
    with pytest.raises(ImportError, match=r"tapeflow\[linalg\]"):
        linalg.expm(tf.eye(2))


def test_adam_steps_against_a_complex_gradient():
    z = tf.Variable([1 + 1j])
    tf.optimizers.Adam(0.1).apply([tf.constant([3 + 4j])], [z])
    np.testing.assert_allclose(z, [0.94 + 0.92j], 1e-5)
