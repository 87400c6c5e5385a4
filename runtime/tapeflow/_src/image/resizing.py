"""The public ways to resize."""

from tapeflow._native import Tensor
from tapeflow._src.base.aliases import IntLike, IntsLike, TensorLike
from tapeflow._src.base.arguments import one_of
from tapeflow._src.base.primitives import p
from tapeflow._src.export import export
from tapeflow._src.image import resampling
from tapeflow._src.image.batches import batch_of, height_and_width, on_batch, real, whole
from tapeflow._src.image.geometry import pad_to_bounding_box
from tapeflow._src.ops.sizes import Sizes, larger


@export("image.ResizeMethod")
class ResizeMethod:
    """The names of the methods of `resize`."""

    BILINEAR = "bilinear"
    NEAREST_NEIGHBOR = "nearest"
    BICUBIC = "bicubic"
    AREA = "area"
    LANCZOS3 = "lanczos3"
    LANCZOS5 = "lanczos5"
    GAUSSIAN = "gaussian"
    MITCHELLCUBIC = "mitchellcubic"


_METHODS = [value for name, value in vars(ResizeMethod).items() if name.isupper()]
_ANTIALIASED = {"bilinear": "triangle", "bicubic": "keyscubic"}
_PLAIN = {"bilinear": resampling.bilinear, "bicubic": resampling.bicubic}


def _resized(x: Tensor, sizes: Sizes, method: str, antialias: bool) -> Tensor:
    one_of("method", method, _METHODS)
    if method == "nearest":
        return resampling.nearest(x, sizes, False, True)
    if method == "area":
        return resampling.area(x, sizes, False)
    if method in _PLAIN and not antialias:
        return _PLAIN[method](x, sizes, False, True)
    scale, kernel = real(sizes) / real(x._dims[1:3]), _ANTIALIASED.get(method, method)
    return resampling.scale_and_translate(x, sizes, scale, (0, 0), kernel, antialias)


@export("image.resize")
def resize(
    images: TensorLike,
    size: IntsLike,
    method: str = ResizeMethod.BILINEAR,
    preserve_aspect_ratio: bool = False,
    antialias: bool = False,
    name: str | None = None,
) -> Tensor:
    """Resample an image or a batch to [height, width], as float32 unless by "nearest".

    With `preserve_aspect_ratio`, the result is the largest that fits within the size.
    """

    def resized(x: Tensor) -> Tensor:
        sizes = height_and_width(size)
        if preserve_aspect_ratio:
            height, width = map(real, batch_of(x)._dims[1:3])
            scale = p.minimum(real(sizes[0]) / height, real(sizes[1]) / width)
            sizes = tuple(larger(whole(p.round(scale * n)), 1) for n in (height, width))
        return _resized(x, sizes, method, antialias)

    return on_batch(resized, images)


@export("image.resize_with_pad")
def resize_with_pad(
    image: TensorLike,
    target_height: IntLike,
    target_width: IntLike,
    method: str = ResizeMethod.BILINEAR,
    antialias: bool = False,
) -> Tensor:
    """Resize to fit within the target without distortion, and centre the result among zeros."""

    def fitted(x: Tensor) -> Tensor:
        target = height_and_width((target_height, target_width))
        old, new = real(batch_of(x)._dims[1:3]), real(target)
        exact = old / p.maximum(old[0] / new[0], old[1] / new[1])
        sizes = tuple(larger(whole(exact[i]), 1) for i in (0, 1))
        top, left = (whole((new[i] - exact[i]) / 2) for i in (0, 1))
        return pad_to_bounding_box(_resized(x, sizes, method, antialias), top, left, *target)

    return on_batch(fitted, image)
