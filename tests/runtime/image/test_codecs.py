"""Files of images and sounds. op_cases/images.py compares their contents with TensorFlow's."""

import subprocess
import sys

import image_files as files
import numpy as np
import pytest

import tapeflow as tf

Invalid = tf.errors.InvalidArgumentError
IMAGES = [files.PNGS[4], files.deep_png(3), files.JPEG, files.GIF, files.BMP, files.WEBP]


def run(code, *arguments):
    command = [sys.executable, "-c", f"import sys, tapeflow as tf\n{code}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_loses_nothing(channels):
    pixels, deep = files.PIXELS[..., :channels], files.DEEP[..., :channels]
    np.testing.assert_array_equal(tf.io.decode_png(tf.io.encode_png(pixels)), pixels)
    np.testing.assert_array_equal(tf.io.decode_png(files.deep_png(channels), 0, tf.uint16), deep)


def test_gray_of_16_bits_is_written_whole():
    gray = files.DEEP[..., :1]
    np.testing.assert_array_equal(tf.io.decode_png(tf.io.encode_png(gray), 0, tf.uint16), gray)


def test_an_image_without_alpha_is_opaque():
    assert (tf.io.decode_png(files.PNGS[0], 4)[..., 3].numpy() == 255).all()


def test_wav_loses_nothing():
    assert tf.audio.encode_wav(*tf.audio.decode_wav(files.WAV)).numpy() == files.WAV


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")  # Pillow's
@pytest.mark.parametrize("data", [*IMAGES, files.WAV], ids=lambda data: repr(data[:4]))
def test_a_damaged_file_decodes_or_is_refused(data, monkeypatch):
    monkeypatch.setattr("PIL.Image.MAX_IMAGE_PIXELS", 10_000)
    decode = tf.audio.decode_wav if data is files.WAV else tf.io.decode_image
    with pytest.raises(Invalid):
        decode(data[: len(data) * 9 // 10 - 20])
    rng, refused = np.random.default_rng(0), 0
    for place in rng.integers(len(data), size=150):
        try:
            decode(data[:place] + rng.bytes(1) + data[place + 1 : rng.choice([place, len(data)])])
        except Invalid:
            refused += 1
    assert refused


def test_a_huge_size_is_refused_from_the_header():
    with pytest.raises(Invalid, match="MAX_IMAGE_PIXELS"):
        tf.io.decode_png(files.deep_png(3, size=(60_000, 60_000)))


def test_the_limit_counts_every_frame(monkeypatch):
    monkeypatch.setattr("PIL.Image.MAX_IMAGE_PIXELS", 40)
    assert tf.io.decode_image(files.GIF, expand_animations=False).shape == (5, 7, 3)
    with pytest.raises(Invalid, match="105 pixels"):
        tf.io.decode_gif(files.GIF)


def test_other_formats_are_not_opened():
    with pytest.raises(Invalid, match="expected PNG, JPEG, GIF, BMP, WEBP"):
        tf.io.decode_image(files.file_of(files.PIXELS, "TIFF"))
    with pytest.raises(Invalid, match="16 bits, not 8"):
        tf.audio.decode_wav(files.wav_of(files.PIXELS[0]))


def test_without_pillow_only_the_codecs_fail():
    code = "sys.modules['PIL'] = None; print(tf.image.resize([[[1]]], (2, 2)).shape)"
    result = run(f"{code}; tf.io.decode_png(b'')")
    assert result.stdout.strip() == "(2, 2, 1)"
    assert "pip install 'tapeflow[image]'" in result.stderr


def test_a_saved_function_decodes_in_a_new_process(tmp_path):
    @tf.function(input_signature=[tf.TensorSpec([], tf.string)])
    def shapes(file):
        pixels = tf.image.resize(tf.io.decode_image(file, 3), (4, 4))
        sound = tf.audio.decode_wav(tf.audio.encode_wav(pixels[0], 8000)).audio
        chosen = tf.image.non_max_suppression(pixels[..., 0], pixels[0, :, 0], 1)
        return tf.concat([tf.shape(each) for each in (pixels, sound, chosen)], 0)

    module = tf.Module()
    module.shapes = shapes
    tf.saved_model.save(module, tmp_path)
    result = run(f"print(tf.saved_model.load(sys.argv[1]).shapes({files.BMP!r}).numpy())", tmp_path)
    assert result.stdout.strip() == "[4 4 3 4 3 1]", result.stderr


def test_a_graph_reads_and_writes_at_each_run(tmp_path):
    path = tmp_path / "new folder" / "caf\u00e9"

    @tf.function
    def doubled():
        tf.io.write_file(path, tf.io.read_file(path) + tf.io.read_file(str(path)))
        return tf.io.read_file(path)

    tf.io.write_file(path, b"\0\r\n")
    assert [doubled().numpy() for _ in range(2)] == [b"\0\r\n" * 2, b"\0\r\n" * 4]


@pytest.mark.parametrize("access", [tf.io.read_file, lambda path: tf.io.write_file(path, "")])
def test_no_saved_function_reaches_files(access, tmp_path):
    module = tf.Module()
    module.f = tf.function(access, [tf.TensorSpec([], tf.string)])
    with pytest.raises(ValueError, match="cannot be saved"):
        tf.saved_model.save(module, tmp_path)
