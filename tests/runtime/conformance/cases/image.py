"""tf.image and tf.audio, and the windows and blocks of tf.nn."""

import numpy as np
from _data import mixed, raises

METHODS = [
    "bilinear",
    "nearest",
    "bicubic",
    "area",
    "lanczos3",
    "lanczos5",
    "gaussian",
    "mitchellcubic",
]


def picture(tf, *shape, dtype="float32", seed=0):
    """Values without ties, in [0, 1) or as bytes."""
    count = int(np.prod(shape))
    values = ((np.arange(count) + seed) ** 2 * 0.6180339887 + 0.05) % 1
    return tf.constant((values * (256 if dtype == "uint8" else 1)).reshape(shape).astype(dtype))


def with_gradients(tf, function, *xs):
    with tf.GradientTape() as tape:
        tape.watch(xs)
        y = function(*xs)
        loss = tf.reduce_sum(tf.sin(y))
    return y, tape.gradient(loss, list(xs))


def image_resize_methods(tf):
    x = picture(tf, 7, 3, 1)
    return [
        tf.image.resize(x, (3, 5), method, antialias=antialias)
        for method in METHODS
        for antialias in (False, True)
    ]


def image_resize_gradients(tf):
    return [
        with_gradients(
            tf, lambda x, m=method: tf.image.resize(x, (2, 4), m), picture(tf, 1, 5, 3, 1)
        )
        for method in METHODS
        if method != "area"  # TensorFlow has no gradient for it.
    ]


def image_resize_dtypes(tf):
    return [
        tf.image.resize(picture(tf, 2, 3, 1, dtype=dtype), tf.constant([3, 2]), method)
        for dtype in ("uint8", "float16", "float64")
        for method in ("bilinear", tf.image.ResizeMethod.NEAREST_NEIGHBOR)
    ]


def image_resize_keeping_proportions(tf):
    x = picture(tf, 5, 8, 1)
    return (
        tf.image.resize(x, (4, 4), preserve_aspect_ratio=True),
        tf.image.resize_with_pad(x, 6, 4),
        tf.image.resize_with_pad(x[None], 3, 9, "nearest"),
        tf.image.resize_with_crop_or_pad(x, 8, 3),
    )


def image_flips_and_crops(tf):
    return [
        (
            [tf.image.rot90(x, k) for k in (-1, 0, 1, tf.constant(6))],
            [tf.image.flip_left_right(x), tf.image.flip_up_down(x), tf.image.transpose(x)],
            [tf.image.central_crop(x, fraction) for fraction in (0.2, 0.6, 1.0)],
            tf.image.crop_to_bounding_box(x, 1, 2, 1, 3),
            tf.image.pad_to_bounding_box(x, 1, 0, 4, 6),
        )
        for x in (picture(tf, 2, 5, 2, dtype="uint8"), picture(tf, 2, 3, 5, 1, dtype="uint8"))
    ]


def image_crop_and_resize(tf):
    boxes = tf.constant([[0.1, 0.2, 0.8, 0.9], [0.9, -0.2, 0.3, 0.7]])
    return with_gradients(
        tf,
        lambda x, at: tf.image.crop_and_resize(x, at, [1, 0], (2, 3)),
        picture(tf, 2, 3, 4, 1),
        boxes,
    )


def image_convert_dtype(tf):
    convert, levels = tf.image.convert_image_dtype, tf.constant([0, 1, 127, 255], tf.uint8)
    shares = tf.constant([-0.2, 0, 0.3, 0.999, 1, 1.4])
    return (
        [
            convert(levels, dtype)
            for dtype in (tf.float16, tf.float64, tf.int8, tf.uint16, tf.int32)
        ],
        [convert(shares, dtype, saturate=True) for dtype in (tf.uint8, tf.int16, tf.float64)],
        convert(tf.constant([-300, 5, 32767], tf.int16), tf.uint8, saturate=True),
    )


def image_colour_spaces(tf):
    names = "rgb_to_hsv hsv_to_rgb rgb_to_yuv yuv_to_rgb rgb_to_yiq yiq_to_rgb rgb_to_grayscale"
    x = picture(tf, 2, 2, 3)
    return [getattr(tf.image, name)(x) for name in names.split()], tf.image.grayscale_to_rgb(
        x[..., :1]
    )


def image_adjustments(tf):
    return [
        (
            tf.image.adjust_brightness(x, 0.21),
            tf.image.adjust_contrast(x, 1.7),
            tf.image.adjust_gamma(x, 0.7, 1.1),
            tf.image.adjust_hue(x, 0.37),
            tf.image.adjust_saturation(x, 0.43),
            tf.image.rgb_to_grayscale(x),
            tf.image.per_image_standardization(x),
        )
        for x in (picture(tf, 2, 1, 2, 3), picture(tf, 2, 2, 3, dtype="uint8"), tf.ones((1, 2, 3)))
    ]


def image_measures(tf):
    a, b = (picture(tf, 2, 4, 5, 2, seed=seed) for seed in (0, 3))
    return (
        tf.image.psnr(a, b, 1.0),
        tf.image.psnr(*(picture(tf, 3, 3, 1, dtype="uint8", seed=seed) for seed in (0, 3)), 255),
        tf.image.ssim(a, b, 1.0, filter_size=3),
        tf.image.ssim(a[0], b[0], 1.0, filter_size=3, return_index_map=True),
        [tf.image.total_variation(x) for x in (a, a[0])],
        tf.image.image_gradients(a[:1, :2]),
        tf.image.sobel_edges(a[:1, :3, :3]),
    )


def image_stateless_changes(tf):
    image, x = tf.image, picture(tf, 4, 2, 2, 3, dtype="uint8")
    return [
        (
            image.stateless_random_flip_left_right(x, seed),
            image.stateless_random_flip_up_down(x[0], seed),
            image.stateless_random_brightness(x[0], 0.2, seed),
            image.stateless_random_hue(x[0], 0.2, seed),
            image.stateless_random_contrast(x[0], 0.5, 2, seed),
            image.stateless_random_saturation(x[0], 0.5, 2, seed),
            image.stateless_random_jpeg_quality(x[0], 20, 90, seed),
            image.stateless_random_crop(x, (2, 1, 2, 3), seed),
        )
        for seed in ([1, 2], [5, 0])
    ]


def image_seeded_changes(tf):
    tf.random.set_seed(3)
    image, x = tf.image, picture(tf, 4, 2, 2, 3, dtype="uint8")
    return (
        [image.random_flip_left_right(x), image.random_flip_up_down(x[0], seed=1)],
        [image.random_brightness(x[0], 0.2), image.random_hue(x[0], 0.2)],
        [image.random_contrast(x[0], 0.5, 2), image.random_saturation(x[0], 0.5, 2)],
        image.random_jpeg_quality(x[0], 20, 90),
        image.random_crop(x, (2, 1, 2, 3)),
    )


def image_suppression(tf):
    corners, scores = picture(tf, 2, 9, 2), picture(tf, 2, 9, seed=40)
    boxes = tf.concat([corners, corners + 0.5], -1)
    return (
        tf.image.non_max_suppression(boxes[0], scores[0], 5, 0.2),
        tf.image.non_max_suppression_with_scores(boxes[0], scores[0], 9, 0.2, 0.1, 0.5),
        tf.image.non_max_suppression_overlaps(picture(tf, 9, 9), scores[0], 4, 0.7),
        tf.image.non_max_suppression_padded(boxes[0], scores[0], 8, 0.2),
        tf.image.non_max_suppression_padded(boxes, scores, 8, 0.2, 0.1, True),
        tuple(tf.image.combined_non_max_suppression(boxes[:, :, None], corners, 2, 3, 0.2)),
    )


def image_files(tf):
    x, sound = picture(tf, 2, 3, 3, dtype="uint8"), mixed(tf, 3, 2)
    png, jpeg = tf.io.encode_png(x), tf.io.encode_jpeg(x)
    return (
        [tf.io.decode_png(png, 4), tf.io.decode_image(png, 1, tf.float32), tf.io.decode_jpeg(png)],
        tf.io.extract_jpeg_shape(jpeg),
        tf.image.adjust_jpeg_quality(picture(tf, 3, 6, 3, dtype="uint8"), 90),
        tuple(tf.audio.decode_wav(tf.audio.encode_wav(sound, 8000), 3, 4)),
    )


GIF = (
    "47494638376102000200810000cfeb0f5f82c23b51deb6273b2c000000000200020000080700030018202020"
    "0021f90401000004002c000000000200020081cfeb0f5f82c23b51deb6273b080700070808002020003b"
)
BMP = (
    "424d460000000000000036000000280000000200000002000000010018000000000010000000c40e0000c40e"
    "000000000000000000003b27b6de513b0000c2825f0febcf0000"
)
WEBP = (
    "524946463c000000574542505650384c300000002f014000001f202420fe68baff671c1208103356f5c9b021"
    "1020128cb8b62664fee3d8c2c840266d1b6abb6b11fd8f1d"
)


def image_other_files(tf):
    gif, bmp, webp = map(bytes.fromhex, (GIF, BMP, WEBP))
    jpeg = tf.io.encode_jpeg(picture(tf, 5, 6, 1, dtype="uint8"), quality=80)
    return (
        [tf.io.decode_gif(gif), tf.io.decode_bmp(bmp), tf.io.decode_webp(webp)],
        [tf.io.decode_image(file) for file in (gif, bmp, webp)],
        tf.io.decode_and_crop_jpeg(jpeg, [1, 2, 3, 2]),
    )


def image_glimpses_and_outlines(tf):
    x = picture(tf, 1, 5, 6, 1)
    return (
        tf.image.extract_glimpse(x, (3, 2), [[0.9, -0.2]], noise="zero"),
        tf.image.extract_glimpse(x, (2, 2), [[1, 2]], centered=False, normalized=False),
        tf.image.draw_bounding_boxes(x, [[[0.3, 0.2, 1.5, 0.9]]], [[7.0]]),
    )


def image_convolutions(tf):
    x, filters, nn = mixed(tf, 1, 4, 3, 2), mixed(tf, 2, 2, 2, 2, seed=1), tf.nn
    return (
        nn.convolution(x, filters, padding="SAME", dilations=2),
        nn.convolution(x[0], filters[0], 2),
        nn.conv_transpose(x, filters, (1, 5, 4, 2), 1, "VALID"),
        nn.conv3d_transpose(x[None], filters[None], (1, 1, 4, 3, 2), 1),
        nn.atrous_conv2d(x, filters, 2, "VALID"),
        nn.atrous_conv2d_transpose(x, filters, (1, 4, 3, 2), 2, "SAME"),
        nn.separable_conv2d(x, filters, mixed(tf, 1, 1, 4, 3), [1, 2, 2, 1], "SAME"),
    )


def image_windows(tf):
    x, filters, ones, nn = picture(tf, 1, 4, 3, 2), picture(tf, 2, 2, 2), [1, 1, 1, 1], tf.nn
    return (
        [nn.pool(x, (2, 2), kind, dilations=(2, 1)) for kind in ("AVG", "MAX")],
        tuple(nn.max_pool_with_argmax(x, 2, 2, "SAME")),
        [op(x, filters, ones, "SAME", "NHWC", ones) for op in (nn.dilation2d, nn.erosion2d)],
        with_gradients(tf, lambda x: nn.local_response_normalization(x, 1, 2, 0.5, 0.7), x),
        tf.image.extract_patches(x, [1, 2, 2, 1], [1, 2, 2, 1], ones, "SAME"),
        tf.extract_volume_patches(x[None], [1, 1, 2, 3, 1], [1] * 5, "VALID"),
    )


def image_blocks(tf):
    x = picture(tf, 2, 2, 2, 4, dtype="uint8")
    return (
        [tf.nn.space_to_depth(x, 2), tf.nn.depth_to_space(x, 2)],
        [tf.space_to_batch(x, [3], [[0, 1]]), tf.batch_to_space(x, [1, 2], [[1, 0], [0, 1]])],
    )


def image_mistakes(tf):
    x, image, invalid = picture(tf, 4, 4, 3), tf.image, tf.errors.InvalidArgumentError
    return [
        raises(ValueError, lambda: image.resize(x[0], (2, 2))),
        raises(ValueError, lambda: image.resize(x, (2, 2, 3))),
        raises(invalid, lambda: image.resize(x, (0, 2))),
        raises(ValueError, lambda: image.resize(x, (2, 2), "cubic")),
        raises(ValueError, lambda: image.crop_to_bounding_box(x, 3, 0, 2, 2)),
        raises(ValueError, lambda: image.pad_to_bounding_box(x, 1, 0, 4, 4)),
        raises(ValueError, lambda: image.central_crop(x, 1.5)),
        raises(invalid, lambda: image.crop_and_resize(x[None], [[0.0, 0, 1, 1]], [0, 0], (2, 2))),
        raises(ValueError, lambda: image.random_contrast(x, 2, 1)),
        raises(invalid, lambda: image.random_crop(x, (5, 1, 3))),
        raises(invalid, lambda: image.non_max_suppression(x[0, :, :2], x[0, :, 0], 2)),
        raises(invalid, lambda: tf.io.decode_image(b"no image")),
        raises(invalid, lambda: tf.audio.decode_wav(b"no sound")),
        raises(tf.errors.NotFoundError, lambda: tf.io.read_file("no such file")),
        raises(invalid, lambda: tf.nn.space_to_depth(x[None], 3)),
    ]
