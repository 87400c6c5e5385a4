"""tf.image in graphs, files and gradients. Its values are in conformance/cases/image.py."""

import numpy as np
import onnxruntime
import pytest
from comparing import difference

import tapeflow as tf

X = np.random.default_rng(0).uniform(size=(2, 9, 6, 3)).astype(np.float32)
METHODS = [value for name, value in vars(tf.image.ResizeMethod).items() if name.isupper()]
BOXES = [[0.1, 0.2, 0.8, 1.1]]
OPS = {
    **{
        method: lambda x, method=method: tf.image.resize(x, (4, 7), method, antialias=True)
        for method in METHODS
    },
    "plain bilinear": lambda x: tf.image.resize(x, (4, 7)),
    "plain bicubic": lambda x: tf.image.resize(x, (4, 7), "bicubic"),
    "in proportion": lambda x: tf.image.resize(x, (4, 7), preserve_aspect_ratio=True),
    "resize_with_pad": lambda x: tf.image.resize_with_pad(x, 4, 7),
    "resize_with_crop_or_pad": lambda x: tf.image.resize_with_crop_or_pad(x, 4, 7),
    "central_crop": lambda x: tf.image.central_crop(x, 0.5),
    "rot90": lambda x: tf.image.rot90(x, tf.shape(x)[-1]),
    "crop_and_resize": lambda x: tf.image.crop_and_resize(x, BOXES, [1], (3, 3)),
    "adjust_hue": lambda x: tf.image.adjust_hue(x, 0.2),
    "adjust_contrast": lambda x: tf.image.adjust_contrast(x, 0.2),
    "rgb_to_grayscale": tf.image.rgb_to_grayscale,
    "per_image_standardization": tf.image.per_image_standardization,
    "ssim": lambda x: tf.image.ssim(x, x * x, 1.0, filter_size=3),
    "extract_patches": lambda x: tf.image.extract_patches(x, 2, 2, 1, "SAME"),
}
each_op = pytest.mark.parametrize("op", OPS.values(), ids=OPS)


def assert_close(got, want):
    assert difference([np.asarray(got)], [np.asarray(want)]) is None


@each_op
@pytest.mark.parametrize("shape", [[None] * 4, None], ids=["sizes", "rank"])
def test_a_saved_graph_takes_any_size(op, shape, tmp_path):
    module = tf.Module()
    module.f = tf.function(op, [tf.TensorSpec(shape)], autograph=False)
    tf.saved_model.save(module, tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    for x in (X, X[:, :5, :4]):
        assert_close(loaded.f(x), op(tf.constant(x)))


@each_op
def test_onnx_gives_the_same(op, tmp_path):
    tf.onnx.export(tf.function(op), tmp_path / "m.onnx", [tf.TensorSpec([None, None, None, 3])])
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    assert_close(session.run(None, {session.get_inputs()[0].name: X})[0], op(tf.constant(X)))


@each_op
def test_the_gradient_is_the_slope(op):
    def total(x):
        return tf.reduce_sum(tf.sin(tf.cast(op(x), tf.float64)))

    x, step = tf.constant(X), np.float32(1e-3) * X[::-1]
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = total(x)
    change = float(tf.reduce_sum(tape.gradient(y, x) * step))
    assert change == pytest.approx(float(total(x + step) - total(x - step)) / 2, rel=0.03, abs=2e-6)


@pytest.mark.parametrize("method", METHODS)
def test_a_traced_resize_knows_its_size(method):
    resized = tf.function(lambda x: tf.image.resize(x, (4, 7), method))
    result = resized.get_concrete_function(tf.TensorSpec([None, None, 3])).structured_outputs
    assert result.shape.as_list() == [4, 7, 3]


@pytest.mark.parametrize("method", METHODS)
def test_an_empty_batch_resizes(method):
    assert tf.image.resize(X[:0], (4, 7), method).shape == (0, 4, 7, 3)


def test_white_stays_white():
    assert (tf.image.resize(np.full((7, 9, 1), 255, np.uint8), (11, 4)).numpy() == 255).all()


def test_a_thin_image_keeps_a_row():
    thin = tf.ones((1, 100, 1))
    assert tf.image.resize(thin, (8, 8), preserve_aspect_ratio=True).shape == (1, 8, 1)
    assert tf.image.resize_with_pad(thin, 8, 8).numpy().sum() == 8


@pytest.mark.parametrize("dtype", [tf.uint8, tf.int16, tf.int32, tf.uint32, tf.int64, tf.uint64])
def test_conversion_never_wraps(dtype):
    converted = tf.image.convert_image_dtype([-2.0, 0.0, 1.0, 2.0], dtype).numpy().tolist()
    assert converted == [dtype.min, 0, dtype.max, dtype.max]


def test_the_variation_of_bytes_does_not_wrap():
    assert int(tf.image.total_variation(np.uint8([[[200], [0], [200]]]))) == 400


def test_a_box_must_name_an_image_of_the_batch():
    for index in (-1, 2):
        with pytest.raises(tf.errors.InvalidArgumentError, match="box_indices"):
            tf.image.crop_and_resize(X, BOXES, [index], (2, 2))


@pytest.mark.parametrize("noise", ["uniform", "gaussian"])
def test_a_glimpse_outside_is_noise_within_the_range_of_each_image(noise):
    tf.random.set_seed(0)
    lows = np.float32([0, 10]).reshape(2, 1, 1, 1)
    found = tf.image.extract_glimpse(X + lows, (5, 5), [[9, 9]] * 2, noise=noise).numpy() - lows
    assert 0 <= found.min() < 0.2 < 0.8 < found.max() <= 1
