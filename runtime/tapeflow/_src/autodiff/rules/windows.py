"""Gradients of convolution and pooling."""

import math

from tapeflow._native import Tensor
from tapeflow._src.aliases import Shape
from tapeflow._src.autodiff.registry import gradient
from tapeflow._src.ops.creation import full
from tapeflow._src.primitives import SKIP_NEGATIVE, p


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
    """The first maximum of each window gets all of its gradient."""
    zeros = full((math.prod(images._dims),), 0, g.dtype)
    flat = p.scatter_add(zeros, p.max_pool_positions(images, window), g, 0, 0, False, SKIP_NEGATIVE)
    return p.reshape(flat, images._dims)


@gradient(p.average_pool)
def average_pool(g: Tensor, images_shape: Shape, window: Shape) -> Tensor:
    return p.average_unpool(g, images_shape, window)


@gradient(p.average_unpool)
def average_unpool(g: Tensor, window: Shape) -> Tensor:
    return p.average_pool(g, window)
