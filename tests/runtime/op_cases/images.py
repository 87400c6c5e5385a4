import image_files as files
import numpy as np

from op_cases import case, floats, ints, strings, uniform

X, BYTES = floats(2, 7, 9, 3), ints(2, 7, 9, 3, high=256, dtype=np.uint8)

for size in ([3, 13], [15, 4], [1, 9]):
    g = floats(2, *size, 3)
    for grid in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
        case(
            "ResizeBilinear ResizeBicubic ResizeNearestNeighbor",
            images=X,
            size=np.int32(size),
            **grid,
        )
        case("ResizeBilinearGrad ResizeBicubicGrad", grads=g, original_image=X, **grid)
        case("ResizeNearestNeighborGrad", grads=g, size=np.int32([7, 9]), **grid)
    case("ResizeArea", images=X, size=np.int32(size))
    case("ResizeArea", images=BYTES, size=size, align_corners=size[0] > 1)
case("ResizeBilinear ResizeBicubic ResizeNearestNeighbor", images=BYTES, size=[3, 4])

_MOVED = {"scale": np.float32([0.43, 1.7]), "translation": np.float32([0.3, -2.2])}
for kernel in [
    "lanczos1",
    "lanczos3",
    "lanczos5",
    "gaussian",
    "box",
    "triangle",
    "keyscubic",
    "mitchellcubic",
]:
    for antialias in (False, True):
        case(
            "ScaleAndTranslate",
            images=X,
            size=[5, 12],
            kernel_type=kernel,
            antialias=antialias,
            **_MOVED,
        )
case("ScaleAndTranslateGrad", grads=floats(2, 5, 12, 3), original_image=X, **_MOVED)

_CROPS = {"boxes": uniform(4, 4, low=-0.2, high=1.2), "box_ind": np.int32([1, 0, 1, 1])}
for method in ("bilinear", "nearest"):
    case("CropAndResize", image=X, crop_size=np.int32([4, 5]), method=method, **_CROPS)
    case(
        "CropAndResize",
        image=BYTES,
        crop_size=[1, 2],
        method=method,
        extrapolation_value=7,
        **_CROPS,
    )
    case(
        "CropAndResizeGradImage",
        grads=floats(4, 4, 5, 3),
        image_size=X.shape,
        T="float32",
        method=method,
        **_CROPS,
    )
case("CropAndResizeGradBoxes", grads=floats(4, 4, 5, 3), image=X, **_CROPS)
case("CropAndResize", image=X, boxes=floats(0, 4), box_ind=ints(0), crop_size=[2, 2])

_MATRICES = np.float32(
    [[2.1, -1.3, -3.1, 1.7, 2.3, -9.2, 0, 0], [1, 0.2, 1, -0.3, 1.1, 2.1, -0.25, 0.031]]
)
for interpolation in ("NEAREST", "BILINEAR"):
    _warp = {"output_shape": np.int32([8, 10]), "interpolation": interpolation}
    for mode in ("CONSTANT", "NEAREST", "REFLECT", "WRAP"):
        case(
            "ImageProjectiveTransformV3",
            images=X,
            transforms=_MATRICES,
            fill_value=3.0,
            fill_mode=mode,
            **_warp,
        )
    case("ImageProjectiveTransformV2", images=BYTES, transforms=_MATRICES[:1], **_warp)

_COLOURS = np.concatenate(
    [uniform(1, 9, 3), np.float32([np.indices((2, 2, 2)).reshape(3, 8).T])], 1
)
case("RGBToHSV HSVToRGB", images=_COLOURS)
for colours in (_COLOURS, X):
    case("AdjustHue", images=colours, delta=-0.3)
    case("AdjustSaturation", images=colours, scale=1.7)
    case("AdjustContrastv2", images=colours, contrast_factor=0.4)

_RANKED = {"boxes": uniform(30, 4), "scores": uniform(30).round(1), "max_output_size": 25}
_LIMITS = {"iou_threshold": 0.2, "score_threshold": 0.25}
case("NonMaxSuppression NonMaxSuppressionV2", iou_threshold=0.1, **_RANKED)
case("NonMaxSuppressionV3", **_RANKED, **_LIMITS)
case("NonMaxSuppressionV3", boxes=floats(0, 4), scores=floats(0), max_output_size=3, **_LIMITS)
for pads in (False, True):
    case("NonMaxSuppressionV4", pad_to_max_output_size=pads, **_RANKED, **_LIMITS)
    case(
        "NonMaxSuppressionV5",
        soft_nms_sigma=0.3 * pads,
        pad_to_max_output_size=pads,
        **_RANKED,
        **_LIMITS,
    )
    case(
        "CombinedNonMaxSuppression",
        boxes=uniform(2, 9, 3 if pads else 1, 4, high=1.3),
        scores=uniform(2, 9, 3),
        max_output_size_per_class=4,
        max_total_size=14,
        pad_per_class=pads,
        clip_boxes=pads,
        **_LIMITS,
    )
case(
    "NonMaxSuppressionWithOverlaps",
    overlaps=uniform(8, 8),
    scores=uniform(8),
    max_output_size=5,
    overlap_threshold=0.6,
    score_threshold=0.2,
)

for png in files.PNGS:
    # TensorFlow gives a PNG of one bit an alpha of 1 in 255.
    for channels in (0, 1, 3) if png is files.PNGS[0] else (0, 1, 3, 4):
        case("DecodePng", contents=strings(png), channels=channels)
for png in (files.PNGS[3], *map(files.deep_png, (1, 2, 3, 4))):
    for dtype in ("uint8", "uint16", "float32"):
        case("DecodeImage", contents=strings(png), dtype=dtype)
for file in (files.GIF, files.BMP, files.WEBP, files.animation("WEBP", lossless=True)):
    case("DecodeImage", contents=strings(file))
    case("DecodeImage", contents=strings(file), expand_animations=False)
case("DecodeImage", contents=strings(files.BMP), dtype="uint16")
case("DecodeGif", contents=strings(files.GIF))
case("DecodeBmp", contents=strings(files.BMP), channels=4)
case("DecodeWebP", contents=strings(files.WEBP))
_EXACT = {"dct_method": "INTEGER_ACCURATE"}
for jpeg in (files.JPEG, files.GRAY_JPEG):
    case("ExtractJpegShape", contents=strings(jpeg))
    for channels, ratio in ((0, 1), (1, 1), (3, 4)):
        case("DecodeJpeg", contents=strings(jpeg), channels=channels, ratio=ratio, **_EXACT)
case("DecodeAndCropJpeg", contents=strings(files.GRAY_JPEG), crop_window=[2, 3, 9, 7], **_EXACT)

for width in (7, 6, 4):
    for subsampling in ("4:4:4", "4:2:2", "4:2:0"):
        jpeg = files.file_of(files.PIXELS[:, :width, :3], "JPEG", subsampling=subsampling)
        case("DecodeJpeg DecodeImage", contents=strings(jpeg))
        case("DecodeJpeg", contents=strings(jpeg), channels=1)

case("DecodeJpeg", contents=strings(files.file_of(files.SMOOTH, "JPEG", progressive=True)))
case("DecodeJpeg", contents=strings(files.file_of(files.SMOOTH, "JPEG", "CMYK")), **_EXACT)

# Encoders differ in their bytes, so these compare what the files hold.
case("EncodePng", lambda tf, op: tf.io.decode_png(op(image=files.PIXELS, compression=3)))
case("EncodePng", lambda tf, op: tf.io.decode_png(op(image=files.PIXELS[None, ..., :1])[0]))
case("EncodeJpeg", lambda tf, op: tf.io.decode_jpeg(op(image=files.SMOOTH), **_EXACT))
case(
    "EncodeJpegVariableQuality",
    lambda tf, op: tf.io.decode_jpeg(op(images=files.SMOOTH, quality=70), **_EXACT),
)

case("DecodeWav", contents=strings(files.WAV))
case("DecodeWav", contents=strings(files.WAV), desired_channels=3, desired_samples=8)
case("DecodeWav", contents=strings(files.WAV), desired_channels=1, desired_samples=2)
case("EncodeWav", audio=floats(5, 2), sample_rate=8000)
case("ReadFile", filename=strings(__file__.encode()))

for centered in (False, True):
    for normalized in (False, True):
        case(
            "ExtractGlimpseV2",
            input=X,
            size=np.int32([4, 5]),
            offsets=np.float32([[0.63, -0.21], [-0.9, 0.47]]) * (1 if normalized else 5),
            centered=centered,
            normalized=normalized,
            noise="zero",
            uniform_noise=False,
        )
_OUTLINES = np.sort(uniform(2, 12, 4, low=-0.4, high=1.4))
_OUTLINES[:, 3] = _OUTLINES[:, 3, ::-1]
for channels in (1, 3, 4):
    case("DrawBoundingBoxes", images=floats(2, 17, 19, channels), boxes=_OUTLINES)
case("DrawBoundingBoxesV2", images=X, boxes=_OUTLINES, colors=uniform(2, 4))
