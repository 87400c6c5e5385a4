"""Resizing, warping, colours and boxes, and the files of images and sounds."""

from collections.abc import Callable
from functools import partial
from typing import Any

from tapeflow._native import Tensor
from tapeflow._src.base.dtypes import DType
from tapeflow._src.image import boxes, codecs, colours, drawing, resampling, warping
from tapeflow._src.ops import files, wav
from tapeflow._src.ops.creation import full
from tapeflow._src.ops.shapes import size
from tapeflow._src.ops.sizes import as_sizes, with_rank
from tapeflow._src.tensorflow_formats.pullback import pullback
from tapeflow._src.tensorflow_formats.table import implements, row


def _by_images(resize: Callable[..., Tensor], g: Tensor, x: Tensor, *settings: Any) -> Tensor:
    return pullback(lambda x: resize(x, with_rank(g, 4)._dims[1:3], *settings), x, g)


_GRID = "; align_corners=False, half_pixel_centers=False)"
_KERNEL = "scale:float32, translation:float32; kernel_type='lanczos3', antialias=True)"
for _name, _resize in (("Bilinear", resampling.bilinear), ("Bicubic", resampling.bicubic)):
    row(f"Resize{_name}(images, size{_GRID} -> resized_images", _resize)
    row(f"Resize{_name}Grad(grads, original_image{_GRID} -> output", partial(_by_images, _resize))
row(f"ResizeNearestNeighbor(images, size{_GRID} -> resized_images", resampling.nearest)
row("ResizeArea(images, size; align_corners=False) -> resized_images", resampling.area)
row(f"ScaleAndTranslate(images, size, {_KERNEL} -> resized_images", resampling.scale_and_translate)
row(
    f"ScaleAndTranslateGrad(grads, original_image, {_KERNEL} -> output",
    partial(_by_images, resampling.scale_and_translate),
)


@implements(f"ResizeNearestNeighborGrad(grads, size{_GRID} -> output")
def _nearest_gradient(g: Tensor, size: Tensor, *settings: bool) -> Tensor:
    batch, _, _, channels = with_rank(g, 4)._dims
    zeros = full((batch, *as_sizes(size), channels), 0, g.dtype)
    return _by_images(resampling.nearest, g, zeros, *settings)


_BOXES = "boxes:float32, box_ind:int32"
row(
    f"CropAndResize(image, {_BOXES}, crop_size; method='bilinear', extrapolation_value=0) -> crops",
    warping.crop_and_resize,
)


@implements(
    f"CropAndResizeGradImage(grads, {_BOXES}, image_size; T:type, method='bilinear') -> output"
)
def _crops_by_image(
    g: Tensor, corners: Tensor, chosen: Tensor, sizes: Tensor, dtype: DType, method: str
) -> Tensor:
    def cropped(x: Tensor, size: Any) -> Tensor:
        return warping.crop_and_resize(x, corners, chosen, size, method)

    return _by_images(cropped, g, full(as_sizes(sizes), 0, dtype))


@implements(f"CropAndResizeGradBoxes(grads, image, {_BOXES}; | method) -> output")
def _crops_by_boxes(g: Tensor, x: Tensor, corners: Tensor, chosen: Tensor) -> Tensor:
    return _by_images(lambda at, size: warping.crop_and_resize(x, at, chosen, size), g, corners)


row(
    "ExtractGlimpseV2(input, size, offsets; centered=True, normalized=True, noise='uniform'"
    " | uniform_noise) -> glimpse",
    warping.extract_glimpse,
)
row("DrawBoundingBoxesV2(images, boxes, colors) -> output", drawing.draw_bounding_boxes)
row("DrawBoundingBoxes(images, boxes) -> output", partial(drawing.draw_bounding_boxes, colors=None))

_WARP = "images, transforms:float32, output_shape"
_FILL = "; interpolation, fill_mode='CONSTANT') -> transformed_images"
row(f"ImageProjectiveTransformV3({_WARP}, fill_value:float32{_FILL}", warping.projective_transform)
row(
    f"ImageProjectiveTransformV2({_WARP}{_FILL}",
    lambda x, matrices, shape, *modes: warping.projective_transform(x, matrices, shape, 0, *modes),
)

row("RGBToHSV(images) -> output", colours.rgb_to_hsv)
row("HSVToRGB(images) -> output", colours.hsv_to_rgb)
row("AdjustHue(images, delta) -> output", colours.adjust_hue)
row("AdjustSaturation(images, scale) -> output", colours.adjust_saturation)
row("AdjustContrastv2(images, contrast_factor) -> output", colours.adjust_contrast)

_RANKED, _PADS = "boxes, scores, max_output_size", "pad_to_max_output_size=False"
_LIMITS = f"{_RANKED}, iou_threshold, score_threshold"
row(
    f"NonMaxSuppression({_RANKED}; iou_threshold=0.5) -> selected_indices",
    boxes.non_max_suppression,
)
row(f"NonMaxSuppressionV2({_RANKED}, iou_threshold) -> selected_indices", boxes.non_max_suppression)
row(f"NonMaxSuppressionV3({_LIMITS}) -> selected_indices", boxes.non_max_suppression)
row(
    f"NonMaxSuppressionV4({_LIMITS}; {_PADS}) -> selected_indices, valid_outputs",
    boxes.non_max_suppression_padded,
)
row(
    "NonMaxSuppressionWithOverlaps"
    "(overlaps, scores, max_output_size, overlap_threshold, score_threshold) -> selected_indices",
    boxes.non_max_suppression_overlaps,
)
row(
    "CombinedNonMaxSuppression(boxes, scores, max_output_size_per_class, max_total_size,"
    " iou_threshold, score_threshold; pad_per_class=False, clip_boxes=True)"
    " -> nmsed_boxes, nmsed_scores, nmsed_classes, valid_detections",
    boxes.combined_non_max_suppression,
)


@implements(
    f"NonMaxSuppressionV5({_LIMITS}, soft_nms_sigma; {_PADS})"
    " -> selected_indices, selected_scores, valid_outputs"
)
def _soft_suppression(corners: Tensor, scores: Tensor, limit: Tensor, *others: Any) -> Any:
    *thresholds, pads = others
    found = boxes.non_max_suppression_with_scores(corners, scores, limit, *thresholds)
    return *(boxes.padded_to(each, limit) if pads else each for each in found), size(found[0])


_JPEG = (
    "; channels=0, ratio=1, fancy_upscaling=True, try_recover_truncated=False,"
    " acceptable_fraction=1, dct_method='') -> image"
)
row(f"DecodeJpeg(contents{_JPEG}", codecs.decode_jpeg)
row(f"DecodeAndCropJpeg(contents, crop_window{_JPEG}", codecs.decode_and_crop_jpeg)
row("DecodePng(contents; channels=0, dtype=uint8) -> image", codecs.decode_png)
row("DecodeWebP(contents; channels=0, dtype=uint8) -> image", codecs.decode_webp)
row("DecodeBmp(contents; channels=0) -> image", codecs.decode_bmp)
row("DecodeGif(contents) -> image", codecs.decode_gif)
row(
    "DecodeImage(contents; channels=0, dtype=uint8, expand_animations=True) -> image",
    lambda file, channels, dtype, expands: codecs.decode_image(
        file, channels, dtype, None, expands
    ),
)
row("ExtractJpegShape(contents; output_type=int32) -> image_shape", codecs.extract_jpeg_shape)
row("EncodePng(image; compression=-1) -> contents", codecs.encode_png)
row(
    "EncodeJpeg(image; format='', quality=95, progressive=False, optimize_size=False,"
    " chroma_downsampling=True, density_unit='in', x_density=300, y_density=300, xmp_metadata='')"
    " -> contents",
    codecs.encode_jpeg,
)
row(
    "EncodeJpegVariableQuality(images, quality) -> contents",
    lambda image, quality: codecs.encode_jpeg(image, quality=quality),
)
row(
    "DecodeWav(contents; desired_channels=-1, desired_samples=-1) -> audio, sample_rate",
    wav.decode_wav,
)
row("EncodeWav(audio, sample_rate) -> contents", wav.encode_wav)
row("ReadFile(filename:path) -> contents", files.read_file)
