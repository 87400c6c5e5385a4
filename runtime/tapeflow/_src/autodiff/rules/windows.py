"""Gradients of convolution and pooling."""

from tapeflow._native import Tensor
from tapeflow._src.base.aliases import Shape
from tapeflow._src.base.gradients import gradient
from tapeflow._src.base.primitives import SKIP_NEGATIVE, p
from tapeflow._src.ops.creation import zeros_like


@gradient(p.convolve, "images")
def convolve_images(g: Tensor, filters: Tensor, images_shape: Shape, window: Shape) -> Tensor:
    return p.convolve_to_images(g, filters, images_shape, window)


@gradient(p.convolve, "filters")
def convolve_filters(g: Tensor, images: Tensor, filters_shape: Shape, window: Shape) -> Tensor:
    return p.convolve_to_filters(g, images, filters_shape, window)


@gradient(p.convolve_to_images, "features")
def convolve_to_images_features(g: Tensor, filters: Tensor, window: Shape) -> Tensor:
    return p.convolve(g, filters, window)


@gradient(p.convolve_to_images, "filters")
def convolve_to_images_filters(
    g: Tensor, features: Tensor, filters_shape: Shape, window: Shape
) -> Tensor:
    return p.convolve_to_filters(features, g, filters_shape, window)


@gradient(p.convolve_to_filters, "features")
def convolve_to_filters_features(g: Tensor, images: Tensor, window: Shape) -> Tensor:
    return p.convolve(images, g, window)


@gradient(p.convolve_to_filters, "images")
def convolve_to_filters_images(
    g: Tensor, features: Tensor, images_shape: Shape, window: Shape
) -> Tensor:
    return p.convolve_to_images(features, g, images_shape, window)


@gradient(p.max_pool)
def max_pool(g: Tensor, images: Tensor, window: Shape) -> Tensor:
    return p.max_pool_gradient(g, images, window)


@gradient(p.max_pool_gradient, "upstream")
def max_pool_gradient_upstream(g: Tensor, images: Tensor, window: Shape) -> Tensor:
    positions = p.max_pool_positions(images, window)
    return p.gather(p.reshape(g, (-1,)), positions, 0, 0, False, SKIP_NEGATIVE)


@gradient(p.max_pool_gradient, "images")
def max_pool_gradient_images(g: Tensor) -> Tensor:
    return zeros_like(g)


@gradient(p.average_pool)
def average_pool(g: Tensor, images_shape: Shape, window: Shape) -> Tensor:
    return p.average_unpool(g, images_shape, window)


@gradient(p.average_unpool)
def average_unpool(g: Tensor, window: Shape) -> Tensor:
    return p.average_pool(g, window)
